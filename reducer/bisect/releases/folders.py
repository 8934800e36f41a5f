"""Releases that are installed or unpacked already, each in a folder named after it."""

import contextlib
import glob
import hashlib
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from oracles.releases.installer import Installed
from reducer.bisect.releases.source import CommitTime, Listed, ReleaseSource, in_version_order, span_of
from reducer.errors import InputError

HOLE = "{version}"


class Folders(ReleaseSource):
    """The folders that `--builds` matches."""

    def __init__(self, pattern: str) -> None:
        super().__init__()
        if HOLE not in pattern:
            raise InputError(f"--builds {pattern} has no {HOLE}. Write it as in '/usr/lib/llvm-{HOLE}/bin'.")
        first, *others = os.path.abspath(os.path.expanduser(pattern)).split(HOLE)
        self.package, self.key = pattern, ("builds", first, *others)
        named = re.compile(re.escape(first) + "([^/]+)" + r"(?:\1)".join(map(re.escape, others)))
        paths = glob.glob("*".join(map(glob.escape, (first, *others))))
        found = {match[1]: Path(path) for path in paths if (match := named.fullmatch(path)) and os.path.isdir(path)}
        self._bins = {name: path / "bin" if (path / "bin").is_dir() else path for name, path in found.items()}
        if not self._bins:
            raise InputError(f"--builds {pattern} matches no folder. Name the folder that holds each one's programs.")

    def between(self, old: str, new: str, commit_time: CommitTime) -> list[Listed]:
        names = sorted(self._bins, key=in_version_order)
        # Hashes have no order of their own.
        if all(re.fullmatch(r"[0-9a-f]{7,64}", name) for name in names) and not all(map(str.isdigit, names)):
            if not all(times := [commit_time(name) for name in names]):
                raise InputError("These builds are named by commits. To order them, give a --repo that has them all.")
            names = [name for _, name in sorted(zip(times, names, strict=True))]
        return span_of([Listed(name, self._identity(name)) for name in names], old, new, self.package)

    @contextlib.contextmanager
    def using(self, name: str, cancel: threading.Event | None = None) -> Iterator[Installed]:
        folder = self._bins[name]
        yield Installed(folder.parent, folder, frozenset(path.name for path in self._executables(name)))

    def programs(self) -> set[str]:
        return {path.name for name in self._bins for path in self._executables(name)}

    def _executables(self, name: str) -> list[Path]:
        return sorted(path for path in self._bins[name].iterdir() if path.is_file() and os.access(path, os.X_OK))

    def _identity(self, name: str) -> str:
        stats = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in self._executables(name)]
        return hashlib.sha256(repr(stats).encode()).hexdigest()[:12]
