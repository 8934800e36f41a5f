"""One `fix` command, from the user's file to its report."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles import placeholders
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.spec import Bug, Tool
from oracles.tools import lookup as tools
from reducer import files
from reducer.errors import CannotTell, InputError, NotReproduced, ToolPasses
from reducer.fix import report as fix_reports
from reducer.fix import settings as other_settings
from reducer.fix import suspects
from reducer.fix.bench import Bench
from reducer.fix.judge import Judge
from reducer.fix.loop import Fixer, State
from reducer.fix.precision import ExclusionSearch
from reducer.fix.report import FixReport, Unfixed
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.reduce import attempts
from reducer.reduce import session as reducing
from reducer.reduce.task import Task
from reducer.reports import report as reports
from reducer.reports.summary import labelled
from reducer.runs.service import Question
from reducer.search import reproduce
from reducer.search.output import Output
from reducer.terminal.progress import Progress
from strategies.onnx import storage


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
    with files.locked(task.output.out):
        for each in attempts.tools(task.file, bug, tool, task.progress):
            with (
                contextlib.suppress(ToolPasses),
                subject.opened(task.file, bug, each, task.runs, task.inputs) as source,
            ):
                task.output.require_apart(
                    [source.weights.home / n for n in source.weights.names] if source.weights else []
                )
                return _Session(task, source, wishes).run()
    raise ToolPasses(f"There is nothing to fix: {task.file} works as it is. --inputs gives your own data.")


class _Session:
    def __init__(self, task: Task, source: Source, wishes: Wishes) -> None:
        self._task, self._source, self._wishes, oracle = task, source, wishes, source.oracle
        self._report = FixReport(input=str(task.file), fingerprint=task.fingerprint, bug=oracle.bug, tool=oracle.tool)

    def run(self) -> FixReport:
        if formats.of(self._task.file).can_be_rewritten:
            self._fix_model()
        else:
            outcome, inputs = reproduce.first_outcome(source := self._source, source.oracle.first_shortcuts)
            self._require_failure(outcome)
            asked = Question("fix", source.oracle, source.on_disk(inputs))
            self._add_settings(
                source.oracle, lambda oracle: source.runs.ask(replace(asked, oracle=oracle)), outcome, inputs
            )
            if not self._report.settings:
                self._list_unfixed(source.file, source.oracle.bug, outcome, self._task.inputs)
        return self._save(finished=bool(self._report.output) or self._task.runs.seconds_left > 0)

    def _fix_model(self) -> None:
        task, source = self._task, self._source
        with contextlib.closing(Bench(source)) as bench:
            judge = Judge(bench, bench.original)
            if placeholders.holds(placeholders.EXCLUDE, source.oracle.tool.transform) and bench.gives_results:
                return self._exclude(bench, judge)
            self._require_failure(first := judge.verdict(bench.original))
            first_inputs, fixer = judge.inputs, Fixer(bench, judge, task.settings)

            def on_change(state: State) -> None:
                change = state.changes[-1]
                where = "".join(change.where[:1]) or "The whole model"
                task.progress.note(f"{where}: {change.summary}, for {change.bug[:160]}")
                self._save(changes=list(state.changes))

            earlier = self._earlier_changes()
            state = fixer.run(fixer.replayed(earlier) if earlier else State(bench.original, (), first), on_change)
            self._save(changes=list(state.changes))
            if state.outcome.passes:
                with files.replacing(task.output.out) as partial:
                    storage.write(state.model, partial, external=bool(source.weights))
                seconds = judge.reference_seconds(state.model)
                self._save(output=str(task.output.out), checked=judge.evidence, reference_seconds=seconds)
            self._add_settings(bench.oracle, lambda oracle: judge.verdict(bench.original, oracle), first, first_inputs)
            if not state.outcome.passes:
                bug = suspects.bug_for(bench, state.outcome.failure) if state.outcome.failure else source.oracle.bug
                with bench.on_disk(state.model) as file:
                    self._list_unfixed(file.file, bug, state.outcome, judge.inputs if bench.gives_results else None)

    def _exclude(self, bench: Bench, judge: Judge) -> None:
        search = ExclusionSearch(bench, judge, self._wishes.cosine, self._task.progress.note)
        if (best := search.run()).holds and not best.exclude:
            raise ToolPasses
        self._save(exclude=best.exclude, figure=best.figure)
        if not (best.holds and best.file):
            return
        # Seeded data may lie far from what a quantiser was calibrated on, so beside the user's own it only warns.
        holds, figure = search.on_fresh_inputs(best)
        own = "your inputs" if self._task.inputs else "seeded inputs"
        checked = f"the results hold on {own}. On fresh seeded ones they {'do too' if holds else 'do NOT'}: {figure}"
        if holds or self._task.inputs:
            model = storage.load(best.file, best.file.with_name("weights.kept"))
            with files.replacing(self._task.output.out) as partial:
                storage.write(model, partial, external=bool(model.external_files))
        self._save(output=str(self._task.output.out) if holds or self._task.inputs else None, checked=checked)

    def _require_failure(self, outcome: Outcome) -> None:
        if outcome.passes:
            raise ToolPasses
        if not outcome.failure:
            raise CannotTell(reproduce.explain(outcome, self._source.oracle))
        self._task.progress.note(f"The first failure: {labelled(outcome.failure)[:300]}")

    def _earlier_changes(self) -> list[fix_reports.Change]:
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

    def _list_unfixed(self, file: Path, bug: Bug, outcome: Outcome, inputs: Path | None) -> None:
        """Each with its repro, as `reduce --all` finds them."""
        task, tool, out = self._task, self._source.oracle.tool, self._task.output.out
        self._save(unfixed=[Unfixed(labelled(outcome.failure) if outcome.failure else outcome.reason)])
        if task.runs.seconds_left <= 0 or task.settings.file_only:
            return
        inputs = inputs if tools.of(tool).runs_on_data(tool, bug.mismatch) else None
        output = Output(file, out.with_suffix(f".unfixed{out.suffix}"), None, inputs)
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
        reports.store(self._task.output.report, fix_reports.as_dict(self._report))
        return self._report
