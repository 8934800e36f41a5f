"""Shrinks a tool's command while one file keeps showing the same bug under it."""

import threading
from dataclasses import dataclass, field, replace
from functools import partial

from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from oracles.programs import is_opt
from oracles.spec import Tool
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer.diagnose.locate import stages
from reducer.diagnose.locate.finished import FailingFile, FinishedReduction
from reducer.formats import table as formats
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.search.edit_runner import Hooks
from reducer.search.engine import Engine
from strategies.command import table
from strategies.command.parts import PartKind
from strategies.command.table import Commands

_SHORTEST_HANG = 0.5
_LARGEST_NEIGHBOUR = 1000  # ops


class _CommandFormat(Format):
    strategies = table.STRATEGIES

    def __init__(self, start: Commands, failing_pass: str) -> None:
        self._failing_pass = failing_pass
        self._must_stay = any(step.name == failing_pass for step in start.left(PartKind.PASS, PartKind.FLAG))

    def candidate(self, program: Commands) -> Candidate:
        key = repr(program.words)
        return Candidate(program, 0, len(key), (len(key),), (len(key),), key, lambda _: None)

    def admits(self, candidate: Candidate) -> bool:
        names = [step.name for step in candidate.program.left(PartKind.PASS, PartKind.FLAG)]
        return not self._must_stay or self._failing_pass in names

    def context(self, best: Candidate, failure: Failure) -> str:
        return self._failing_pass


@dataclass
class _Trials:
    repro: FailingFile
    reduction: FinishedReduction
    original: FailingFile | None
    passing: list[float] = field(default_factory=list)  # seconds of the runs without the bug
    neighbours: list[Candidate] = field(default_factory=list)  # healthy programs, which a command must pass
    in_full: list[Tool] = field(default_factory=list)  # those that were run to their end

    def tool(self, candidate: Candidate) -> Tool:
        return stages.replaced(self.repro.tool, candidate.program.words)

    def quick(self, _: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        tool, shortcuts = self.tool(candidate), self.shortcuts
        if wait := self.reduction.oracle.kind.wait(self.repro.bug):
            shortcuts = replace(shortcuts, wait=min(wait, max(_SHORTEST_HANG, 5 * max(self.passing, default=0))))
        if not self.passing:  # only a run that passes gains by stopping early
            shortcuts = replace(shortcuts, stop_after="")
        outcome = self.check(self.repro, tool, shortcuts, cancel)
        self.in_full += [] if shortcuts.stop_after else [tool]
        if outcome.passes:
            self.passing.append(outcome.run.seconds)
        if outcome.shows_bug and self._blames_healthy_op(tool, shortcuts, cancel):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        if outcome.shows_bug and not all(self.passes(each, tool, cancel) for each in self.neighbours):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        return outcome

    @property
    def shortcuts(self) -> Shortcuts:
        """The phase at which to stop is that of the user's own tool, on OUT."""
        is_out = self.repro.file == self.reduction.repro.file
        return self.reduction.start.trials.shortcuts if is_out else self.reduction.shortcuts

    def passes(self, neighbour: Candidate, tool: Tool, cancel: threading.Event | None = None) -> bool:
        reduction = self.reduction
        with reduction.oracle.under(tool, replace(self.repro.bug, control=None)) as oracle:
            asked = reduction.question("neighbour", oracle, self.repro)
            asked = replace(asked, file=neighbour, shortcuts=self.shortcuts, flakiness=None, cancel=cancel)
            return reduction.runs.ask(asked).passes

    def check(
        self, repro: FailingFile, tool: Tool, shortcuts: Shortcuts, cancel: threading.Event | None = None
    ) -> Outcome:
        reduction = self.reduction
        with reduction.oracle.under(tool, repro.bug, formats.of(repro.file).name).pinned(repro.failure) as oracle:
            asked = replace(reduction.question("command", oracle, repro), shortcuts=shortcuts, cancel=cancel)
            outcome = reduction.runs.ask(asked)
        # Many a lost flag gives wrong numbers. With the file unchanged, the bug gives the very same ones.
        if oracle.kind.compares and outcome.failure and outcome.failure.message != repro.failure.message:
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        return outcome

    def _blames_healthy_op(self, tool: Tool, shortcuts: Shortcuts, cancel: threading.Event) -> bool:
        """Without the pass that lowers an op, every such op "fails to legalize". The user's file can show that."""
        if self.original is None:
            return False
        pin, seen = self.original.failure, self.check(self.original, tool, shortcuts, cancel).failure
        return bool(seen and seen.is_unhandled_op and seen.op == pin.op and seen.lines[:1] != pin.lines[:1])


def has_passes(tool: Tool) -> bool:
    commands = stages.of(tool)
    kinds = (
        (PartKind.PASS, PartKind.FLAG)
        if any(is_opt(word) for words in commands for word in words)
        else (PartKind.PASS,)
    )
    return len(stages.parsed(commands).left(*kinds)) > 1


def shrink(repro: FailingFile, reduction: FinishedReduction, failing_pass: str) -> Tool:
    """The smallest tool found."""
    return _shrunk(_Trials(repro, reduction, None), failing_pass)


def checked(reduction: FinishedReduction, failing_pass: str, original: FailingFile | None) -> tuple[Tool, list[str]]:
    """The same for OUT, with the controls that held. `original` is the unreduced file, if its other ops can be one."""
    trials = _Trials(repro := reduction.repro, reduction, original)
    if (tool := _shrunk(trials, failing_pass)) == repro.tool:
        return tool, []
    # Most commands pass the control, so it is paid for each step only where the last one fails it.
    neighbours = _neighbours(reduction)
    asked = [reduction.runs.start(partial(trials.passes, each, tool)) for each in neighbours]
    failing = [each for each, passes in zip(neighbours, asked, strict=True) if not passes.result()]
    guards = [each for each in failing if trials.passes(each, repro.tool)]
    if guards:
        tool = _shrunk(replace(trials, neighbours=guards), failing_pass)
    return tool, ["a healthy neighbour passes the minimal command"] if guards or len(failing) < len(neighbours) else []


def _neighbours(reduction: FinishedReduction) -> list[Candidate]:
    """A command that has lost a lowering pass fails on healthy ops too. That gives an error, not a crash."""
    best, nearest = reduction.best, reduction.start.trials.healthy
    is_error = kinds.of(best.failure).stops_tool and not best.failure.signal
    rest = reduction.cause.result().healthy if is_error and has_passes(reduction.oracle.tool) else None
    found = [each for each in (nearest, rest) if each and each.ops <= _LARGEST_NEIGHBOUR]
    if not found and (causes := best.format.causes(best.candidate)):  # the repro itself, without its ops
        hollow = causes.cut(causes.essential(best.candidate.program)).program
        return list(filter(None, [hollow and best.format.candidate(hollow)]))
    return found


def _shrunk(trials: _Trials, failing_pass: str) -> Tool:
    repro, reduction = trials.repro, trials.reduction
    start = stages.parsed(stages.of(repro.tool))
    format = _CommandFormat(start, failing_pass)
    gains: list[tuple[Candidate, Outcome]] = []
    hooks = Hooks(lambda *_: reduction.show("command"), lambda engine, outcome: gains.append((engine.best, outcome)))
    Engine(
        format,
        format.candidate(start),
        repro.failure,
        trials.quick,
        runs=reduction.runs,
        deadline=reduction.settings.deadline,
        hooks=hooks,
    ).run()
    for candidate, outcome in reversed(gains):
        was_in_full = trials.tool(candidate) in trials.in_full and reduction.start.trials.is_conclusive(outcome)
        if was_in_full or trials.check(repro, trials.tool(candidate), reduction.shortcuts).shows_bug:
            return trials.tool(candidate)
    return repro.tool
