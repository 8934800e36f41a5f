"""One `fix` command, from the user's file to its report."""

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
from oracles.tools import lookup as tools
from reducer.diagnose import attempts, reproduce
from reducer.diagnose.reducing.task import Task
from reducer.diagnose.rewritten import rounding
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import CannotTell, InputError, NotReproduced, ToolPasses
from reducer.fix import report as fix_reports
from reducer.fix import settings as other_settings
from reducer.fix import suspects
from reducer.fix.loop import Fixer, FixState
from reducer.fix.precision import ExclusionSearch, Trial
from reducer.fix.report import FixReport, Rejected, Unfixed
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.reduce import session as reducing
from reducer.reports.summary import labelled
from reducer.runs.service import Question
from reducer.search.output import Output
from reducer.terminal.progress import Progress
from strategies.onnx import storage
from strategies.onnx.model import Model


@dataclass(frozen=True)
class Wishes:
    """The options that only `fix` has."""

    cosine: float | None = None
    try_newest: bool = False


def places(file: Path, out: Path | None, report: Path | None, inputs: Path | None) -> Output:
    formats.require_model(file)
    return Output(file, out or file.with_name(f"{file.stem}.fixed{formats.of(file).suffixes[0]}"), report, inputs)


def fix(task: Task, bug: Bug, tool: Tool, wishes: Wishes) -> FixReport:
    """With no tool named, it is for the first built-in one under which the file does not work."""
    if wishes.cosine is not None and not (
        placeholders.holds(placeholders.EXCLUDE, tool.transform) and wishes.cosine <= 1
    ):
        raise InputError("--cosine takes a number up to 1, and goes with a --transform that has {exclude}.")
    bug, tool = subject.with_placeholders(bug, tool, task.file)
    # No step of `fix` has to run after the deadline, so processes get none of the usual grace.
    with task.output.claimed(task.progress.note), deadline.enforced(task.settings.deadline - deadline.GRACE_SECONDS):
        task.output.require_free_for_fix(is_resumed=task.settings.resume)
        if not task.settings.file_only:
            _unfixed_output(task, task.file, None).require_free(is_resumed=False, locates=False)
        try:
            return _fix_under_first_failing_tool(task, bug, tool, wishes)
        except deadline.OutOfTime:
            raise CannotTell(f"--max-time ran out while {task.file} was being read. Give it more time.") from None


def _fix_under_first_failing_tool(task: Task, bug: Bug, tool: Tool, wishes: Wishes) -> FixReport:
    how, what_ran = "works as it is", ""
    for each in attempts.tools(task.file, bug, tool, task.progress):
        try:
            with subject.opened(task.file, bug, each, task.runs, task.inputs) as source:
                weights = [source.weights.home / name for name in source.weights.names] if source.weights else []
                task.output.require_apart(weights)
                what_ran = oracle_formats.of(source.oracle.format).what_ran(source.oracle.tool)
                return _FixSession(task, source, wishes).run()
        except _PassesUncompared:
            how = "runs as it is, though its results could not be compared"
        except ToolPasses:
            continue
    raise ToolPasses(f"There is nothing to fix: {task.file} {how}. --inputs gives your own data.\n{what_ran}".strip())


def _unfixed_output(task: Task, file: Path, inputs: Path | None) -> Output:
    out = task.output.out
    return Output(file, out.with_suffix(f".unfixed{out.suffix}"), None, inputs, is_side_file=True)


class _PassesUncompared(ToolPasses):
    """The tool does not fail, and there is no reference for its results."""


class _FixSession:
    def __init__(self, task: Task, source: Source, wishes: Wishes) -> None:
        self._task, self._source, self._wishes, oracle = task, source, wishes, source.oracle
        self._report = FixReport(input=str(task.file), fingerprint=task.fingerprint, bug=oracle.bug, tool=oracle.tool)
        self._was_cut_short = False
        # These are read before the first save, which would replace them.
        self._report = replace(self._report, changes=self._earlier_changes())

    def run(self) -> FixReport:
        """The report is saved as soon as anything is known, so that little is left to do when time runs out."""
        with contextlib.suppress(deadline.OutOfTime):
            if formats.of(self._task.file).can_be_rewritten:
                with contextlib.closing(ModelWorkspace(self._source)) as bench:
                    self._fix_model(bench)
            else:
                self._find_settings_only()
        is_in_time = bool(self._report.output) or self._task.runs.seconds_left > 0
        return self._save(finished=is_in_time and not self._was_cut_short)

    def _find_settings_only(self) -> None:
        source = self._source
        outcome, inputs = reproduce.first_outcome(source, source.oracle.first_shortcuts)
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

    def _fix_model(self, bench: ModelWorkspace) -> None:
        judge = ModelJudge(bench, bench.original)
        if placeholders.holds(placeholders.EXCLUDE, self._source.oracle.tool.transform) and bench.gives_results:
            self._exclude(bench, judge)
            return
        first = judge.verdict(bench.original)
        if first.passes and not judge.samples:
            if bench.asked.kind.compares:
                raise CannotTell(f"Results can't be compared: {judge.why_not_compared}.")
            raise _PassesUncompared
        self._require_failure(first)
        first_inputs, state = judge.inputs, FixState(bench.original, (), first)
        self._save(settings_compared=bool(judge.samples) and bench.gives_results)
        if judge.samples:
            state = self._search(bench, judge, state)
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
        self._add_settings(bench.oracle, lambda oracle: judge.verdict(bench.original, oracle), first, first_inputs)
        failure = state.outcome.failure
        if failure:
            model = bench.with_fixed_draws(state.model) if kinds.of(failure).compares else state.model
            with bench.on_disk(model) as file:
                inputs = judge.inputs if bench.gives_results else None
                self._list_unfixed(file.file, suspects.bug_for(bench, failure), inputs)

    def _search(self, bench: ModelWorkspace, judge: ModelJudge, state: FixState) -> FixState:
        def on_change(state: FixState) -> None:
            change = state.changes[-1]
            where = change.where[0] if change.where else "The whole model"
            self._task.progress.note(f"{where}: {change.summary}, for {change.bug[:160]}")
            self._save_state(state)

        def on_rejection(rejected: Rejected) -> None:
            if rejected not in self._report.rejected:
                self._save(rejected=[*self._report.rejected, rejected])

        fixer = Fixer(bench, judge, self._task.settings, on_rejection)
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

    def _exclude(self, bench: ModelWorkspace, judge: ModelJudge) -> None:
        def on_trial(trial: Trial, best: Trial) -> None:
            self._task.progress.note(f"With {len(trial.exclude)} left alone: {trial.figure}")
            if trial.exclude:
                self._save(exclude=best.exclude, figure=best.figure)
            elif not trial.holds:
                self._save(exclude=[], figure=trial.figure, failure=f"with no node left alone: {trial.figure}")

        search = ExclusionSearch(bench, judge, self._wishes.cosine, on_trial)
        best = search.run()
        self._was_cut_short = search.was_cut_short
        if best.holds and not best.exclude:
            raise ToolPasses
        if not (best.holds and best.file):
            return
        holds, figure = search.on_fresh_inputs(best)
        own = "your inputs" if self._task.inputs else "seeded inputs"
        checked = f"the results hold on {own}. On fresh seeded ones they {'do too' if holds else 'do NOT'}: {figure}"
        self._save(checked=checked)
        # Seeded data may lie far from what a quantiser was calibrated on, so beside the user's own it only warns.
        if holds or self._task.inputs:
            model = storage.load(best.file, best.file.with_name("weights.kept"))
            self._write(model, external=bool(model.external_files))
            self._save(output=str(self._task.output.out))

    def _write(self, model: Model, *, external: bool) -> None:
        output = self._task.output
        with output.owned.replacing(output.out) as partial:
            storage.write(model, partial, external=external)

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
        earlier, now = fix_reports.read(self._task.output.report), self._report
        if (earlier.fingerprint, earlier.bug, earlier.tool) != (now.fingerprint, now.bug, now.tool):
            raise InputError("FILE, BUG or TOOL has changed since the run that was stopped. Drop --resume.")
        return earlier.changes

    def _add_settings(
        self, oracle: Oracle, verdict: other_settings.Verdict, first: Outcome, inputs: Path | None
    ) -> None:
        def lines() -> Iterator[str]:
            assert first.failure
            yield from other_settings.that_work(self._task.file, self._source, oracle, verdict, first.failure, inputs)
            if self._wishes.try_newest:
                yield from other_settings.newest_release(self._source, oracle, verdict)

        for line in lines():
            self._save(settings=[*self._report.settings, line])

    def _list_unfixed(self, file: Path, bug: Bug, inputs: Path | None) -> None:
        """Each with its repro, as `reduce --all` finds them."""
        task, tool, out = self._task, self._source.oracle.tool, self._task.output.out
        if task.runs.seconds_left <= 0 or task.settings.file_only:
            return
        inputs = inputs if tools.of(tool).runs_on_data(tool, bug.mismatch) else None
        output = _unfixed_output(task, file, inputs)
        settings = replace(task.settings, all=True, lists_each=True, resume=False, file_only=True)
        with contextlib.suppress(NotReproduced, InputError):
            found = reducing.reduce(
                file, bug, replace(tool, dims={}) if inputs else tool, inputs, output, settings, Progress()
            )[0]
            repros = [Unfixed(labelled(each.failure), str(out.with_name(each.repro))) for each in found.bugs]
            self._save(unfixed=repros or [Unfixed(found.summary, found.output)])

    def _save(self, **fields: Any) -> FixReport:
        seconds = round(time.monotonic() - self._task.settings.started, 2)
        self._report = replace(self._report, runs=self._source.oracle.runs.count, seconds=seconds, **fields)
        self._task.output.save_report(fix_reports.as_dict(self._report))
        return self._report


def _hint(state: FixState) -> str:
    failure = state.outcome.failure
    if not (failure and kinds.of(failure).compares and 0 < failure.gap < HUGE):
        return ""
    changed = "With the changes above, the model" if state.changes else "The model"
    hint = f"{changed} runs, and its results are off by up to {failure.gap:.3g}."
    if rounding.is_quantised(state.model):
        hint += " It is quantised, so a few rounding steps may be all that this is."
    return f"{hint} If that is near enough for you, give a larger --atol."
