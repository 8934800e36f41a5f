"""Takes one bug that has shown to its repro and report: search, cause check, locate, record."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from oracles.errors import InputError
from reducer.formats.causes import Ids
from reducer.locate import steps
from reducer.locate.budget import Budget
from reducer.reduce.journal import Best, Journal
from reducer.reduce.output import Output
from reducer.reduce.record import Record
from reducer.reduce.reproduce import Reproduced
from reducer.reduce.search import search
from reducer.reduce.task import Task
from reducer.report import Remainder, Report


@dataclass(frozen=True)
class Reduced:
    """A repro that has been written."""

    report: Report
    text: str | None  # where it is short
    output: Output
    ops: Ids = frozenset()  # of the original, that it came from
    follows: bool = False  # the tool prints another error before the bug's


def reduce(
    start: Reproduced, task: Task, remainder: Remainder | None = None, is_kept: Callable[[Best], bool] = lambda _: True
) -> Reduced:
    """`remainder` tells what was cut from the user's file to give the start. Only what is kept is located."""
    settings, output = task.settings, task.output
    journal = Journal(output, task.progress, start.trials.oracle.runs, settings.started)
    if (earlier := start.earlier) and earlier.resume:
        started, missed = settings.started - earlier.seconds, set(earlier.resume.missed)
        journal = replace(journal, started=started, history=earlier.history, missed=missed)
        journal.baseline = earlier.resume.baseline
    record, located = Record(task.file, task.inputs, start, journal, remainder), dict[str, Any]()
    journal.on_change = record.checkpoint
    try:
        best = search(start, journal, steps.leaving_time(settings, start.trials.oracle))
        if is_kept(best):
            record.try_run_line()
            for fields in steps.run(Budget(start, best, journal, settings, task.file), task.inputs, bool(remainder)):
                located |= fields
    except (KeyboardInterrupt, InputError, OSError):
        if journal.best:
            with contextlib.suppress(InputError, OSError):  # a full disk, say
                record.finish(located)
            task.progress.note(f"Stopped. The best so far is in {output.out}, and --resume goes on from it.")
        raise
    return Reduced(*record.finish(located), output, best.ops, best.outcome.follows)
