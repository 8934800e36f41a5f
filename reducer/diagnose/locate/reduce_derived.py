"""Reduces a file that the tool made from OUT, with the bug pinned to the one that OUT shows."""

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
from reducer.search.state import Reduction
from reducer.terminal.progress import Progress, Snapshot


class _Relay(Progress):
    """Shows that work goes on, with OUT's size: the other file's would look like a step back."""

    def __init__(self, reduction: FinishedReduction, label: str) -> None:
        self._reduction, self._label = reduction, label

    def step(self, step: Snapshot, is_gain: bool) -> None:
        self._reduction.show(self._label)


def reduce(start: FailingFile, reduction: FinishedReduction, label: str) -> FailingFile | None:
    """Reduces `start.file` in place. None if it does not show the bug."""
    reduction.require_time()
    # --control is written for the user's kind of file. Where it can't guard, nothing more is cut.
    bug, is_guarded = replace(start.bug, control=None, any_match=False), start.bug.control is None
    format = formats.of(start.file).name
    # OUT's sizes and values are small already.
    skip = (*reduction.settings.skip, *(each.name for each in formats.strategies(format) if each.fine_tuning))
    settings = replace(reduction.settings, skip=skip, resume=False, tries=reduction.start.trials.flakiness.tries)
    # A stack's addresses do not carry over to another program.
    pin = None if start.failure.has_addresses else replace(start.failure, stage="")
    oracle = reduction.oracle.under(start.tool, bug, format).pinned(pin)
    with subject.opened_under(oracle, reduction.runs, start.file) as source:
        try:
            seen = reproduce(source, settings, is_derived=True)
        except (InputError, NotReproduced):
            return None
        failure = seen.failure
        if failure.frames and not kinds.is_same_elsewhere(start.failure, failure):  # only names can tell, then
            failure = seen.run_again().failure or failure
        if not kinds.is_same_elsewhere(start.failure, failure):
            return None
        output = Output(start.file, source.opening.work / f"derived{start.file.suffix}", None, None)
        if is_guarded:
            with contextlib.suppress(InputError, NotReproduced):
                journal = Journal(output, _Relay(reduction, label), oracle.runs, 0)
                failure = run_reduction(Reduction.of(seen, journal, settings, is_derived=True)).best.failure
                shutil.copyfile(output.out, start.file)
    return replace(start, bug=bug, failure=failure)
