"""What every stage of one bisection is handed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reducer.bisect.result import Result
from reducer.errors import InputError


@dataclass(frozen=True)
class Scope:
    """Where the versions come from, and how far to look."""

    repo: Path | None = None
    build: str | None = None
    package: str | None = None
    find_links: Sequence[str] = ()
    probes: int | None = None

    def __post_init__(self) -> None:
        if self.repo is None and self.package is None:
            raise InputError("Say what to search: commits with --repo PATH, or releases with --package NAME.")
        if self.build is not None and self.repo is None:
            raise InputError("--build needs --repo PATH.")
        if self.find_links and self.package is None:
            raise InputError("--find-links needs --package NAME.")
        if self.probes is not None and self.probes < 0:
            raise InputError("--probes takes a number that is not negative.")


@dataclass(frozen=True)
class Job:
    """Where to search, the result that is filled in, and where progress goes, a line at a time."""

    scope: Scope
    result: Result
    progress: Callable[[str], None]
