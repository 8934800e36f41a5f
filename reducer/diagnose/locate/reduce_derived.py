"""Reduces a *derived* file: one that the tool made from the repro, such as the imported MLIR.

The derived file has to keep showing the repro's bug, though another program may now be the one that shows it.
"""

import contextlib
import shutil
from dataclasses import replace

from oracles.kinds import table as kinds
from reducer.diagnose.locate.finished import FailingFile, FinishedReduction
from reducer.diagnose.reproduce import reproduce
from reducer.errors import InputError, NotReproduced
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.search.journal import Journal
from reducer.search.output import Output
from reducer.search.reduction import run as run_reduction
from reducer.search.settings import Settings
from reducer.search.state import Reduction
from reducer.terminal.progress import Progress, Snapshot


class _DerivedProgress(Progress):
    """Shows that work goes on, with the size of the repro. That of the derived file would look like a step back."""

    def __init__(self, reduction: FinishedReduction, label: str) -> None:
        self._reduction = reduction
        self._label = label

    def step(self, step: Snapshot, is_gain: bool) -> None:
        self._reduction.show(self._label)


def reduce(start: FailingFile, reduction: FinishedReduction, label: str) -> FailingFile | None:
    """Reduces `start.file` in place. None if it does not show the bug. `label` names the step on the progress line."""
    reduction.require_time()
    bug = replace(start.bug, control=None, any_match=False)
    # --control is written for the user's kind of file, so it can't guard this one. With it, we only check the file.
    may_shrink = start.bug.control is None
    format = formats.of(start.file).name
    settings = _settings_for(format, reduction)
    # The addresses in a stack trace mean nothing in another program, so such a failure is compared by names below.
    wanted = None if start.failure.has_addresses else replace(start.failure, stage="")
    oracle = reduction.oracle.under(start.tool, bug, format).pinned(wanted)
    with subject.opened_under(oracle, reduction.runs, start.file) as source:
        try:
            seen = reproduce(source, settings, is_derived=True)
        except (InputError, NotReproduced):
            return None
        failure = seen.failure
        if failure.frames and not kinds.is_same_elsewhere(start.failure, failure):
            # The stacks can only be compared by the names of their functions, which a further run gives.
            failure = seen.run_again().failure or failure
        if not kinds.is_same_elsewhere(start.failure, failure):
            return None
        output = Output(start.file, source.opening.work / f"derived{start.file.suffix}", None, None)
        if may_shrink:
            with contextlib.suppress(InputError, NotReproduced):
                journal = Journal(output, _DerivedProgress(reduction, label), oracle.runs, 0)
                failure = run_reduction(Reduction.of(seen, journal, settings, is_derived=True)).best.failure
                shutil.copyfile(output.out, start.file)
    return replace(start, bug=bug, failure=failure)


def _settings_for(format: str, reduction: FinishedReduction) -> Settings:
    """The repro's sizes and values are small already, so the strategies that shrink them are skipped."""
    fine_tuning = [strategy.name for strategy in formats.strategies(format) if strategy.fine_tuning]
    return replace(
        reduction.settings,
        skip=(*reduction.settings.skip, *fine_tuning),
        resume=False,
        tries=reduction.start.trials.flakiness.tries,
    )
