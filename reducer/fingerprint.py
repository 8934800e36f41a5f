"""Tells whether files and programs are still those that a saved run or a cached verdict was made with."""

from collections.abc import Iterable
from pathlib import Path

from reducer import files

_LARGEST_SCRIPT = 1 << 20


def of_files(paths: Iterable[Path | None]) -> list[str]:
    return [files.digest(path) for path in paths if path and path.is_file()]


def of_program(file: Path) -> str:
    """A binary goes by its time, since the library behind it can change while its own bytes stay."""
    return f"{file.stat().st_size} {file.stat().st_mtime_ns}" if script_text(file) is None else files.digest(file)


def script_text(file: Path) -> str | None:
    content = file.read_bytes() if file.stat().st_size <= _LARGEST_SCRIPT else b"\0"
    return None if b"\0" in content else content.decode(errors="replace")
