"""Takes one confirmed bug to its repro and its report.

First the search makes the repro. Then two things run side by side. The *cause check* removes the repro's ops from the
original, to see that its failure goes away. *Locating* looks for the pass or optimiser at fault, the *culprit*.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from oracles import deadline
from oracles.errors import InputError
from reducer.diagnose.locate import steps
from reducer.diagnose.locate.finished import FinishedReduction, WrongCulprit
from reducer.diagnose.reducing.record import ReportWriter
from reducer.diagnose.reducing.task import ReductionTask
from reducer.errors import NotReproduced
from reducer.formats.causes import Ids
from reducer.runs.scheduler import Cancelled, Later
from reducer.search import attribution, audit, reduction
from reducer.search.cause import CauseCheck
from reducer.search.journal import Best, Journal
from reducer.search.output import Output
from reducer.search.reduction import Verified
from reducer.search.reproduced import Reproduced
from reducer.search.state import Reduction
from reducer.search.trials import Trials
from reducer.stored.report import Remainder, Report

_SECONDS_FOR_REPORT = 2.0


@dataclass(frozen=True)
class Reduced:
    """A repro that has been written."""

    report: Report
    text: str | None  # the repro's text, if it is short
    output: Output
    ops: Ids = frozenset()  # the ops of the original that it came from
    follows_other_error: bool = False  # the tool prints another error before this one


def reduce(
    start: Reproduced,
    task: ReductionTask,
    remainder: Remainder | None = None,
    is_kept: Callable[[Best], bool] = lambda _: True,
) -> Reduced:
    """`remainder` says which ops were removed from the user's file to reach this bug.

    `is_kept` tells whether the caller will keep a repro. No time is spent on locating the culprit of any other.
    """
    output = task.output
    journal = _journal_for(start, task)
    record = ReportWriter(task, start, journal, remainder)
    findings = steps.Findings()
    journal.on_change = record.checkpoint
    journal.on_last_check = record.try_script_ahead
    try:
        with start.source.runs.scope():
            best = _ReductionPhases(start, task, journal, record, findings, is_kept).run()
    except deadline.OutOfTime:
        if not journal.best:
            raise
        best = journal.best
        if not best.verified:
            _finish(record, findings)
            task.progress.note(f"The best so far is in {output.out}, but there was no time to verify it.")
            raise
        task.progress.note(
            "--max-time ran out after the repro was verified. Some commands in the summary were not tried."
        )
    except (KeyboardInterrupt, Cancelled, InputError, OSError):
        if journal.best:
            # Whatever stopped the run, such as a full disk, may keep us from writing the report too.
            with contextlib.suppress(InputError, OSError, Cancelled):
                _finish(record, findings)
            task.progress.note(f"Stopped. The best so far is in {output.out}, and --resume goes on from it.")
        raise
    report, text = _finish(record, findings)
    return Reduced(report, text, output, best.ops, follows_other_error=best.outcome.follows)


def _journal_for(start: Reproduced, task: ReductionTask) -> Journal:
    """The journal of a resumed reduction goes on with the earlier run's clock, history and failed candidates."""
    journal = Journal(task.output, task.progress, start.trials.oracle.runs, task.settings.started)
    earlier = start.earlier
    if earlier and earlier.resume:
        started = task.settings.started - earlier.effort.seconds
        journal = replace(journal, started=started, history=earlier.effort.history, missed=set(earlier.resume.missed))
        journal.baseline = earlier.resume.baseline
    return journal


def _finish(record: ReportWriter, findings: steps.Findings) -> tuple[Report, str | None]:
    """The report is written even past --max-time. Reading the original for it gets a few more seconds."""
    with deadline.extended(_SECONDS_FOR_REPORT):
        return record.finish(findings.fields)


@dataclass(frozen=True)
class _ReductionPhases:
    """The search, the cause check and the locating, in their order."""

    start: Reproduced
    task: ReductionTask
    journal: Journal
    record: ReportWriter
    findings: steps.Findings
    is_kept: Callable[[Best], bool]

    def run(self) -> Best:
        # The search gets only a part of --max-time, so that locating has the rest.
        settings = steps.leaving_time(self.task.settings, self.start.trials.oracle)
        repro = reduction.run(Reduction.of(self.start, self.journal, settings))
        audit.discard_if_empty(self.start, repro.best, self.task.output)
        # A file that we derived, such as the IR before a pass, has no original whose culprit it must share.
        is_users_file = self.start.source.user_file is self.start.source
        try:
            return self._check_and_locate(repro, may_reduce_again=is_users_file)
        except WrongCulprit as wrong:
            self.journal.progress.note(str(wrong))
            repro = self._reduce_again(repro, wrong)
        self.findings.remove_files(self.task.output.owned)
        return self._check_and_locate(repro, may_reduce_again=False)

    def _reduce_again(self, first: Verified, wrong: WrongCulprit) -> Verified:
        """The first repro has another culprit than the original. This time candidates must keep the original's."""
        # The objection is a further test, which refuses a candidate that goes wrong in another pass.
        oracle = replace(self.start.trials.oracle, objection=wrong.objection)
        trials = Trials(oracle, self.start.source.runs, self.task.settings.timeout)
        start = replace(self.start, trials=trials, late_control=None)
        try:
            return reduction.run(Reduction.of(start, self.journal, self.task.settings))
        except NotReproduced:
            self.journal.keep(first.best)
            return first

    def _check_and_locate(self, repro: Verified, *, may_reduce_again: bool) -> Best:
        """The cause check seldom changes the repro, so with a second core, locating does not wait for it."""
        runs = self.start.source.runs
        with runs.scope():
            cause = runs.start(partial(attribution.check_cause, repro))
            # `holds` is None where the check could not be made. Only False leads to another repro.
            locates_now = runs.jobs > 1 or cause.result().holds is not False
            if locates_now:
                self._locate(repro.best, cause, may_reduce_again=may_reduce_again)
            self.journal.show("cause", repro.best.candidate)
            checked = attribution.conclude(repro, cause.result())
            if not locates_now or checked.candidate.key != repro.best.candidate.key:
                self.findings.remove_files(self.task.output.owned)
                final_cause = runs.start(lambda: checked.cause or cause.result())
                self._locate(checked, final_cause, may_reduce_again=may_reduce_again)
        return checked

    def _locate(self, best: Best, cause: Later[CauseCheck], *, may_reduce_again: bool) -> None:
        start = self.start
        task = self.task
        runs = start.source.runs
        if not self.is_kept(best):
            return
        line = runs.start(partial(self.record.try_run_line, best))
        self.record.describe_ahead(best)
        if not task.settings.file_only:
            # This is computed only if a locator asks for it.
            original = Later(runs, partial(steps.original_of, start))
            oracle = start.trials.oracle
            finished = FinishedReduction(
                start, best, self.journal, task.settings, oracle, cause, original, task.file, may_reduce_again
            )
            steps.run(finished, self.findings)
        line.result()
