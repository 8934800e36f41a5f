"""Writes to the record's folder, which all processes of the command share. What is written survives a kill.

| in the folder | |
|---|---|
| `options.json` | what to record. It is there before the command starts |
| `events.jsonl` | a line for each thing that happened |
| `files/KEY/` | a program, or a large weight. Each is written once |
| `inputs/RECORD.WHICH` | the arrays of one call |
| `calls/PID-THREAD` | the record whose compiler that thread is in, if any, and since when |
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import mmap
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

folder = Path(__file__).parents[2]  # The tracer does not run from a copy, and sets this itself.
MARK = "_ir_reducer_record"  # An exception that a compiler raised has this attribute.
_LONGEST_ERROR = 20_000
# In an ONNX file, the entry that names a file of weights: a key, and then the length of its value.
_WEIGHTS_ENTRY = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")
_problems: set[str] = set()


class CannotRecord(Exception):
    """The text tells the user why."""


@functools.cache
def options() -> dict[str, Any]:
    return dict(json.loads((folder / "options.json").read_bytes()))


def write(event: str, **fields: Any) -> None:
    """One write in append mode, which the system does not mix with those of other processes."""
    line = json.dumps({"event": event, "pid": os.getpid(), "time": time.time(), **fields}) + "\n"
    with open(folder / "events.jsonl", "ab", buffering=0) as file:
        file.write(line.encode())


def current_test(variables: Any = os.environ) -> str:
    """pytest sets this variable to a node id and a phase, as in `test_ops.py::test_add (call)`."""
    return str(variables.get("PYTEST_CURRENT_TEST", "")).rpartition(" (")[0]


@contextlib.contextmanager
def guarded(what: str) -> Iterator[None]:
    """Keeps an error of ours from the user's code. `what` starts a sentence, as in "A model"."""
    try:
        yield
    except Exception as error:
        why = str(error) if isinstance(error, CannotRecord) else f"{type(error).__name__}: {error}"
        first_line = why.partition("\n")[0][:300].rstrip(".")
        text = f"{what} could not be recorded: {first_line}."
        if text + current_test() not in _problems:
            _problems.add(text + current_test())
            with contextlib.suppress(OSError):
                write("problem", text=text, test=current_test())


def require_room(size: int) -> None:
    if shutil.disk_usage(folder).free - size < options()["bytes_to_leave"]:
        raise CannotRecord("the record would fill half of the free disk space. Set TMPDIR to a larger disk")


def stored(key: object, name: str, fill: Callable[[Path], object], size: int = 0) -> str:
    """Has `fill` write a file, unless one with this key is there. Returns its path within the record's folder."""
    home = folder / "files" / hashlib.sha256(repr(key).encode()).hexdigest()[:20]
    if not home.exists():
        require_room(size)
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            made = Path(staging, "made")
            made.mkdir()
            fill(made / name)
            with contextlib.suppress(OSError):  # Another process has just stored the same.
                made.rename(home)
    return str((home / name).relative_to(folder))


def stored_bytes(name: str, data: bytes) -> str:
    return stored((name, hashlib.sha256(data).hexdigest()), name, lambda path: path.write_bytes(data), len(data))


def stored_copy(source: Path, name: str) -> str:
    """The command may delete or overwrite a file later, so it is copied."""
    status = source.stat()
    # The clock of a file system is coarse, so a small file can be rewritten with no change to its status.
    content = hashlib.sha256(source.read_bytes()).hexdigest() if status.st_size < 1 << 24 else ""
    key = (name, status.st_dev, status.st_ino, status.st_mtime_ns, content)
    return stored(key, name, functools.partial(copy_with_weights, source), status.st_size)


def copy_with_weights(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    for relative in _weights_of(source) if target.suffix == ".onnx" else ():
        require_room((source.parent / relative).stat().st_size)
        (target.parent / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source.parent / relative, target.parent / relative)


def _weights_of(model: Path) -> set[Path]:
    """The files that an ONNX model names, within its own folder. This Python may have no onnx to ask."""
    found = set()
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for entry in _WEIGHTS_ENTRY.finditer(content):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(entry[1]))
            relative = Path(os.fsdecode(content[entry.end() : entry.end() + length]))
            is_inside = not relative.is_absolute() and ".." not in relative.parts
            if is_inside and os.path.isfile(model.parent / relative):
                found.add(relative)
    return found


def chain_of(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and not any(error is each for each in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def text_of(error: BaseException) -> str:
    return "\n".join(f"{type(each).__name__}: {str(each)[:_LONGEST_ERROR]}" for each in chain_of(error))


def record_of(error: BaseException) -> str:
    """The record whose compiler raised this error, or the one that led to it."""
    return next(filter(None, (getattr(each, MARK, "") for each in chain_of(error))), "")


def users_line() -> str:
    """The innermost frame that is neither Python's own nor an installed package's."""
    ours_and_pythons = (str(folder), os.path.dirname(os.__file__), "<frozen")
    frame: Any = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        if not file.startswith(ours_and_pythons) and "-packages" + os.sep not in file:
            return f"{file}:{frame.f_lineno}"
        frame = frame.f_back
    return ""
