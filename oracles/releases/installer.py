"""Runs a package manager to fill an entry of the cache, once for all processes that want it."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from oracles import process
from oracles.deadline import OutOfTime
from oracles.releases import cache

_LONGEST_INSTALL = 3600.0
_LOCK_TICK = 0.2


@dataclass(frozen=True)
class Installed:
    """A release that is ready to run."""

    root: Path
    bin: Path
    programs: frozenset[str]  # its own, not those of what it requires
    modules: tuple[str, ...] = ()  # of Python, the outermost
    version_text: str = ""  # its version files, which may name its commit

    @property
    def python(self) -> Path | None:
        return self.bin / "python" if (self.bin / "python").exists() else None


class Installer:
    """It gives up at `deadline`, which is the end of --max-time as a `time.monotonic()` value."""

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline = deadline

    @contextlib.contextmanager
    def cached_environment(
        self, entry: Path, install: Callable[[], None], cancel: threading.Event | None
    ) -> Iterator[Path]:
        """The folder `env` of a cache entry, which `install` makes if no earlier search has finished it."""
        with cache.using(entry):
            with self._acquired(FileLock(entry / "lock"), cancel):
                is_new = not (entry / "ready").exists()
                if is_new:
                    install()
                    (entry / "ready").touch()
            if is_new:
                cache.trim()
            yield entry / "env"

    def _acquired(self, lock: FileLock, cancel: threading.Event | None) -> contextlib.AbstractContextManager[object]:
        """Another search may be installing the same release, and take longer than we have."""
        while True:
            with contextlib.suppress(Timeout):
                return lock.acquire(timeout=_LOCK_TICK)
            self._require_time()
            if cancel and cancel.is_set():
                raise CancelledError

    def run(
        self,
        argv: Sequence[str | Path],
        variables: Mapping[str, str],
        cancel: threading.Event | None,
        cwd: Path | None = None,
    ) -> process.Run:
        """An install that --max-time cuts short says nothing of its release, so it must not become a skip."""
        self._require_time()
        seconds = min(_LONGEST_INSTALL, self._deadline - time.monotonic())
        run = process.run(argv, process.Limits(seconds, cancel=cancel), cwd=cwd, env=variables)
        if not run.ok:
            self._require_time()
        return run

    def _require_time(self) -> None:
        if time.monotonic() >= self._deadline:
            raise OutOfTime
