"""The report of a `fix` that is under way. It is saved at every change, so little is lost when time runs out."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oracles.oracle import Oracle
from oracles.standalone.failure import Failure
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import InputError
from reducer.fix import report as fix_reports
from reducer.fix.loop import Fixer, FixState
from reducer.fix.report import AppliedRewrite, FixReport, Rejected, Unfixed
from reducer.reports.summary import labelled


class FixRecord:
    """It starts with the changes of an earlier run, if the user has asked to resume one."""

    def __init__(self, task: ReductionTask, oracle: Oracle) -> None:
        self.task = task
        self.was_cut_short = False  # A search has stopped early, to keep time for its last check.
        self._runs = oracle.runs
        report = FixReport(input=str(task.file), fingerprint=task.fingerprint, bug=oracle.bug, tool=oracle.tool)
        # The earlier changes are read before the first save, which would replace them.
        self.report = replace(report, changes=_earlier_changes(task, report))

    def note(self, text: str) -> None:
        self.task.progress.note(text)

    def save(self, **fields: Any) -> FixReport:
        """Sets these fields of the report, and writes it."""
        seconds = round(time.monotonic() - self.task.settings.started, 2)
        self.report = replace(self.report, runs=self._runs.count, seconds=seconds, **fields)
        self.task.output.save_report(fix_reports.as_dict(self.report))
        return self.report

    def save_state(self, state: FixState) -> None:
        failure = state.outcome.failure
        self.save(changes=list(state.changes), unfixed=[Unfixed(labelled(failure))] if failure else [])

    def reject(self, rejected: Rejected) -> None:
        if rejected not in self.report.rejected:
            self.save(rejected=[*self.report.rejected, rejected])


class RecordedSearch:
    """A search for rewrites that tells the user of each failure and change as it is met, and records them."""

    def __init__(self, record: FixRecord, workspace: ModelWorkspace, judge: ModelJudge) -> None:
        self._record = record
        self.fixer = Fixer(workspace, judge, record.task.settings, record.reject, self._on_failure)

    def run(self, state: FixState, earlier: Sequence[AppliedRewrite] = ()) -> FixState:
        """Goes on from the `earlier` changes, if there are any, and otherwise from `state`."""
        if earlier:
            resumed = self.fixer.replayed(earlier)
            # The changes may be those of a release whose checks were weaker. The search then starts afresh.
            if resumed.outcome.passes or resumed.outcome.failure:
                state = resumed
        self._record.save_state(state)
        state = self.fixer.run(state, self._on_change)
        self._record.save_state(state)
        return state

    def _on_failure(self, failure: Failure) -> None:
        self._record.note(f"The next failure: {labelled(failure)[:300]}")

    def _on_change(self, state: FixState) -> None:
        change = state.changes[-1]
        where = change.where[0] if change.where else "The whole model"
        self._record.note(f"{where}: {change.summary}. It is meant to avoid: {change.bug[:160]}")
        self._record.save_state(state)


def _earlier_changes(task: ReductionTask, now: FixReport) -> list[AppliedRewrite]:
    if not (task.settings.resume and task.output.report.is_file()):
        return []
    earlier = fix_reports.read(task.output.report)
    if (earlier.fingerprint, earlier.bug, earlier.tool) != (now.fingerprint, now.bug, now.tool):
        raise InputError("FILE, BUG or TOOL has changed since the run that was stopped. Drop --resume.")
    return earlier.changes
