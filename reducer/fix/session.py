"""One `fix` command, from the user's file to its report.

It looks for a rewritten model that works under the tool, and for settings of the tool under which the original works.
Where no rewrite works, it tries other routes to the tool. For a `--transform` that has `{exclude}`, it looks for the
nodes to exclude instead.
"""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles import deadline, placeholders
from oracles.formats import table as oracle_formats
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from oracles.standalone.printed import HUGE
from reducer.diagnose import attempts, reproduce
from reducer.diagnose.confirm import controls
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.rewritten import table as workspaces
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.onnx.workspace import OnnxWorkspace
from reducer.diagnose.rewritten.second_check import SecondCheck
from reducer.diagnose.rewritten.workspace import CannotRewrite, ModelWorkspace
from reducer.diagnose.workarounds.case import WorkaroundCase
from reducer.errors import CannotTell, InputError, ToolPasses
from reducer.fix import handing_over, routes, suspects, unfixed
from reducer.fix import report as fix_reports
from reducer.fix import settings as other_settings
from reducer.fix.loop import Fixer, FixState
from reducer.fix.precision import ExclusionSearch, ExclusionTrial
from reducer.fix.report import AppliedRewrite, FixReport, Rejected, Unfixed
from reducer.fix.routes import Route, RouteIsClosed
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.reports.summary import labelled
from reducer.search.output import Output
from reducer.wording import counted
from strategies.onnx import storage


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
    require_fixable(bug)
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
            handing_over.remove_side_files(task.output)
        if report.output != str(task.output.out):
            _retire_earlier_model(task, report)
        if not report.route:
            # A model of another format that an earlier run wrote must not pass for this run's either.
            for route in routes.of(formats.of(task.file).name, report.tool):
                task.output.owned.remove(task.output.out.with_suffix(route.suffix))
        return report


def require_fixable(bug: Bug) -> None:
    if bug.is_measured:
        raise InputError("fix does not take a slowdown. `reduce` names the settings that avoid one.")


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
        task.progress.note(f"{output.out} is not from this run. We left it as it is.")
        return
    output.owned.remove(output.out.with_name(f"{output.out.name}.data"))
    task.progress.note(f"Removed {output.out}, which an earlier run wrote, since this run has no such model.")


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
            try:
                workspace = workspaces.workspace_for(self._source)
            except CannotRewrite as reason:
                self._task.progress.note(f"fix can't change this file, since {reason}. It only looks for settings.")
                self._find_settings_only(f"no change of the file was tried, since {reason}")
            else:
                with contextlib.closing(workspace):
                    self._fix_model(workspace)
        is_in_time = bool(self._report.output) or self._task.runs.seconds_left > 0
        return self._save(finished=is_in_time and not self._was_cut_short)

    def _find_settings_only(self, why: str) -> None:
        source = self._source
        outcome, inputs = reproduce.first_outcome(source, source.oracle.first_shortcuts)
        self._with_controls(outcome, inputs)
        self._require_failure(outcome)
        self._save(settings_compared=source.oracle.kind.compares, checked=why)
        self._add_settings(WorkaroundCase(self._task.file, source, source.oracle, outcome.failure, inputs))
        if self._report.settings:
            self._save(unfixed=[])
        else:
            self._list_unfixed(source.file, source.oracle.bug, self._task.inputs)

    def _fix_model(self, workspace: ModelWorkspace) -> None:
        source = self._source
        if workspace.limits:
            self._task.progress.note(workspace.limits)
        if not workspace.judges_original and reproduce.first_outcome(source, source.oracle.first_shortcuts)[0].passes:
            raise ToolPasses
        for route in routes.of(source.oracle.format, source.oracle.tool):
            self._task.output.owned.require_free([self._task.output.out.with_suffix(route.suffix)])
        judge = ModelJudge(workspace, workspace.original)
        if _takes_exclude(source.oracle.tool) and workspace.gives_results and isinstance(workspace, OnnxWorkspace):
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
        fixer = self._fixer(workspace, judge) if judge.samples else None
        if fixer:
            state = self._search(fixer, state, self._report.changes)
        else:
            self._save(
                checked=f"no rewrite was tried, since its results could not be compared: {judge.why_not_compared}"
            )

        if state.outcome.passes:
            self._hand_over(workspace, judge, state, self._task.output.out)
        elif not (fixer and self._try_routes(workspace, judge, state)):
            self._save(hint=_hint(state, workspace))
            if fixer and self._task.runs.seconds_left > 0 and not (self._report.changes or self._report.rejected):
                self._save(checked="no change was tested, since none of ours applies to what fails")
        verdict = other_settings.verdict_by_part(judge, workspace.original, fixer.first_part if fixer else None)
        ops = fixer.first_ops if fixer else []
        self._add_settings(
            WorkaroundCase(self._task.file, source, workspace.oracle, first.failure, first_inputs, verdict, ops)
        )
        failure = state.outcome.failure
        if failure and not self._report.output:
            model = suspects.repeatable(workspace, state.model, failure)
            with workspace.on_disk(model) as file:
                inputs = judge.inputs if workspace.gives_results else None
                self._list_unfixed(file.file, suspects.bug_for(workspace, failure), inputs)

    def _fixer(self, workspace: ModelWorkspace, judge: ModelJudge) -> Fixer:
        def on_failure(failure: Failure) -> None:
            self._task.progress.note(f"The next failure: {labelled(failure)[:300]}")

        return Fixer(workspace, judge, self._task.settings, self._reject, on_failure)

    def _reject(self, rejected: Rejected) -> None:
        if rejected not in self._report.rejected:
            self._save(rejected=[*self._report.rejected, rejected])

    def _search(self, fixer: Fixer, state: FixState, earlier: Sequence[AppliedRewrite] = ()) -> FixState:
        def on_change(state: FixState) -> None:
            change = state.changes[-1]
            where = change.where[0] if change.where else "The whole model"
            self._task.progress.note(f"{where}: {change.summary}. It is meant to avoid: {change.bug[:160]}")
            self._save_state(state)

        if earlier:
            resumed = fixer.replayed(earlier)
            # The changes may be those of a release whose checks were weaker. The search then starts afresh.
            if resumed.outcome.passes or resumed.outcome.failure:
                state = resumed
        self._save_state(state)
        state = fixer.run(state, on_change)
        self._save_state(state)
        return state

    def _hand_over(self, workspace: ModelWorkspace, judge: ModelJudge, state: FixState, out: Path) -> None:
        """The model is saved first, since --max-time may end any later step."""
        output = self._task.output
        handing_over.write_model(workspace, state.model, output, out)
        handing_over.remove_side_files(output)
        self._save(output=str(out), checked=state.checked, unfixed=[], caveat=workspace.caveat_of_file())
        if not self._report.route:
            self._save(changes=handing_over.with_python(workspace, state.changes))
        self._save(python_file=handing_over.write_python(self._report.changes, output))
        self._save(reference_seconds=judge.reference_seconds(state.model))
        self._save(command=handing_over.tried_command(workspace, out, judge.inputs, output))

    def _try_routes(self, workspace: ModelWorkspace, judge: ModelJudge, stuck: FixState) -> bool:
        """Says whether one led to a model that works."""
        for route in routes.of(self._source.oracle.format, self._source.oracle.tool):
            workspace.require_time()
            self._task.progress.note(f"No rewrite makes the program work. We try another route: {route.summary}.")
            try:
                with (
                    routes.converted(route, workspace, judge.inputs) as source,
                    contextlib.closing(workspaces.workspace_for(source)) as converted,
                ):
                    self._fix_converted(route, converted, judge, SecondCheck(workspace, judge))
                return True
            except RouteIsClosed as reason:
                self._save_state(stuck)
                self._reject(Rejected("route", f"the route by {route.summary}", [], str(reason)))
        return False

    def _fix_converted(
        self, route: Route, workspace: ModelWorkspace, of_original: ModelJudge, check: SecondCheck
    ) -> None:
        """The conversion may be wrong itself, so the result also has to satisfy the judge of the original."""
        judge = ModelJudge(workspace, workspace.original, like=of_original)
        if not judge.samples:
            raise RouteIsClosed(judge.why_not_compared)
        state = FixState(workspace.original, (), judge.verdict(workspace.original))
        if state.outcome.failure:
            self._task.progress.note(f"The converted model's first failure: {labelled(state.outcome.failure)[:300]}")
            state = self._search(self._fixer(workspace, judge), state)
        outcome = state.outcome
        if outcome.passes:
            outcome = of_original.verdict_on_conversion(workspace, state.model)
        if not outcome.passes:
            raise RouteIsClosed(f"it still fails: {labelled(outcome.failure)}" if outcome.failure else outcome.reason)
        second = check.of_conversion(workspace, state.model)
        if second.objection:
            raise RouteIsClosed(second.objection)
        conversion = AppliedRewrite(
            self._report.failure, "route", f"a conversion to {route.summary}", python=route.python
        )
        self._save(route=route.summary, changes=[conversion, *state.changes])
        checked = f"{of_original.evidence}. {second.evidence}"
        if state.checked:
            checked += f". Against the converted model, {state.checked}"
        out = self._task.output.out.with_suffix(route.suffix)
        self._hand_over(workspace, judge, replace(state, checked=checked), out)

    def _save_state(self, state: FixState) -> None:
        failure = state.outcome.failure
        self._save(changes=list(state.changes), unfixed=[Unfixed(labelled(failure))] if failure else [])

    def _find_nodes_to_exclude(self, workspace: OnnxWorkspace, judge: ModelJudge) -> None:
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
            output = self._task.output
            with output.owned.replacing(output.out) as partial:
                storage.write(model, partial, external=bool(model.external_files))
            self._save(output=str(output.out))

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

    def _add_settings(self, case: WorkaroundCase) -> None:
        for line in other_settings.that_work(case, try_newest=self._options.try_newest):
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


def _hint(state: FixState, workspace: ModelWorkspace) -> str:
    """Advice for a model that runs but gives wrong numbers. Empty for any other."""
    failure = state.outcome.failure
    if failure is None or not kinds.of(failure).compares:
        return ""
    if not 0 < failure.gap < HUGE:
        return ""
    changed = "With the changes that we tried, the model" if state.changes else "The model"
    hint = f"{changed} runs, and its results are off by up to {failure.gap:.3g}."
    if workspace.tipped(state.model):
        hint += " It is quantised, so a few rounding steps may be all that this is."
    return f"{hint} If that is near enough for you, give a larger --atol."
