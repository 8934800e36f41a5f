"""What the steps after a reduction start from, and how they ask their questions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from oracles.oracle import Oracle, RunCounter
from oracles.outcome import Answer, Outcome
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from oracles.tools.base import Attempt, Job, Runner, Shortcuts
from reducer import files
from reducer.runs.copies import OnDisk, SharedWeights
from reducer.runs.scheduler import Later
from reducer.runs.service import OUT_OF_TIME, Question, Runs, patience
from reducer.search.cause import CauseCheck
from reducer.search.journal import Best, Journal
from reducer.search.reproduced import Reproduced
from reducer.search.settings import Settings

T = TypeVar("T")
Fields = dict[str, Any]  # of a Report
_LEAST_SECONDS = 30.0


class CannotLocate(Exception):
    """A step can't give its result. The text says why."""

    def __init__(self, reason: str, label: str = "") -> None:
        super().__init__(reason)
        self.label = label  # of the part that is missing, where the step has given the rest


class WrongCulprit(Exception):
    """The repro has slipped to another pass's bug. A further search has to heed the objection."""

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
    is_original: bool = False  # and so of any size

    @property
    def on_disk(self) -> OnDisk:
        return OnDisk(self.file, self.inputs, self.weights)

    @property
    def holds_text(self) -> bool:
        """Whether the text of `--emits` is in the file already, where it would outlast the loss of any pass."""
        return self.bug.emits is not None and self.bug.emits.encode() in self.file.read_bytes()


@dataclass(frozen=True)
class FinishedReduction:
    """A verified repro, with the search that led to it."""

    start: Reproduced
    best: Best
    journal: Journal
    settings: Settings
    oracle: Oracle  # pinned
    cause: Later[CauseCheck]
    original: Later[FailingFile | None]  # the user's file as tools take it, if that shows the bug
    file: Path  # the user's, as they named it
    may_reduce_again: bool = False
    other_runs: RunCounter = field(default_factory=RunCounter)  # of references and further runtimes
    kept: dict[str, str] = field(default_factory=dict)  # the hashes of the files that `keep` has written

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
        """Those that hold under any flags."""
        return self.start.trials.shortcuts.to_the_end

    def question(self, purpose: str, oracle: Oracle, repro: FailingFile) -> Question:
        """With other flags a tool may never end, so only a multiple of a known run is waited for."""
        self.require_time()
        outcome, baseline = self.best.outcome, self.journal.baseline
        known = max(outcome.run.seconds, outcome.waited)
        if repro.is_original:  # only under a mismatch has it run to its end before
            known = baseline.seconds if baseline and self.oracle.kind.compares else self.runs.longest
        seconds = self.settings.timeout or patience(known, _LEAST_SECONDS)
        return Question(purpose, oracle, repro.on_disk, self.shortcuts, seconds, flakiness=self.start.trials.flakiness)

    def require_time(self) -> None:
        if self.runs.seconds_left < self.oracle.kind.wait(self.oracle.bug):
            raise CannotLocate(OUT_OF_TIME)

    def ask(self, purpose: str, oracle: Oracle, repro: FailingFile) -> Outcome:
        if (outcome := self.runs.ask(self.question(purpose, oracle, repro))).reason:  # it may have been cut short
            self.require_time()
        return outcome

    def probe(self, purpose: str, repro: FailingFile, action: Callable[[Job], T], oracle: Oracle | None = None) -> T:
        """A run that is wanted for more than its verdict."""
        result = self.runs.perform(self.question(purpose, oracle or self.oracle, repro), action)
        self.require_time()
        return result

    def results(self, runner: Runner, repro: FailingFile) -> Attempt:
        """Of a file on any runtime."""
        if (sides := self.best.outcome.sides) and repro == self.repro:
            for side, attempt in zip((self.oracle.runner, self.oracle.trusted), sides, strict=True):
                if runner is side:
                    return attempt
        is_under_test = type(runner) is type(self.oracle.runner) and not runner.setup.is_reference
        counter = self.oracle.runs if is_under_test else self.other_runs
        oracle = replace(self.oracle, runner=runner, tool=runner.setup.tool, runs=counter)
        if not (attempt := self.runs.results(self.question("results", oracle, repro))).run.ok:
            self.require_time()
        return attempt

    def both_sides(self, repro: FailingFile) -> tuple[Attempt, Attempt]:
        """The tool's results, and the reference's."""
        assert self.oracle.trusted
        got, want = (self.results(side, repro) for side in (self.oracle.runner, self.oracle.trusted))
        if not (got.run.ok and want.run.ok):
            raise CannotLocate("the tool or its reference fails on a further run")
        return got, want

    def works_on_original(self, oracle: Oracle) -> bool | None:
        """Whether the user's file passes under it. None where no run can tell."""
        if not (original := self.original.result()) or self.runs.seconds_left <= 0:
            return None
        answer = self.ask("workaround", oracle, original).answer
        return None if answer is Answer.CANT_TELL else answer is Answer.PASSES

    def place_for(self, suffix: str) -> Path:
        """A name beside OUT."""
        output = self.journal.output
        target = output.out.with_suffix(f".{suffix}")
        if not output.owned.is_free(target):
            raise CannotLocate(f"it would overwrite your own {target}")
        return target

    def keep(self, file: Path, suffix: str) -> str:
        """Copies a file to its place beside OUT, and gives its name there."""
        target = self.place_for(suffix)
        self.journal.output.owned.copy(file, target)
        self.kept[target.name] = files.digest(target)
        return target.name

    def show(self, step: str) -> None:
        self.journal.show(step, self.best.candidate)
