"""What every source of releases gives: a line of releases, and each one installed."""

import contextlib
import difflib
import math
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from oracles import process
from oracles.deadline import OutOfTime
from reducer.bisect import cache
from reducer.errors import InputError

_LONGEST_INSTALL = 3600.0
_LOCK_TICK = 0.2
CommitTime = Callable[[str], str | None]  # when a release's commit was made, in UTC, as ISO 8601


@dataclass(frozen=True)
class Listed:
    """A release, as its source lists it."""

    name: str
    identity: str  # tells two builds of one version apart
    date: str = ""
    link: str | None = None
    why_untestable: str = ""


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


class ReleaseSource(ABC):
    """Lists and installs the releases of one package."""

    package: str
    key: tuple[object, ...]  # tells the source's verdicts from others in the cache

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline = deadline  # of --max-time
        self._pool = ThreadPoolExecutor(2)
        self._prefetching: dict[str, tuple[Future[None], threading.Event]] = {}

    @abstractmethod
    def between(self, old: str, new: str, commit_time: CommitTime) -> list[Listed]:
        """The releases from `old` to `new`, oldest first."""

    @abstractmethod
    def using(self, name: str, cancel: threading.Event | None = None) -> contextlib.AbstractContextManager[Installed]:
        """Raises `Unavailable` for a release that does not install."""

    def programs(self) -> set[str]:
        """Those that some release is known to have, before any is installed."""
        return set()

    def close(self) -> None:
        self.prefetch([])
        self._pool.shutdown(cancel_futures=True)

    def prefetch(self, names: Sequence[str]) -> None:
        """Start on these, and drop the work on any others."""
        for name in set(self._prefetching) - set(names):
            future, cancel = self._prefetching.pop(name)
            future.cancel()
            cancel.set()
        for name in names:
            if name not in self._prefetching:
                cancel = threading.Event()
                self._prefetching[name] = self._pool.submit(self._fetch, name, cancel), cancel

    def _fetch(self, name: str, cancel: threading.Event) -> None:
        # Whatever goes wrong here does so again, and is reported, if the release's turn comes.
        with self.using(name, cancel):
            pass

    @contextlib.contextmanager
    def _cached_environment(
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

    def _run_installer(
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


def in_version_order(name: str) -> list[tuple[int, int, str]]:
    """A sort key for names of any scheme: numbers by value, and `20.1.0-rc1` before `20.1.0`."""
    parts = re.findall(r"\d+|[A-Za-z]+", name)
    early = ("rc", "a", "b", "alpha", "beta", "dev", "pre")
    return [*((3, int(p), "") if p.isdigit() else (0 if p.lower() in early else 2, 0, p) for p in parts), (1, 0, "")]


def span_of(known: Sequence[Listed], old: str, new: str, package: str) -> list[Listed]:
    """A part of `known`. An end such as `19` stands for the first, or as NEW the last, of 19.x."""
    names = [release.name for release in known]

    def position(end: str, which: int) -> int:
        if found := [end] if end in names else [name for name in names if name.startswith(f"{end}.")]:
            return names.index(found[which])
        raise no_such_release(names, end, package)

    low, high = position(old, 0), position(new, -1)
    require_order(low, high, old, new)
    return list(known[low : high + 1])


def no_such_release(names: Sequence[str], end: str, package: str) -> InputError:
    near = sorted(difflib.get_close_matches(end, names, 4, 0.5) or names[-4:], key=names.index)
    return InputError(f"{package} has no release {end}. Those nearest are {', '.join(near)}.")


def require_order(low: int, high: int, old: str, new: str) -> None:
    if low == high:
        raise InputError(f"Both ends are the release {old}. Give a range with releases in it.")
    if low > high:
        raise InputError(f"The ends are swapped: {new} is older than {old}. Write {new}..{old}.")
