"""How a reduction is to be run."""

import math
import time
from dataclasses import dataclass, field

from reducer.errors import InputError
from reducer.runs.service import Runs

_HANG_SECONDS = 600.0  # after which `--all` takes a run for a hang


@dataclass(frozen=True)
class Settings:
    """The options that are neither BUG nor TOOL nor a file."""

    jobs: int = 1
    timeout: float | None = None
    max_time: float | None = None
    memory: int | None = None
    skip: tuple[str, ...] = ()
    file_only: bool = False
    resume: bool = False
    tries: int | None = None
    all: bool = False
    lists_each: bool = False  # with `all`, also the bugs that one cure of the whole model would end
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if not all(
            each is None or each > 0 for each in (self.jobs, self.timeout, self.max_time, self.memory, self.tries)
        ):
            raise InputError("-j, --timeout, --max-time, --tries and --memory-limit take positive numbers.")

    @property
    def deadline(self) -> float:
        return self.started + (self.max_time or math.inf)

    def runs(self) -> Runs:
        """The run service for them."""
        return Runs(self.jobs, self.timeout or (_HANG_SECONDS if self.all else None), self.memory, self.deadline)
