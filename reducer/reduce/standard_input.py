"""`reduce -`. What is read is kept as a file, since a pipe can't be read again for `--resume` or another try."""

import filecmp
import shutil
import sys
from pathlib import Path

from reducer import files
from reducer.errors import InputError
from reducer.formats import table as formats


def saved(out: Path | None) -> Path:
    """Saves standard input in the folder of the output file `out`, and returns its path."""
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("`-` reads the file from standard input, which is a terminal. Pipe the file in, or name it.")
    head = sys.stdin.buffer.read(4096)
    if not head:
        raise InputError("Standard input is empty.")
    if not any(format.suffix_for(head) for format in formats.FORMATS.values()):
        files.require_plain(head, "Standard input")
    suffix = formats.suffix_for(head)
    with files.work_folder() as work:
        received = work / "stdin"
        with received.open("wb") as opened:
            opened.write(head)
            shutil.copyfileobj(sys.stdin.buffer, opened)
        return _keep(received, suffix, out)


def _keep(received: Path, suffix: str, out: Path | None) -> Path:
    """Uses the first of `stdin`, `stdin-2` and so on that is free, or that holds the very same bytes already."""
    folder = out.parent if out else Path()
    number = 0
    while True:
        number += 1
        stem = "stdin" if number == 1 else f"stdin-{number}"
        path = folder / f"{stem}{suffix}"
        if path == out:
            continue
        if path.is_file() and filecmp.cmp(received, path, shallow=False):
            return path
        if not (path.exists() or path.is_symlink()):
            with files.replacing(path) as partial:
                shutil.copyfile(received, partial)
            return path
