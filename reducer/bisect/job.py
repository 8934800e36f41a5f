"""What every stage of one bisection is handed."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oracles.deadline import OutOfTime
from reducer.errors import InputError
from reducer.stored.bisection import BisectionResult


@dataclass(frozen=True)
class VersionScope:
    """Where the versions come from, and how far to look."""

    repo: Path | None = None
    build: str | None = None
    package: str | None = None
    find_links: Sequence[str] = ()
    probes: int | None = None
    builds: str | None = None  # a pattern of folders, with {version}
    max_time: float | None = None
    original: Path | None = None  # the file that the repro was reduced from
    started: float = field(default_factory=time.monotonic)

    @property
    def deadline(self) -> float:
        return self.started + (self.max_time or math.inf)

    @property
    def has_releases(self) -> bool:
        return self.package is not None or self.builds is not None

    def __post_init__(self) -> None:
        if self.repo is None and not self.has_releases:
            raise InputError("Say what to search: --repo PATH, --package NAME, or --builds 'FOLDER-{version}/bin'.")
        if self.package is not None and self.builds is not None:
            raise InputError("--package and --builds both name the releases. Give one of them.")
        if self.max_time is not None and not self.max_time > 0:
            raise InputError("--max-time takes a positive number of seconds.")
        if self.build is not None and self.repo is None:
            raise InputError("--build needs --repo PATH.")
        if self.find_links and self.package is None:
            raise InputError("--find-links needs --package NAME.")
        if self.probes is not None and self.probes < 0:
            raise InputError("--probes takes a number that is not negative.")


@dataclass(frozen=True)
class BisectJob:
    """Where to search, the result that is filled in, and where progress goes, a line at a time."""

    scope: VersionScope
    result: BisectionResult
    progress: Callable[[str], None]

    @property
    def seconds_left(self) -> float:
        return self.scope.deadline - time.monotonic()

    def require_time(self) -> None:
        if self.seconds_left <= 0:
            raise OutOfTime
