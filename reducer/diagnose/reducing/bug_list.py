"""The list of one model's bugs that `--all` builds, and the names of their files.

Bugs are numbered from 1. The first has the user's output path, OUT, and the list is stored in its report. The others
lie beside it, as `model.reduced.bug2.onnx` and so on. The *remainder* is the model without the ops of those bugs.
"""

import itertools
import os
import re
import time
from dataclasses import replace

from oracles.kinds import table as kinds
from oracles.oracle import RunCounter
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.diagnose.reducing import resume
from reducer.diagnose.reducing.one_bug import Reduced
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.walk import Ending, WalkEnd
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.search.output import Output
from reducer.stored import report as reports
from reducer.stored.report import ListedBug, Remainder, Report

# Each of these follows a sentence about the rest of the model.
_ENDINGS = {
    Ending.PASSES: "It passes.",
    Ending.HAS_ENOUGH: "We did not test it. Use --all to look for its other bugs.",
    Ending.OUT_OF_TIME: "--max-time ran out before all of it was tested. Use --resume to go on.",
    Ending.STUCK: "We could not go on: {reason}.",
}


class BugList:
    """Each change is written at once, so that `--resume` loses no bug."""

    def __init__(self, task: ReductionTask, bug: Bug, earlier: Report | None = None) -> None:
        """`earlier` is OUT's report from the run that is being resumed."""
        self.bugs: list[ListedBug] = []
        self.first: Reduced | None = None
        self.counters: list[RunCounter] = []  # of the runs of this command
        self.is_cut_short = False  # --max-time has stopped a reduction
        self.remainder = Remainder(input=task.fingerprint, bug=bug)
        self._task = task
        self._folder = task.output.report.parent
        self._earlier_runs = 0
        self._earlier_seconds = 0.0
        if earlier and earlier.remainder:
            self.remainder = earlier.remainder
        if earlier and earlier.bugs and not earlier.resume:
            self._restore(earlier)

    @classmethod
    def starting_with(cls, first: Reduced, source: Source, task: ReductionTask) -> "BugList":
        """A new list, which replaces that of any earlier run. `first` was reduced from `source`."""
        _remove_earlier_repros(task)
        bug_list = cls(task, source.oracle.bug)
        bug_list.counters.append(source.oracle.runs)
        bug_list.add(first)
        return bug_list

    def _restore(self, earlier: Report) -> None:
        self.first = Reduced(earlier, None, self._task.output)
        # The ops of a bug whose files have been deleted are put back, so that the bug is found again.
        lost = [each for each in earlier.bugs[1:] if not self._has_its_files(each)]
        kept = [each for each in earlier.bugs if each not in lost]
        if lost:
            cut = self.cut_ops.difference(*(each.ops for each in lost))
            self.remainder = replace(self.remainder, cut=sorted(cut), finished=False)
        self.bugs = [each for each in kept if each.finished]
        # The runs of a stopped reduction are counted again when it is resumed.
        stopped = [reports.read(self._folder / each.report) for each in kept if not each.finished]
        self._earlier_runs = earlier.effort.runs - sum(each.effort.runs for each in stopped)
        self._earlier_seconds = earlier.effort.seconds

    def _has_its_files(self, bug: ListedBug) -> bool:
        return (self._folder / bug.repro).is_file() and (self._folder / bug.report).is_file()

    @property
    def cut_ops(self) -> Ids:
        return frozenset(self.remainder.cut)

    def bug(self, number: int) -> ListedBug:
        return self.bugs[number - 1]

    def not_yet_cut(self) -> list[int]:
        """The numbers of the reduced bugs whose ops are still in the remainder."""
        return [number for number, bug in enumerate(self.bugs, 1) if bug.finished and not bug.places]

    def number_of(self, failure: Failure) -> int | None:
        """The listed bug that has this failure. None for a failure that says nothing of its cause."""
        if kinds.of(failure).is_vague(failure):
            return None
        for number, bug in enumerate(self.bugs, 1):
            if kinds.is_same_elsewhere(bug.failure, failure):
                return number
        return None

    def next_output(self) -> Output:
        return self.next_outputs(1)[0]

    def next_outputs(self, count: int) -> list[Output]:
        """Where the repros of the next bugs go."""
        taken = {(self._folder / bug.repro).resolve() for bug in self.bugs}
        numbered = (_numbered_output(self._task, number) for number in itertools.count(2))
        usable = itertools.chain([self._task.output], filter(self._is_usable, numbered))
        free = (each for each in usable if each.out.resolve() not in taken)
        return list(itertools.islice(free, count))

    def _is_usable(self, output: Output) -> bool:
        """A number is skipped if a file of the user's has one of its names, or if a finished repro lies there."""
        is_resumed = self._task.settings.resume
        if not output.is_free(is_resumed=is_resumed):
            return False
        if not output.out.exists():
            return True
        return is_resumed and resume.unfinished(output) is not None

    def add(self, reduced: Reduced) -> None:
        report = reduced.report
        assert report.failure
        if self.first is None:
            self.first = reduced
        if not report.finished:
            self.is_cut_short = True
        bug = ListedBug(
            repro=os.path.relpath(reduced.output.out, self._folder),
            summary=report.summary,
            report=os.path.relpath(reduced.output.report, self._folder),
            failure=report.failure,
            finished=report.finished,
            ops=sorted(reduced.ops),
            origins=report.evidence.origins,
        )
        self.bugs.append(bug)
        self._save()

    def record_cut(self, number: int, ops: Ids, places: int, all_cut_ops: Ids) -> None:
        """Notes that `ops` were removed for a listed bug, from so many places of the model."""
        bug = self.bug(number)
        self.bugs[number - 1] = replace(bug, ops=sorted({*bug.ops, *ops}), places=bug.places + places)
        self.remainder = replace(self.remainder, cut=sorted(all_cut_ops))
        self._save()

    def record_cure(self, name: str, summary: str) -> None:
        """Notes that a change to the whole model ends the first bug, so that no op has to be removed for it."""
        self.bugs[0] = replace(self.bugs[0], places=1)
        self.remainder = replace(self.remainder, cure=name, cure_summary=summary)
        self._save()

    def record_step_over(self, failure: Failure, all_cut_ops: Ids, *, may_come_from_cut: bool) -> None:
        """Notes that ops were removed for a failure that is not listed as a bug."""
        remainder = replace(self.remainder, cut=sorted(all_cut_ops))
        if may_come_from_cut:
            remainder = replace(remainder, untested=remainder.untested + 1)
        elif failure.summary not in remainder.stepped_over:
            remainder = replace(remainder, stepped_over=[*remainder.stepped_over, failure.summary])
        self.remainder = remainder
        self._save()

    def record_end(self, end: WalkEnd) -> None:
        is_finished = end.ending is not Ending.OUT_OF_TIME
        if is_finished:
            # A bug whose ops were never removed still occurs once.
            self.bugs = [replace(bug, places=bug.places or 1) for bug in self.bugs]
        self.remainder = replace(
            self.remainder,
            text=_ENDINGS[end.ending].format(reason=end.reason),
            passes=end.ending is Ending.PASSES,
            finished=is_finished,
        )
        self._save()

    def _save(self) -> None:
        if not self.first:
            return
        settings = self._task.settings
        seconds = self._earlier_seconds + time.monotonic() - settings.started
        report = self.first.report.updated(
            bugs=list(self.bugs) if settings.all else [],
            remainder=self.remainder,
            runs=self._earlier_runs + sum(counter.count for counter in self.counters),
            seconds=max(self.first.report.effort.seconds, round(seconds, 2)),
        )
        self.first = replace(self.first, report=report)
        self._task.output.save_report(reports.as_dict(report))


def _remove_earlier_repros(task: ReductionTask) -> None:
    """Removes the numbered repros of an earlier run. One that has been edited since stays, and its name is not used."""
    out = task.output.out
    numbered = re.compile(rf"{re.escape(out.stem)}\.bug([1-9]\d*){re.escape(out.suffix)}")
    for file in sorted(out.parent.iterdir()):
        match = numbered.fullmatch(file.name)
        if not match:
            continue
        output = _numbered_output(task, int(match[1]))
        if output.is_free(is_resumed=False):
            output.remove()
        else:
            task.progress.note(f"{file} or a file beside it has been edited, or is not ours, so they stay as they are.")


def _numbered_output(task: ReductionTask, number: int) -> Output:
    out = task.output.out
    output = Output(task.file, out.with_suffix(f".bug{number}{out.suffix}"), None, task.inputs, is_side_file=True)
    output.owned = replace(output.owned, read=task.output.owned.read, note=task.progress.note)
    return output
