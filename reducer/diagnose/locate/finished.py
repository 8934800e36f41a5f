"""What the locating steps start from, and how they run the tool.

The *repro* is the reduced file that was written for the user. The *original* is the file that the user gave.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from oracles.job import Attempt, Job, Shortcuts
from oracles.oracle import Oracle, RunCounter
from oracles.outcome import Answer, Outcome, Verdict
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from oracles.tools.base import Runner
from reducer import files
from reducer.diagnose.workarounds.case import WorkaroundCase
from reducer.runs.copies import OnDisk, SharedWeights
from reducer.runs.scheduler import Later
from reducer.runs.service import OUT_OF_TIME, Question, Runs, patience
from reducer.search.cause import CauseCheck
from reducer.search.journal import Best, Journal
from reducer.search.reproduced import Reproduced
from reducer.search.settings import Settings

T = TypeVar("T")
SHORTEST_HANG = 0.5  # seconds to wait for a hang that is confirmed with the full wait at another point
REFERENCE_FAILS = "the reference failed when we ran it again"
_LEAST_SECONDS = 30.0
_LEFT_OF_A_SLOWDOWN = 0.1


class CannotLocate(Exception):
    """A step can't give its result. The text tells the user why."""

    def __init__(self, reason: str, label: str = "") -> None:
        super().__init__(reason)
        self.label = label  # Names the missing finding, where the step has given its other ones.


class WrongCulprit(Exception):
    """The repro fails in another pass than the original, so the reduction has to be done again.

    `objection` gives the reason to reject a candidate of that second reduction, or "" to accept it.
    """

    def __init__(self, note: str, objection: Callable[[Job], str]) -> None:
        super().__init__(note)
        self.objection = objection


@dataclass(frozen=True)
class FailingFile:
    """A file, and how it was seen to show the bug."""

    file: Path
    bug: Bug
    tool: Tool
    failure: Failure
    inputs: Path | None = None
    weights: SharedWeights | None = None
    is_original: bool = False  # The original may be of any size, so its runs get more time.

    @property
    def on_disk(self) -> OnDisk:
        return OnDisk(self.file, self.inputs, self.weights)

    @property
    def holds_text(self) -> bool:
        """Whether the text of `--emits` is in the file already. It would then be printed with any pass removed."""
        return self.bug.emits is not None and self.bug.emits.encode() in self.file.read_bytes()


@dataclass(frozen=True)
class FinishedReduction:
    """A verified repro, with the search that led to it."""

    start: Reproduced
    best: Best
    journal: Journal
    settings: Settings
    oracle: Oracle  # It accepts only the failure that the repro shows.
    cause: Later[CauseCheck]
    original: Later[FailingFile | None]  # None if the user's file was not seen to show the bug.
    file: Path  # The user's file, as they named it.
    may_reduce_again: bool = False
    other_runs: RunCounter = field(default_factory=RunCounter)  # Counts runs of references and further runtimes.
    kept: dict[str, str] = field(default_factory=dict)  # The name and hash of each file that `keep` has written.

    @property
    def runs(self) -> Runs:
        return self.start.source.runs

    @property
    def repro(self) -> FailingFile:
        output = self.journal.output
        inputs = None if self.best.candidate.inputs is None else output.inputs
        return FailingFile(output.out, self.oracle.bug, self.oracle.tool, self.best.failure, inputs)

    @property
    def shortcuts(self) -> Shortcuts:
        """The ways to make a run cheaper that stay valid when the tool's flags change."""
        return self.start.trials.shortcuts.to_the_end

    def question(self, purpose: str, oracle: Oracle, repro: FailingFile) -> Question:
        """With other flags a tool may never end, so the question waits only for a multiple of a known run."""
        self.require_time()
        seconds = self.settings.timeout or patience(self._known_seconds(repro), _LEAST_SECONDS)
        return Question(purpose, oracle, repro.on_disk, self.shortcuts, seconds, flakiness=self.start.trials.flakiness)

    def _known_seconds(self, repro: FailingFile) -> float:
        if not repro.is_original:
            return max(self.best.outcome.run.seconds, self.best.outcome.waited)
        # The original has run to its end only if its bug is a wrong result. An error may have stopped it early.
        baseline = self.journal.baseline
        return baseline.seconds if baseline and self.oracle.kind.has_reference else self.runs.longest

    def require_time(self) -> None:
        if self.runs.seconds_left < self.oracle.kind.wait(self.oracle.bug):
            raise CannotLocate(OUT_OF_TIME)

    def ask(self, purpose: str, oracle: Oracle, repro: FailingFile) -> Outcome:
        """Runs the file for its verdict. `purpose` names the run in the timeline."""
        outcome = self.runs.ask(self.question(purpose, oracle, repro))
        if outcome.reason:
            self.require_time()  # The run may have been cut short by --max-time.
        known = repro.failure.measurement
        # A setting that ends nearly all of a slowdown avoids it, though it may have a small cost of its own.
        if known and outcome.measurement and outcome.measurement.high - 1 < _LEFT_OF_A_SLOWDOWN * (known.ratio - 1):
            return replace(outcome, verdict=Verdict.NO_BUG, failure=None, reason="")
        return outcome

    def probe(self, purpose: str, repro: FailingFile, action: Callable[[Job], T], oracle: Oracle | None = None) -> T:
        """Runs `action` under the user's limits, for a run whose output is wanted and not only its verdict."""
        result = self.runs.perform(self.question(purpose, oracle or self.oracle, repro), action)
        self.require_time()
        return result

    def results(self, runner: Runner, repro: FailingFile) -> Attempt:
        """What any runtime computes for a file. The runs that verified the repro are not repeated."""
        known = self.best.outcome.sides
        if known and repro == self.repro:
            got, want = known
            if runner is self.oracle.runner:
                return got
            if runner is self.oracle.reference_runner:
                return want
        is_under_test = type(runner) is type(self.oracle.runner) and not runner.setup.is_reference
        counter = self.oracle.runs if is_under_test else self.other_runs
        oracle = replace(self.oracle, runner=runner, tool=runner.setup.tool, runs=counter)
        attempt = self.runs.results(self.question("results", oracle, repro))
        if not attempt.run.ok:
            self.require_time()
        return attempt

    def reference_results(self, repro: FailingFile) -> Attempt:
        """What the reference computes for a file. Raises `CannotLocate` if it fails."""
        assert self.oracle.reference_runner
        want = self.results(self.oracle.reference_runner, repro)
        if not want.run.ok:
            raise CannotLocate(REFERENCE_FAILS)
        return want

    def both_sides(self, repro: FailingFile) -> tuple[Attempt, Attempt]:
        """The tool's results, and the reference's."""
        assert self.oracle.reference_runner
        got = self.results(self.oracle.runner, repro)
        want = self.results(self.oracle.reference_runner, repro)
        if not (got.run.ok and want.run.ok):
            raise CannotLocate("the tool or its reference failed when we ran it again")
        return got, want

    def workaround_case(self, purpose: str, repro: FailingFile) -> WorkaroundCase:
        """The repro or the original, for the table of workarounds."""
        run = partial(self.ask, purpose, repro=repro)
        return WorkaroundCase(self.file, self.start.source, self.oracle, run=run)

    def works_on_original(self, oracle: Oracle) -> bool | None:
        """Whether the user's file passes under this oracle. None where no run can tell."""
        original = self.original.result()
        if original is None or self.runs.seconds_left <= 0:
            return None
        return as_stored(self.ask("workaround", oracle, original).answer)

    def place_for(self, suffix: str) -> Path:
        """The path of a further output file: the repro's name with another suffix."""
        output = self.journal.output
        target = output.out.with_suffix(f".{suffix}")
        if not output.owned.is_free(target):
            raise CannotLocate(f"it would overwrite your own {target}")
        return target

    def keep(self, file: Path, suffix: str) -> str:
        """Copies a file to its place beside the repro, and gives its name there."""
        target = self.place_for(suffix)
        self.journal.output.owned.copy(file, target)
        self.kept[target.name] = files.digest(target)
        return target.name

    def show(self, step: str) -> None:
        """Names the current step on the progress line."""
        self.journal.show(step, self.best.candidate)


def as_stored(answer: Answer) -> bool | None:
    """A report stores whether a workaround works as true, false, or null for "could not tell"."""
    return None if answer is Answer.CANT_TELL else answer is Answer.PASSES
