"""Tells whether files and programs are still those that a saved run or a cached verdict was made with."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from reducer import files

_LARGEST_SCRIPT = 1 << 20


def of_files(paths: Iterable[Path | None]) -> list[str]:
    return [files.digest(path) for path in paths if path and path.is_file()]


def of_program(file: Path) -> str:
    """A binary goes by its time, since the library behind it can change while its own bytes stay."""
    return f"{file.stat().st_size} {file.stat().st_mtime_ns}" if script_text(file) is None else files.digest(file)


@cache
def of_own_code() -> str:
    """Our source, since it may change under one version number; and the releases of plug-ins."""
    from importlib import metadata, util

    digest = hashlib.sha256()
    for package in ("oracles", "strategies", "reducer"):
        spec = util.find_spec(package)
        assert spec and spec.origin
        for path in sorted((root := Path(spec.origin).parent).rglob("*.py")):
            digest.update(f"{package}/{path.relative_to(root).as_posix()}".encode() + path.read_bytes())
    points = metadata.entry_points()
    ours = (each for group in points.groups if group.startswith("ir_reducer") for each in points.select(group=group))
    digest.update(repr(sorted((each.value, each.dist and each.dist.version) for each in ours)).encode())
    return digest.hexdigest()


def script_text(file: Path) -> str | None:
    content = file.read_bytes() if file.stat().st_size <= _LARGEST_SCRIPT else b"\0"
    return None if b"\0" in content else content.decode(errors="replace")
