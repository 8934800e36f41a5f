"""Fingerprints of files and programs. A saved run or a cached verdict holds only while those stay the same."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from reducer import files

_LARGEST_SCRIPT = 1 << 20


def of_files(paths: Iterable[Path | None]) -> list[str]:
    return [files.digest(path) for path in paths if path and path.is_file()]


def of_program(file: Path) -> str:
    """A script's hash, or a binary's size and modification time.

    A hash would miss a rebuild that changes only a shared library, and links the binary again to the same bytes.
    """
    if script_text(file) is not None:
        return files.digest(file)
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


@cache
def of_own_code() -> str:
    """Covers our source, which may change under one version number, and the versions of installed plug-ins."""
    from importlib import metadata, util

    digest = hashlib.sha256()
    for package in ("oracles", "strategies", "reducer"):
        spec = util.find_spec(package)
        assert spec and spec.origin
        root = Path(spec.origin).parent
        for path in sorted(root.rglob("*.py")):
            digest.update(f"{package}/{path.relative_to(root).as_posix()}".encode() + path.read_bytes())
    points = metadata.entry_points()
    groups = [group for group in points.groups if group.startswith("ir_reducer")]
    plug_ins = [each for group in groups for each in points.select(group=group)]
    digest.update(repr(sorted((each.value, each.dist and each.dist.version) for each in plug_ins)).encode())
    return digest.hexdigest()


def script_text(file: Path) -> str | None:
    """None for a file that is binary, or too large to be a script."""
    if file.stat().st_size > _LARGEST_SCRIPT:
        return None
    content = file.read_bytes()
    return None if b"\0" in content else content.decode(errors="replace")
