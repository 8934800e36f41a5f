"""One `fix` command, from the user's file to its report.

It looks for a rewritten model that works under the tool, and for settings of the tool under which the original works.
Only ONNX models can be rewritten. For a `--transform` that has `{exclude}`, it looks for the nodes to exclude instead.
"""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles import deadline, placeholders
from oracles.formats import table as oracle_formats
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.spec import Bug, Tool
from oracles.standalone.printed import HUGE
from reducer.diagnose import attempts, reproduce
from reducer.diagnose.confirm import controls
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.rewritten import rounding
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import CannotTell, InputError, ToolPasses
from reducer.fix import report as fix_reports
from reducer.fix import settings as other_settings
from reducer.fix import suspects, unfixed
from reducer.fix.loop import Fixer, FixState
from reducer.fix.precision import ExclusionSearch, ExclusionTrial
from reducer.fix.report import FixReport, Rejected, Unfixed
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.reports.summary import labelled
from reducer.runs.service import Question
from reducer.search.output import Output
from reducer.wording import counted
from strategies.onnx import storage
from strategies.onnx.model import Model


@dataclass(frozen=True)
class FixOptions:
    """The options that only `fix` has."""

    cosine: float | None = None
    try_newest: bool = False


def places(file: Path, out: Path | None, report: Path | None, inputs: Path | None) -> Output:
    """Where the fixed model and its report go."""
    formats.require_model(file)
    usual_out = file.with_name(f"{file.stem}.fixed{formats.of(file).suffixes[0]}")
    return Output(file, out or usual_out, report, inputs)


def fix(task: ReductionTask, bug: Bug, tool: Tool, options: FixOptions) -> FixReport:
    """With no tool named, the model is fixed for the first built-in tool under which it does not work."""
    if options.cosine is not None and (options.cosine > 1 or not _takes_exclude(tool)):
        raise InputError("--cosine takes a number up to 1, and goes with a --transform that has {exclude}.")
    if bug.is_measured:
        raise InputError("fix does not take a slowdown. `reduce` names the settings that avoid one.")
    bug, tool = subject.with_placeholders(bug, tool, task.file)
    # No step of `fix` has to run after the deadline, so processes get none of the usual grace.
    with task.output.claimed(task.progress.note), deadline.enforced(task.settings.deadline - deadline.GRACE_SECONDS):
        task.output.require_free_for_fix(is_resumed=task.settings.resume)
        if not task.settings.file_only:
            unfixed.require_free_names(task)
        try:
            report = _fix_under_first_failing_tool(task, bug, tool, options)
        except deadline.OutOfTime:
            raise CannotTell(f"--max-time ran out while {task.file} was being read. Give it more time.") from None
        if not report.output:
            _retire_earlier_model(task, report)
        return report


def _takes_exclude(tool: Tool) -> bool:
    return placeholders.holds(placeholders.EXCLUDE, tool.transform)


def _fix_under_first_failing_tool(task: ReductionTask, bug: Bug, tool: Tool, options: FixOptions) -> FixReport:
    how_it_does = "works as it is"
    what_ran = ""
    for each in attempts.tools(task.file, bug, tool, task.progress):
        try:
            with subject.opened(task.file, bug, each, task.runs, task.inputs) as source:
                task.require_output_apart_from_weights(source)
                what_ran = oracle_formats.of(source.oracle.format).what_ran(source.oracle.tool)
                return _FixSession(task, source, options).run()
        except _PassesUncompared:
            how_it_does = "runs as it is, though its results could not be compared"
        except ToolPasses:
            continue
    message = f"There is nothing to fix: {task.file} {how_it_does}. To try your own data, use --inputs.\n{what_ran}"
    raise ToolPasses(message.strip())


def _retire_earlier_model(task: ReductionTask, report: FixReport) -> None:
    """This run has written no model, so one that an earlier run left at the output path must not pass for its own."""
    output = task.output
    if not output.out.is_file():
        return
    if report.finished and not task.settings.resume:
        output.owned.remove(output.out)
    if output.out.exists():
        task.progress.note(f"{output.out} is not from this run, which wrote no model. We left it as it is.")
        return
    output.owned.remove(output.out.with_name(f"{output.out.name}.data"))
    task.progress.note(f"Removed {output.out}, which an earlier run wrote, since this run found no model that works.")


class _PassesUncompared(ToolPasses):
    """The tool does not fail, and there is no reference for its results."""


class _FixSession:
    """The work under one tool. It raises `ToolPasses` if the model needs no fix there."""

    def __init__(self, task: ReductionTask, source: Source, options: FixOptions) -> None:
        self._task = task
        self._source = source
        self._options = options
        self._was_cut_short = False
        oracle = source.oracle
        self._report = FixReport(input=str(task.file), fingerprint=task.fingerprint, bug=oracle.bug, tool=oracle.tool)
        # The earlier changes are read before the first save, which would replace them.
        self._report = replace(self._report, changes=self._earlier_changes())

    def run(self) -> FixReport:
        """The report is saved as soon as anything is known, so that little is left to do when time runs out."""
        with contextlib.suppress(deadline.OutOfTime):
            if formats.of(self._task.file).can_be_rewritten:
                with contextlib.closing(ModelWorkspace(self._source)) as workspace:
                    self._fix_model(workspace)
            else:
                self._find_settings_only()
        is_in_time = bool(self._report.output) or self._task.runs.seconds_left > 0
        return self._save(finished=is_in_time and not self._was_cut_short)

    def _find_settings_only(self) -> None:
        source = self._source
        outcome, inputs = reproduce.first_outcome(source, source.oracle.first_shortcuts)
        self._with_controls(outcome, inputs)
        self._require_failure(outcome)
        self._save(settings_compared=source.oracle.kind.compares)
        asked = Question("fix", source.oracle, source.on_disk(inputs))
        self._add_settings(
            source.oracle, lambda oracle: source.runs.ask(replace(asked, oracle=oracle)), outcome, inputs
        )
        if self._report.settings:
            self._save(unfixed=[])
        else:
            self._list_unfixed(source.file, source.oracle.bug, self._task.inputs)

    def _fix_model(self, workspace: ModelWorkspace) -> None:
        judge = ModelJudge(workspace, workspace.original)
        if _takes_exclude(self._source.oracle.tool) and workspace.gives_results:
            self._find_nodes_to_exclude(workspace, judge)
            return
        first = judge.verdict(workspace.original)
        controlled = self._with_controls(first, judge.inputs)
        if controlled:
            workspace.ignore_lines_known_to(controlled)
            first = judge.verdict(workspace.original)
        if first.passes and not judge.samples:
            if workspace.users_oracle.kind.compares:
                raise CannotTell(f"Results can't be compared: {judge.why_not_compared}.")
            raise _PassesUncompared
        self._require_failure(first)
        first_inputs = judge.inputs
        state = FixState(workspace.original, (), first)
        self._save(settings_compared=bool(judge.samples) and workspace.gives_results)
        if judge.samples:
            state = self._search(workspace, judge, state)
        else:
            self._save(
                checked=f"no rewrite was tried, since its results could not be compared: {judge.why_not_compared}"
            )

        if state.outcome.passes:
            self._write(state.model, external=bool(self._source.weights))
            self._save(output=str(self._task.output.out), checked=state.checked, unfixed=[])
            self._save(reference_seconds=judge.reference_seconds(state.model))
        else:
            self._save(hint=_hint(state))
        self._add_settings(
            workspace.oracle, lambda oracle: judge.verdict(workspace.original, oracle), first, first_inputs
        )
        failure = state.outcome.failure
        if failure:
            model = suspects.repeatable(workspace, state.model, failure)
            with workspace.on_disk(model) as file:
                inputs = judge.inputs if workspace.gives_results else None
                self._list_unfixed(file.file, suspects.bug_for(workspace, failure), inputs)

    def _search(self, workspace: ModelWorkspace, judge: ModelJudge, state: FixState) -> FixState:
        def on_change(state: FixState) -> None:
            change = state.changes[-1]
            where = change.where[0] if change.where else "The whole model"
            self._task.progress.note(f"{where}: {change.summary}. This avoids: {change.bug[:160]}")
            self._save_state(state)

        def on_rejection(rejected: Rejected) -> None:
            if rejected not in self._report.rejected:
                self._save(rejected=[*self._report.rejected, rejected])

        fixer = Fixer(workspace, judge, self._task.settings, on_rejection)
        if self._report.changes:
            resumed = fixer.replayed(self._report.changes)
            # The changes may be those of a release whose checks were weaker. The search then starts afresh.
            if resumed.outcome.passes or resumed.outcome.failure:
                state = resumed
        self._save_state(state)
        state = fixer.run(state, on_change)
        self._save_state(state)
        return state

    def _save_state(self, state: FixState) -> None:
        failure = state.outcome.failure
        self._save(changes=list(state.changes), unfixed=[Unfixed(labelled(failure))] if failure else [])

    def _find_nodes_to_exclude(self, workspace: ModelWorkspace, judge: ModelJudge) -> None:
        def on_trial(trial: ExclusionTrial, best: ExclusionTrial) -> None:
            self._task.progress.note(f"With {counted(len(trial.exclude), 'node')} excluded: {trial.figure}")
            if trial.exclude:
                self._save(exclude=best.exclude, figure=best.figure)
            elif not trial.holds:
                self._save(exclude=[], figure=trial.figure, failure=f"with no node excluded: {trial.figure}")

        search = ExclusionSearch(workspace, judge, self._options.cosine, on_trial)
        best = search.run()
        self._was_cut_short = search.was_cut_short
        if best.holds and not best.exclude:
            raise ToolPasses
        if not (best.holds and best.file):
            return
        holds, figure = search.on_fresh_inputs(best)
        own = "your inputs" if self._task.inputs else "random inputs"
        on_fresh = "they do too" if holds else "they do NOT"
        self._save(checked=f"the results match on {own}. On fresh random inputs {on_fresh}: {figure}")
        # Random data may lie far from what a quantiser was calibrated on. So if the user gave inputs, it only warns.
        if holds or self._task.inputs:
            model = storage.load(best.file, best.file.with_name("weights.kept"))
            self._write(model, external=bool(model.external_files))
            self._save(output=str(self._task.output.out))

    def _write(self, model: Model, *, external: bool) -> None:
        output = self._task.output
        with output.owned.replacing(output.out) as partial:
            storage.write(model, partial, external=external)

    def _with_controls(self, first: Outcome, inputs: Path | None) -> Oracle | None:
        """Refuses a failure in which the model has no part, as every verb does.

        If the failure was only a log line or framing, the result is an oracle that reads the one behind it.
        """
        failure = first.failure
        if failure is None or not kinds.of(failure).stops_tool or controls.blames_an_op(failure):
            return None
        controlled = controls.check(self._source, first, inputs)
        controls.require_file_is_cause(controlled)
        return None if controlled.outcome.failure == failure else controlled.unpinned

    def _require_failure(self, outcome: Outcome) -> None:
        if outcome.passes:
            raise ToolPasses
        if not outcome.failure:
            if self._task.runs.seconds_left <= 0:
                raise deadline.OutOfTime
            raise CannotTell(reproduce.explain(outcome, self._source.oracle))
        summary = labelled(outcome.failure)
        self._task.progress.note(f"The first failure: {summary[:300]}")
        self._save(failure=summary, unfixed=[Unfixed(summary)])

    def _earlier_changes(self) -> list[fix_reports.AppliedRewrite]:
        if not (self._task.settings.resume and self._task.output.report.is_file()):
            return []
        earlier = fix_reports.read(self._task.output.report)
        now = self._report
        if (earlier.fingerprint, earlier.bug, earlier.tool) != (now.fingerprint, now.bug, now.tool):
            raise InputError("FILE, BUG or TOOL has changed since the run that was stopped. Drop --resume.")
        return earlier.changes

    def _add_settings(
        self, oracle: Oracle, verdict: other_settings.Verdict, first: Outcome, inputs: Path | None
    ) -> None:
        def lines() -> Iterator[str]:
            assert first.failure
            yield from other_settings.that_work(self._task.file, self._source, oracle, verdict, first.failure, inputs)
            if self._options.try_newest:
                yield from other_settings.newest_release(self._source, oracle, verdict)

        for line in lines():
            self._save(settings=[*self._report.settings, line])

    def _list_unfixed(self, file: Path, bug: Bug, inputs: Path | None) -> None:
        if self._task.runs.seconds_left <= 0 or self._task.settings.file_only:
            return
        repros = unfixed.repros(self._task, file, bug, self._source.oracle.tool, inputs)
        if repros:
            self._save(unfixed=repros)

    def _save(self, **fields: Any) -> FixReport:
        seconds = round(time.monotonic() - self._task.settings.started, 2)
        self._report = replace(self._report, runs=self._source.oracle.runs.count, seconds=seconds, **fields)
        self._task.output.save_report(fix_reports.as_dict(self._report))
        return self._report


def _hint(state: FixState) -> str:
    """Advice for a model that runs but gives wrong numbers. Empty for any other."""
    failure = state.outcome.failure
    if failure is None or not kinds.of(failure).compares:
        return ""
    if not 0 < failure.gap < HUGE:
        return ""
    changed = "With the changes that we tried, the model" if state.changes else "The model"
    hint = f"{changed} runs, and its results are off by up to {failure.gap:.3g}."
    if rounding.is_quantised(state.model):
        hint += " It is quantised, so a few rounding steps may be all that this is."
    return f"{hint} If that is near enough for you, give a larger --atol."
