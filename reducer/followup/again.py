"""Reduces a file that the tool made from OUT, with the bug pinned to the one that OUT shows."""

import contextlib
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from reducer import subject
from reducer.errors import InputError, NotReproduced
from reducer.followup import sameness
from reducer.followup.budget import Budget
from reducer.followup.minimal import Repro
from reducer.output import Output
from reducer.progress import Progress, Step
from reducer.reduction import Reduction

# These cost most of the runs and gain little, since OUT's sizes and values are small already.
_SKIPPED = ("shapes", "ranks", "numbers", "reuse", "properties", "operands")


class _Relay(Progress):
    """Shows that work goes on, with OUT's size: the other file's would look like a step back."""

    def __init__(self, budget: Budget, label: str) -> None:
        self._budget, self._label = budget, label

    def step(self, step: Step, is_gain: bool) -> None:
        self._budget.show(self._label, step.runs)


def reduce(start: Repro, budget: Budget, label: str) -> Repro | None:
    """Reduces `start.file` in place. None if it does not show the bug."""
    budget.require_time()
    # --control is written for the user's kind of file. Where it can't guard, nothing more is cut.
    bug, is_guarded = replace(start.bug, control=None, any_match=False), start.bug.control is None
    tries = budget.reduction.trials.flakiness.tries
    settings = replace(budget.settings, skip=(*budget.settings.skip, *_SKIPPED), resume=False, tries=tries)
    with tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as folder:
        work = Path(folder)
        with contextlib.closing(subject.open_source(start.file, bug, start.tool, work)) as source:
            output = Output(start.file, work / "again.mlir", None, None)
            reduction = Reduction(source, output, settings, _Relay(budget, label), work)
            if start.failure.kind != "crash":
                source.oracle.pin = replace(start.failure, stage="")
            try:
                failure = reduction.reproduce()
                if not sameness.is_same(start.failure, failure):
                    return None
                if is_guarded:
                    with contextlib.suppress(NotReproduced):
                        reduction.run()
            except (InputError, NotReproduced):
                return None
            finally:
                budget.count(source.oracle.runs)
            if reduction.verified and reduction.outcome and reduction.outcome.failure:
                shutil.copyfile(output.out, start.file)
                failure = reduction.outcome.failure
    return replace(start, bug=bug, failure=failure)
