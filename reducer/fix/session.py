"""One `fix` command, from the user's file to its report.

It looks for a rewritten model that works under the tool, and for settings of the tool under which the original works.
Where no rewrite works, it tries other routes to the tool. For a `--transform` that has `{exclude}`, it looks for the
nodes to exclude instead.
"""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from oracles import deadline
from oracles.formats import table as oracle_formats
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.spec import Bug, Tool
from oracles.standalone.printed import HUGE
from reducer.diagnose import attempts, reproduce
from reducer.diagnose.confirm import controls
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.rewritten import table as workspaces
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.onnx.workspace import OnnxWorkspace
from reducer.diagnose.rewritten.workspace import CannotRewrite, ModelWorkspace
from reducer.diagnose.workarounds.case import WorkaroundCase
from reducer.errors import CannotTell, InputError, ToolPasses
from reducer.fix import excluding, handing_over, routes, suspects, unfixed
from reducer.fix import settings as other_settings
from reducer.fix.loop import FixState
from reducer.fix.record import FixRecord, RecordedSearch
from reducer.fix.report import FixReport, Unfixed
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.reports.summary import labelled
from reducer.search.output import Output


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
    if options.cosine is not None and (options.cosine > 1 or not excluding.is_asked_for(tool)):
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
        self._record = FixRecord(task, source.oracle)

    def run(self) -> FixReport:
        with contextlib.suppress(deadline.OutOfTime):
            try:
                workspace = workspaces.workspace_for(self._source)
            except CannotRewrite as reason:
                self._task.progress.note(f"fix can't change this file, since {reason}. It only looks for settings.")
                self._find_settings_only(f"no change of the file was tried, since {reason}")
            else:
                with contextlib.closing(workspace):
                    self._fix_model(workspace)
        is_in_time = bool(self._record.report.output) or self._task.runs.seconds_left > 0
        return self._record.save(finished=is_in_time and not self._record.was_cut_short)

    def _find_settings_only(self, why: str) -> None:
        source = self._source
        outcome, inputs = reproduce.first_outcome(source, source.oracle.first_shortcuts)
        self._with_controls(outcome, inputs)
        self._require_failure(outcome)
        self._record.save(settings_compared=source.oracle.kind.compares, checked=why)
        self._add_settings(WorkaroundCase(self._task.file, source, source.oracle, outcome.failure, inputs))
        if self._record.report.settings:
            self._record.save(unfixed=[])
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
        wants_exclusions = excluding.is_asked_for(source.oracle.tool) and workspace.gives_results
        if wants_exclusions and isinstance(workspace, OnnxWorkspace):
            excluding.find_nodes(self._record, workspace, judge, self._options.cosine)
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
        self._record.save(settings_compared=bool(judge.samples) and workspace.gives_results)
        fixer = None
        if judge.samples:
            search = RecordedSearch(self._record, workspace, judge)
            state = search.run(state, self._record.report.changes)
            fixer = search.fixer
        else:
            self._record.save(
                checked=f"no rewrite was tried, since its results could not be compared: {judge.why_not_compared}"
            )

        if state.outcome.passes:
            handing_over.hand_over(self._record, workspace, judge, state, self._task.output.out)
        elif not (fixer and routes.try_each(self._record, workspace, judge, state)):
            report = self._record.save(hint=_hint(state, workspace))
            if fixer and self._task.runs.seconds_left > 0 and not (report.changes or report.rejected):
                self._record.save(checked="no change was tested, since none of ours applies to what fails")
        verdict = other_settings.verdict_by_part(judge, workspace.original, fixer.first_part if fixer else None)
        ops = fixer.first_ops if fixer else []
        self._add_settings(
            WorkaroundCase(self._task.file, source, workspace.oracle, first.failure, first_inputs, verdict, ops)
        )
        failure = state.outcome.failure
        if failure and not self._record.report.output:
            model = suspects.repeatable(workspace, state.model, failure)
            with workspace.on_disk(model) as file:
                inputs = judge.inputs if workspace.gives_results else None
                self._list_unfixed(file.file, suspects.bug_for(workspace, failure), inputs)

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
        self._record.save(failure=summary, unfixed=[Unfixed(summary)])

    def _add_settings(self, case: WorkaroundCase) -> None:
        for line in other_settings.that_work(case, try_newest=self._options.try_newest):
            self._record.save(settings=[*self._record.report.settings, line])

    def _list_unfixed(self, file: Path, bug: Bug, inputs: Path | None) -> None:
        if self._task.runs.seconds_left <= 0 or self._task.settings.file_only:
            return
        repros = unfixed.repros(self._task, file, bug, self._source.oracle.tool, inputs)
        if repros:
            self._record.save(unfixed=repros)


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
