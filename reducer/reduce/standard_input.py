"""`reduce -`. What is read is kept as a file, since a pipe can't be read again for `--resume` or another try."""

import filecmp
import itertools
import shutil
import sys
from pathlib import Path

from reducer import files
from reducer.errors import InputError
from reducer.formats import table as formats


def saved(out: Path | None) -> Path:
    """Beside OUT, under a name that is free or holds the very same bytes."""
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("`-` reads the file from standard input, which is a terminal. Pipe the file in, or name it.")
    if not (head := sys.stdin.buffer.read(1 << 12)):
        raise InputError("Standard input is empty.")
    if not any(format.suffix_for(head) for format in formats.FORMATS.values()):
        files.require_plain(head, "Standard input")
    folder, suffix = out.parent if out else Path(), formats.suffix_for(head)
    with files.work_folder() as work:
        with (read := work / "stdin").open("wb") as opened:
            opened.write(head)
            shutil.copyfileobj(sys.stdin.buffer, opened)
        names = (folder / f"stdin{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
        for path in (name for name in names if name != out):
            if path.is_file() and filecmp.cmp(read, path, shallow=False):
                break
            if not (path.exists() or path.is_symlink()):
                with files.replacing(path) as partial:
                    shutil.copyfile(read, partial)
                break
    return path
