"""Shrinks a tool's command while one file keeps showing the same bug under it."""

import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from oracles.failure import Failure
from oracles.oracle import Oracle, Outcome, Verdict
from oracles.runner import Shortcuts
from oracles.spec import Bug, Tool
from reducer import copies, files
from reducer.engine import Engine, Hooks
from reducer.followup import stages
from reducer.followup.budget import Budget
from reducer.formats.base import Candidate, Format
from strategies.command import reader, table
from strategies.command.parts import Kind
from strategies.command.table import Commands

_SHORTEST_HANG = 0.5


@dataclass(frozen=True)
class Repro:
    """A file, and how it was seen to show the bug."""

    file: Path
    bug: Bug
    tool: Tool
    failure: Failure
    inputs: Path | None = None

    @property
    def holds_text(self) -> bool:
        """Whether the text of `--emits` is in the file already, where it would outlast the loss of any pass."""
        return self.bug.emits is not None and self.bug.emits.encode() in self.file.read_bytes()


class _CommandFormat(Format):
    strategies = table.STRATEGIES

    def __init__(self, start: Commands, failing_pass: str) -> None:
        self._failing_pass = failing_pass
        self._must_stay = any(step.name == failing_pass for step in start.left(Kind.PASS, Kind.FLAG))

    def candidate(self, program: Commands) -> Candidate:
        key = repr(program.words)
        return Candidate(program, 0, len(key), (len(key),), (len(key),), key, lambda _: None)

    def admits(self, candidate: Candidate) -> bool:
        names = [step.name for step in candidate.program.left(Kind.PASS, Kind.FLAG)]
        return not self._must_stay or self._failing_pass in names

    def context(self, best: Candidate, failure: Failure) -> str:
        return self._failing_pass


@dataclass
class _Trials:
    repro: Repro
    budget: Budget
    original: Repro | None
    passing: list[float] = field(default_factory=list)  # seconds of the runs without the bug

    def tool(self, candidate: Candidate) -> Tool:
        return stages.replaced(self.repro.tool, candidate.program.words)

    def quick(self, _: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        hang, tool = self.repro.bug.hang, self.tool(candidate)
        if hang is not None:
            hang = min(hang, max(_SHORTEST_HANG, 5 * max(self.passing, default=0)))
        shortcuts = Shortcuts(direct=self.budget.reduction.trials.shortcuts.direct, hang=hang)
        outcome = self.check(self.repro, tool, shortcuts, cancel)
        if outcome.verdict is Verdict.NO_BUG:
            self.passing.append(outcome.run.seconds)
        if outcome.shows_bug and self._blames_healthy_op(tool, shortcuts, cancel):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        return outcome

    def check(self, repro: Repro, tool: Tool, shortcuts: Shortcuts, cancel: threading.Event | None = None) -> Outcome:
        env = self.budget.reduction.oracle.env
        with Oracle(repro.bug, tool, is_onnx=files.is_onnx(repro.file), env=env) as oracle:
            oracle.pin = repro.failure
            try:
                outcome = self.budget.reduction.trials.flakiness.patiently(
                    lambda: self._run(oracle, repro, shortcuts, cancel), cancel.is_set if cancel else lambda: False
                )
            finally:
                self.budget.count(oracle.runs)
        # Many a lost flag gives wrong numbers. With the file unchanged, the bug gives the very same ones.
        if repro.bug.mismatch and outcome.failure and outcome.failure.message != repro.failure.message:
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        return outcome

    def _run(self, oracle: Oracle, repro: Repro, shortcuts: Shortcuts, cancel: threading.Event | None) -> Outcome:
        with copies.private(repro.file) as copy:
            return oracle.check(copy, repro.inputs, self.budget.limits(cancel), shortcuts)

    def _blames_healthy_op(self, tool: Tool, shortcuts: Shortcuts, cancel: threading.Event) -> bool:
        """Without the pass that lowers an op, every such op "fails to legalize". The user's file can show that."""
        if self.original is None:
            return False
        pin, seen = self.original.failure, self.check(self.original, tool, shortcuts, cancel).failure
        return bool(seen and seen.is_unhandled_op and seen.op == pin.op and seen.lines[:1] != pin.lines[:1])


def has_passes(tool: Tool) -> bool:
    commands = stages.of(tool)
    takes_them_as_flags = any(reader.is_opt(word) for words in commands for word in words)
    return len(Commands.of(commands).left(Kind.PASS, *[Kind.FLAG] * takes_them_as_flags)) > 1


def shrink(repro: Repro, budget: Budget, failing_pass: str = "", original: Repro | None = None) -> Tool:
    """The smallest tool found. `original` is the unreduced file, where its other ops can serve as a control."""
    start = Commands.of(stages.of(repro.tool))
    format, trials = _CommandFormat(start, failing_pass), _Trials(repro, budget, original)
    gains: list[Candidate] = []
    hooks = Hooks(lambda _: budget.show("command"), lambda candidate, _: gains.append(candidate))
    Engine(
        format, format.candidate(start), repro.failure, trials.quick,
        jobs=budget.settings.jobs, deadline=budget.deadline, hooks=hooks,
    ).run()  # fmt: skip
    for candidate in reversed(gains):
        budget.require_time()
        if trials.check(repro, trials.tool(candidate), Shortcuts()).shows_bug:
            return trials.tool(candidate)
    return repro.tool
