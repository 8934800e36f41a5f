"""Shrinks a tool's command while one file keeps showing the same bug under it."""

import threading
from dataclasses import dataclass, field, replace

from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.programs import is_opt
from oracles.spec import Tool
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer import copies
from reducer.engine import Engine, Hooks
from reducer.formats import table as formats
from reducer.formats.base import Candidate, Format, scratch
from reducer.locate import stages
from reducer.locate.budget import Budget, Repro
from strategies.command import table
from strategies.command.parts import Kind
from strategies.command.table import Commands

_SHORTEST_HANG = 0.5
_LARGEST_NEIGHBOUR = 1000  # ops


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
    neighbours: list[Candidate] = field(default_factory=list)  # healthy programs, which a command must pass

    def tool(self, candidate: Candidate) -> Tool:
        return stages.replaced(self.repro.tool, candidate.program.words)

    def quick(self, _: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        hang, tool = self.repro.bug.hang, self.tool(candidate)
        if hang is not None:
            hang = min(hang, max(_SHORTEST_HANG, 5 * max(self.passing, default=0)))
        shortcuts = Shortcuts(direct=self.budget.start.trials.shortcuts.direct, hang=hang)
        outcome = self.check(self.repro, tool, shortcuts, cancel)
        if outcome.verdict is Verdict.NO_BUG:
            self.passing.append(outcome.run.seconds)
        if outcome.shows_bug and self._blames_healthy_op(tool, shortcuts, cancel):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        if outcome.shows_bug and not all(self.passes(each, tool, cancel) for each in self.neighbours):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        return outcome

    def passes(self, neighbour: Candidate, tool: Tool, cancel: threading.Event | None = None) -> bool:
        budget = self.budget
        with (
            scratch(budget.best.format.suffix) as file,
            budget.oracle.under(tool, replace(self.repro.bug, control=None)) as oracle,
        ):
            outcome = oracle.check(file, neighbour.save(file), budget.limits(cancel), budget.start.trials.shortcuts)
        return outcome.verdict is Verdict.NO_BUG

    def check(self, repro: Repro, tool: Tool, shortcuts: Shortcuts, cancel: threading.Event | None = None) -> Outcome:
        with self.budget.oracle.under(tool, repro.bug, formats.of(repro.file).name).pinned(repro.failure) as oracle:
            outcome = self.budget.start.trials.flakiness.retry_until_shown(
                lambda: self._run(oracle, repro, shortcuts, cancel), cancel.is_set if cancel else lambda: False
            )
        # Many a lost flag gives wrong numbers. With the file unchanged, the bug gives the very same ones.
        if oracle.kind.compares and outcome.failure and outcome.failure.message != repro.failure.message:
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
    kinds = (Kind.PASS, Kind.FLAG) if any(is_opt(word) for words in commands for word in words) else (Kind.PASS,)
    return len(stages.parsed(commands).left(*kinds)) > 1


def shrink(repro: Repro, budget: Budget, failing_pass: str = "", original: Repro | None = None) -> Tool:
    """The smallest tool found. `original` is the unreduced file, where its other ops can serve as a control."""
    trials = _Trials(repro, budget, original)
    if (tool := _shrunk(trials, failing_pass)) == repro.tool or repro.file != budget.repro.file:
        return tool
    # Most commands pass the control, so it is paid for each step only where the last one fails it.
    neighbours = _neighbours(budget)
    failing = [each for each in neighbours if not trials.passes(each, tool)]
    trials.neighbours = [each for each in failing if trials.passes(each, repro.tool)]
    if trials.neighbours:
        tool = _shrunk(trials, failing_pass)
    if tool != repro.tool and (trials.neighbours or len(failing) < len(neighbours)):
        budget.journal.controls.append("a healthy neighbour passes the minimal command")
    return tool


def _neighbours(budget: Budget) -> list[Candidate]:
    """A command that has lost a lowering fails on healthy ops too. That gives an error, not a crash."""
    best, nearest = budget.best, budget.start.trials.healthy
    is_error = kinds.of(best.failure).stops_tool and not best.failure.signal
    rest = best.cause.healthy if best.cause and (is_error or not nearest) else None
    found = [each for each in (nearest, rest) if each and each.ops <= _LARGEST_NEIGHBOUR]
    if not found and (causes := best.format.causes(best.candidate)):  # the repro itself, without its ops
        hollow = causes.cut(causes.essential(best.candidate.program)).program
        return list(filter(None, [hollow and best.format.candidate(hollow)]))
    return found


def _shrunk(trials: _Trials, failing_pass: str) -> Tool:
    repro, budget = trials.repro, trials.budget
    start = stages.parsed(stages.of(repro.tool))
    format = _CommandFormat(start, failing_pass)
    gains: list[Candidate] = []
    hooks = Hooks(lambda *_: budget.show("command"), lambda engine, _: gains.append(engine.best))
    Engine(
        format, format.candidate(start), repro.failure, trials.quick,
        jobs=budget.settings.jobs, deadline=budget.settings.deadline, hooks=hooks,
    ).run()  # fmt: skip
    for candidate in reversed(gains):
        budget.require_time()
        if trials.check(repro, trials.tool(candidate), Shortcuts()).shows_bug:
            return trials.tool(candidate)
    return repro.tool
