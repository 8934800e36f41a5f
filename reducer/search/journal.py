"""What a reduction has reached so far. It keeps OUT and the screen up to date."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from oracles.oracle import RunCounter
from oracles.outcome import Outcome
from oracles.standalone.failure import Failure
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.search.cause import CauseCheck
from reducer.search.output import Output
from reducer.stored.findings import Threshold
from reducer.stored.report import CauseBaseline, Gain
from reducer.terminal.progress import Progress, Snapshot


@dataclass(frozen=True)
class Best:
    """What OUT holds, and its last run."""

    format: Format
    candidate: Candidate
    outcome: Outcome
    verified: bool = False  # under the unchanged command
    finished: bool = False  # nothing cut the search short
    rate: float | None = None  # of a flaky bug
    is_line_tried: bool = False  # it was verified by the very line that the user is told to paste
    thresholds: tuple[Threshold, ...] = ()
    ops: Ids = frozenset()  # of the original, that it came from
    cause: CauseCheck | None = None

    @property
    def failure(self) -> Failure:
        assert self.outcome.failure
        return self.outcome.failure


@dataclass
class Journal:
    """The one part of a reduction that changes as it goes."""

    output: Output
    progress: Progress
    runs: RunCounter
    started: float
    history: list[Gain] = field(default_factory=list)
    missed: set[str] = field(default_factory=set)  # the keys of candidates without the bug
    pinned: list[str] = field(default_factory=list)  # what the format keeps of the program, in words
    controls: list[str] = field(default_factory=list)  # what those after the first run showed, in words
    baseline: CauseBaseline | None = None
    best: Best | None = None
    on_change: Callable[[], None] = lambda: None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def keep(self, best: Best) -> None:
        self.output.save(best.candidate)
        self.best = best
        self.on_change()

    def show(self, step: str, candidate: Candidate, is_gain: bool = False) -> None:
        self.progress.step(Snapshot(step, candidate.ops, candidate.bytes, self.runs.count, self.seconds), is_gain)
