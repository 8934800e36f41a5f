"""Shrinks a tool's command, by dropping flags and passes, while one file keeps showing the same bug under it.

The search engine that reduces programs does this too, with the command as its program. A command that has lost a
lowering pass fails on any input, so the result is checked on *neighbours*: programs close to the repro that are free
of the bug, and that have to pass under the smaller command too.
"""

import threading
from dataclasses import dataclass, field, replace
from functools import partial

from oracles.job import Shortcuts
from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from oracles.spec import Tool
from oracles.standalone.failure import Failure
from reducer.diagnose import stages
from reducer.diagnose.locate.finished import SHORTEST_HANG, FailingFile, FinishedReduction
from reducer.formats import table as formats
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.search.edit_runner import Hooks
from reducer.search.engine import Engine
from strategies.command import table
from strategies.command.parts import PartKind
from strategies.command.table import Commands

_LARGEST_NEIGHBOUR = 1000  # ops
_NEIGHBOUR_PASSES = "a similar program without the bug passes under the minimal command"


class _CommandFormat(Format):
    """Presents a command to the search engine. The failing pass is never dropped, if the command names it."""

    strategies = table.STRATEGIES

    def __init__(self, start: Commands, failing_pass: str) -> None:
        self._failing_pass = failing_pass
        self._must_stay = self._has_failing_pass(start)

    def candidate(self, program: Commands) -> Candidate:
        key = repr(program.words)
        size = len(key)
        return Candidate(program, 0, size, (size,), (size,), key, lambda _: None)

    def admits(self, candidate: Candidate) -> bool:
        return not self._must_stay or self._has_failing_pass(candidate.program)

    def context(self, best: Candidate, failure: Failure) -> str:
        return self._failing_pass

    def _has_failing_pass(self, commands: Commands) -> bool:
        return any(part.name == self._failing_pass for part in commands.left(PartKind.PASS, PartKind.FLAG))


@dataclass
class _CommandTrials:
    """Runs one file under candidate commands."""

    repro: FailingFile
    reduction: FinishedReduction
    original: FailingFile | None  # The unreduced file, if its healthy ops can serve as a control.
    neighbours: list[Candidate] = field(default_factory=list)  # Every candidate command has to pass these.
    passing_seconds: list[float] = field(default_factory=list)  # How long each run without the bug took.
    run_to_the_end: list[Tool] = field(default_factory=list)  # The commands whose run was not stopped early.

    def tool_of(self, candidate: Candidate) -> Tool:
        return stages.replaced(self.repro.tool, candidate.program.words)

    def try_candidate(self, _: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        tool = self.tool_of(candidate)
        shortcuts = self._quick_shortcuts()
        outcome = self.check(self.repro, tool, shortcuts, cancel)
        if not shortcuts.stop_after:
            self.run_to_the_end.append(tool)
        if outcome.passes:
            self.passing_seconds.append(outcome.run.seconds)
        if not outcome.shows_bug:
            return outcome
        if self._blames_healthy_op(tool, shortcuts, cancel):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        if not all(self.passes(neighbour, tool, cancel) for neighbour in self.neighbours):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        return outcome

    def passes(self, neighbour: Candidate, tool: Tool, cancel: threading.Event | None = None) -> bool:
        reduction = self.reduction
        with reduction.oracle.under(tool, replace(self.repro.bug, control=None)) as oracle:
            question = reduction.question("neighbour", oracle, self.repro)
            question = replace(question, file=neighbour, shortcuts=self._shortcuts(), flakiness=None, cancel=cancel)
            return reduction.runs.ask(question).passes

    def check(
        self, repro: FailingFile, tool: Tool, shortcuts: Shortcuts, cancel: threading.Event | None = None
    ) -> Outcome:
        reduction = self.reduction
        with reduction.oracle.under(tool, repro.bug, formats.of(repro.file).name).pinned(repro.failure) as oracle:
            question = replace(reduction.question("command", oracle, repro), shortcuts=shortcuts, cancel=cancel)
            outcome = reduction.runs.ask(question)
        # Dropping a flag often gives wrong numbers of its own. The file is unchanged, so the bug gives the same ones.
        has_other_message = outcome.failure is not None and outcome.failure.message != repro.failure.message
        if oracle.kind.compares and has_other_message:
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)
        return outcome

    def _shortcuts(self) -> Shortcuts:
        """The phase after which a run may stop is known only for the repro itself, not for a file made from it."""
        is_the_repro = self.repro.file == self.reduction.repro.file
        return self.reduction.start.trials.shortcuts if is_the_repro else self.reduction.shortcuts

    def _quick_shortcuts(self) -> Shortcuts:
        shortcuts = self._shortcuts()
        full_wait = self.reduction.oracle.kind.wait(self.repro.bug)
        if full_wait:
            # A run counts as a hang once it has taken five times as long as the slowest that passed.
            short_wait = max(SHORTEST_HANG, 5 * max(self.passing_seconds, default=0))
            shortcuts = replace(shortcuts, wait=min(full_wait, short_wait))
        if not self.passing_seconds:
            # Stopping early saves time only in runs that pass, and none has so far.
            shortcuts = replace(shortcuts, stop_after="")
        return shortcuts

    def _blames_healthy_op(self, tool: Tool, shortcuts: Shortcuts, cancel: threading.Event) -> bool:
        """Without the pass that lowers an op, every such op "fails to legalize". The original can show that."""
        if self.original is None:
            return False
        wanted = self.original.failure
        seen = self.check(self.original, tool, shortcuts, cancel).failure
        if seen is None or not seen.is_unhandled_op:
            return False
        return seen.op == wanted.op and seen.lines[:1] != wanted.lines[:1]


def has_passes(tool: Tool) -> bool:
    """Whether the command names more than one pass. In a `*-opt` command, any flag may be a pass."""
    pass_kinds = (PartKind.PASS, PartKind.FLAG) if stages.has_opt_tool(tool) else (PartKind.PASS,)
    return len(stages.parsed(stages.of(tool)).left(*pass_kinds)) > 1


def shrink(repro: FailingFile, reduction: FinishedReduction, failing_pass: str) -> Tool:
    """The smallest command that we find under which this file shows the bug."""
    return _search(_CommandTrials(repro, reduction, original=None), failing_pass)


def shrink_with_controls(
    reduction: FinishedReduction, failing_pass: str, original: FailingFile | None
) -> tuple[Tool, list[str]]:
    """The smallest command for the repro that its neighbours pass, and a sentence for each control that held."""
    repro = reduction.repro
    trials = _CommandTrials(repro, reduction, original)
    tool = _search(trials, failing_pass)
    if tool == repro.tool:
        return tool, []

    # Most commands pass the control. So only the result is checked, and the search is repeated if that fails.
    neighbours = _neighbours(reduction)
    started = [reduction.runs.start(partial(trials.passes, each, tool)) for each in neighbours]
    failing = [each for each, passes in zip(neighbours, started, strict=True) if not passes.result()]
    # A neighbour that fails under the user's own command too says nothing about the smaller one.
    broken_by_shrinking = [each for each in failing if trials.passes(each, repro.tool)]
    if broken_by_shrinking:
        tool = _search(replace(trials, neighbours=broken_by_shrinking), failing_pass)
    has_control = bool(broken_by_shrinking) or len(failing) < len(neighbours)
    return tool, [_NEIGHBOUR_PASSES] if has_control else []


def _neighbours(reduction: FinishedReduction) -> list[Candidate]:
    best = reduction.best
    candidates = [reduction.start.trials.healthy]
    # A lost lowering pass gives an error, never a crash. So only then is the rest of the original worth a run.
    is_error = kinds.of(best.failure).stops_tool and not best.failure.signal
    if is_error and has_passes(reduction.oracle.tool):
        candidates.append(reduction.cause.result().healthy)
    found = [each for each in candidates if each and each.ops <= _LARGEST_NEIGHBOUR]
    if found:
        return found

    # As a last resort, the neighbour is the repro itself without the ops that cause the bug.
    causes = best.format.causes(best.candidate)
    if causes is None:
        return []
    emptied = causes.cut(causes.essential(best.candidate.program)).program
    neighbour = best.format.candidate(emptied) if emptied else None
    return [neighbour] if neighbour else []


def _search(trials: _CommandTrials, failing_pass: str) -> Tool:
    repro = trials.repro
    reduction = trials.reduction
    start = stages.parsed(stages.of(repro.tool))
    format = _CommandFormat(start, failing_pass)
    gains: list[tuple[Candidate, Outcome]] = []
    hooks = Hooks(
        on_strategy=lambda *_: reduction.show("command"),
        on_gain=lambda runner, _, outcome: gains.append((runner.best, outcome)),
    )
    Engine(
        format,
        format.candidate(start),
        repro.failure,
        trials.try_candidate,
        runs=reduction.runs,
        deadline=reduction.settings.deadline,
        hooks=hooks,
    ).run()
    # The search's runs took shortcuts, so the result is the smallest command that shows the bug in a full run too.
    for candidate, outcome in reversed(gains):
        tool = trials.tool_of(candidate)
        had_full_run = tool in trials.run_to_the_end and reduction.start.trials.is_conclusive(outcome)
        if had_full_run or trials.check(repro, tool, reduction.shortcuts).shows_bug:
            return tool
    return repro.tool
