"""A Python callable as the tool. It runs in our own process, so no limit applies to it."""

import time
from collections.abc import Callable
from pathlib import Path

from oracles.job import Attempt, Job
from oracles.process import Run
from oracles.tools.base import Placement, Replay, Runner


class Predicate(Runner):
    """It is opened by the API, and has no row."""

    def __init__(self, shows_bug: Callable[[Path], bool]) -> None:
        self._shows_bug = shows_bug
        self.name: str = getattr(shows_bug, "__name__", "callable")

    def run(self, job: Job) -> Attempt:
        start = time.monotonic()
        status = 0 if self._shows_bug(job.file) else 1
        return Attempt(Run(status, seconds=time.monotonic() - start))

    def replay(self, at: Placement) -> Replay:
        return Replay("", "")
