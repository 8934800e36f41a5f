"""What a reduction has reached so far. It keeps OUT, the output file, and the screen up to date."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from oracles.oracle import RunCounter
from oracles.outcome import Outcome
from oracles.profile import Loss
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
    """The candidate that OUT holds, with its last run that showed the bug."""

    format: Format
    candidate: Candidate
    outcome: Outcome
    # It has shown the bug under the user's unchanged command, and not only under our shortcuts.
    verified: bool = False
    # The search ran to its end, and was not stopped by --max-time.
    finished: bool = False
    # The share of runs that show the bug, if it is flaky.
    rate: float | None = None
    # It was verified by the very line that the user is told to paste, so that line needs no run of its own.
    is_line_tried: bool = False
    # The sizes that were lowered, for a bug that depends on size.
    thresholds: tuple[Threshold, ...] = ()
    # The ops of the original that its own ops came from.
    ops: Ids = frozenset()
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
    # The keys of the candidates that lost the bug. A resumed run does not repeat them.
    missed: set[str] = field(default_factory=set)
    # What every candidate must keep of the program, such as the failing op's attributes, in words.
    pinned: list[str] = field(default_factory=list)
    # What the control runs that went on beside the search showed, in words.
    controls: list[str] = field(default_factory=list)
    # The run of our first copy of the file, which the user is shown if no copy has the bug.
    first_reprint: Outcome | None = None
    baseline: CauseBaseline | None = None
    # For a slowdown, where the file that the search started from loses time, and how many ops it has.
    profile: list[Loss] = field(default_factory=list)
    ops_at_start: int | None = None
    best: Best | None = None
    # The search has ended at this repro, which has yet to be verified.
    on_last_check: Callable[[Best], None] = lambda _: None
    # Called after each verdict, so that the report on disk is always fit to resume from.
    on_change: Callable[[], None] = lambda: None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def keep(self, best: Best) -> None:
        """Writes a candidate to OUT."""
        self.output.save(best.candidate)
        self.best = best
        self.on_change()

    def show(self, step: str, candidate: Candidate, is_gain: bool = False) -> None:
        self.progress.step(Snapshot(step, candidate.ops, candidate.bytes, self.runs.count, self.seconds), is_gain)
