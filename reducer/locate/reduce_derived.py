"""Reduces a file that the tool made from OUT, with the bug pinned to the one that OUT shows."""

import contextlib
import shutil
from dataclasses import replace

from oracles.kinds import table as kinds
from reducer import files, subject
from reducer.errors import InputError, NotReproduced
from reducer.formats import table as formats
from reducer.locate.budget import Budget, Repro
from reducer.progress import Progress, Step
from reducer.reduce.journal import Journal
from reducer.reduce.output import Output
from reducer.reduce.reproduce import reproduce
from reducer.reduce.search import search


class _Relay(Progress):
    """Shows that work goes on, with OUT's size: the other file's would look like a step back."""

    def __init__(self, budget: Budget, label: str) -> None:
        self._budget, self._label = budget, label

    def step(self, step: Step, is_gain: bool) -> None:
        self._budget.show(self._label)


def reduce(start: Repro, budget: Budget, label: str) -> Repro | None:
    """Reduces `start.file` in place. None if it does not show the bug."""
    budget.require_time()
    # --control is written for the user's kind of file. Where it can't guard, nothing more is cut.
    bug, is_guarded = replace(start.bug, control=None, any_match=False), start.bug.control is None
    format = formats.of(start.file).name
    # OUT's sizes and values are small already.
    skip = (*budget.settings.skip, *(each.name for each in formats.strategies(format) if each.fine_tuning))
    settings = replace(budget.settings, skip=skip, resume=False, tries=budget.start.trials.flakiness.tries)
    # A stack's addresses do not carry over to another program.
    pin = None if start.failure.has_addresses else replace(start.failure, stage="")
    oracle = budget.oracle.under(start.tool, bug, format).pinned(pin)
    with files.work_folder() as work, contextlib.closing(subject.open_source(start.file, oracle, work)) as source:
        try:
            seen = reproduce(source, settings)
        except (InputError, NotReproduced):
            return None
        if not kinds.is_same_elsewhere(start.failure, failure := seen.failure):
            return None
        output = Output(start.file, work / "derived.mlir", None, None)
        if is_guarded:
            with contextlib.suppress(InputError, NotReproduced):
                journal = Journal(output, _Relay(budget, label), oracle.runs, 0)
                failure = search(seen, journal, settings, is_derived=True).failure
                shutil.copyfile(output.out, start.file)
    return replace(start, bug=bug, failure=failure)
