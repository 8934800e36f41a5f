"""What every source of releases gives: a line of releases, and each one installed."""

import contextlib
import math
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from oracles.releases.installer import Installed, Installer
from oracles.releases.packages import no_such_release, require_order

CommitTime = Callable[[str], str | None]  # when a release's commit was made, in UTC, as ISO 8601


@dataclass(frozen=True)
class Listed:
    """A release, as its source lists it."""

    name: str
    identity: str  # tells two builds of one version apart
    date: str = ""
    link: str | None = None
    why_untestable: str = ""


class ReleaseSource(ABC):
    """Lists and installs the releases of one package."""

    package: str
    key: tuple[object, ...]  # tells the source's verdicts from others in the cache

    def __init__(self, deadline: float = math.inf) -> None:
        self._installer = Installer(deadline)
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
