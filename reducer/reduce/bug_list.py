"""The bugs of one model that are found so far. The list is kept in the report of the first, which is OUT's."""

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
from reducer.diagnose.reducing.task import Task
from reducer.formats.causes import Ids
from reducer.search.output import Output
from reducer.stored import report as reports
from reducer.stored.report import ListedBug, Remainder, Report


class BugList:
    """Each change is written at once, so that `--resume` loses no bug."""

    def __init__(self, task: Task, bug: Bug, earlier: Report | None = None) -> None:
        self._task, self._folder = task, task.output.report.parent
        self.bugs: list[ListedBug] = []
        self.first: Reduced | None = None
        self.counters: list[RunCounter] = []  # of the runs of this command
        self._runs_before, self._seconds_before = 0, 0.0
        self.remainder = (earlier and earlier.remainder) or Remainder(input=task.fingerprint, bug=bug)
        self.is_cut_short = False  # a reduction was, by --max-time
        if earlier and earlier.bugs and not earlier.resume:
            self.bugs, self.first = list(earlier.bugs), Reduced(earlier, None, task.output)
            self._runs_before, self._seconds_before = earlier.effort.runs, earlier.effort.seconds
            if lost := [each for each in self.bugs[1:] if not self._is_whole(each)]:  # they are found anew
                self.bugs = [each for each in self.bugs if each not in lost]
                cut = set(self.remainder.cut).difference(*(each.ops for each in lost))
                self.remainder = replace(self.remainder, cut=sorted(cut), finished=False)
            stopped = (reports.read(self._folder / each.report) for each in self.bugs if not each.finished)
            self._runs_before -= sum(each.effort.runs for each in stopped)  # they count again as each is resumed
            self.bugs = [each for each in self.bugs if each.finished]

    def _is_whole(self, bug: ListedBug) -> bool:
        return (self._folder / bug.repro).is_file() and (self._folder / bug.report).is_file()

    @property
    def cut(self) -> Ids:
        return frozenset(self.remainder.cut)

    def uncut(self) -> tuple[int, Ids] | None:
        """The number and the ops of a bug that the rest still has."""
        pending = (n for n, bug in enumerate(self.bugs, 1) if bug.finished and not bug.places)
        return next(((n, frozenset(self.bugs[n - 1].ops)) for n in pending), None)

    def same_as(self, failure: Failure) -> int:
        """The number of the listed bug that this is, or 0. One that says nothing of its cause is told by its repro."""
        numbers = (n for n, bug in enumerate(self.bugs, 1) if kinds.is_same_elsewhere(bug.failure, failure))
        return 0 if kinds.of(failure).is_vague(failure) else next(numbers, 0)

    def next_output(self) -> Output:
        return self.next_outputs(1)[0]

    def next_outputs(self, count: int) -> list[Output]:
        taken = {(self._folder / bug.repro).resolve() for bug in self.bugs}
        numbered = (_numbered_output(self._task, number) for number in itertools.count(2))
        usable = itertools.chain([self._task.output], filter(self._is_usable, numbered))
        free = (each for each in usable if each.out.resolve() not in taken)
        return list(itertools.islice(free, count))

    def _is_usable(self, output: Output) -> bool:
        """A number is passed over where a file of the user's has one of its names, or a finished repro lies there."""
        is_resumed = self._task.settings.resume
        if not output.is_free(is_resumed=is_resumed):
            return False
        return not output.out.exists() or (is_resumed and resume.unfinished(output) is not None)

    def add(self, reduced: Reduced) -> None:
        report, failure = reduced.report, reduced.report.failure
        assert failure
        self.first = self.first or reduced
        self.is_cut_short |= not report.finished
        repro, own_report = (os.path.relpath(p, self._folder) for p in (reduced.output.out, reduced.output.report))
        ops = sorted(reduced.ops)
        self.bugs.append(
            ListedBug(repro, report.summary, own_report, failure, report.finished, ops, report.evidence.origins)
        )
        self._save()

    def discard(self, reduced: Reduced) -> None:
        reduced.output.remove()

    def was_cut(self, number: int, ops: Ids, places: int, cut: Ids) -> None:
        bug = self.bugs[number - 1]
        self.bugs[number - 1] = replace(bug, ops=sorted({*bug.ops, *ops}), places=bug.places + places)
        self.remainder = replace(self.remainder, cut=sorted(cut))
        self._save()

    def was_cured(self, name: str, summary: str) -> None:
        self.bugs[0] = replace(self.bugs[0], places=1)
        self.remainder = replace(self.remainder, cure=name, cure_summary=summary)
        self._save()

    def was_passed(self, failure: Failure, is_ours: bool, cut: Ids) -> None:
        old = self.remainder
        passed = old.stepped_over if is_ours else list(dict.fromkeys([*old.stepped_over, failure.summary]))
        self.remainder = replace(old, cut=sorted(cut), stepped_over=passed, untested=old.untested + is_ours)
        self._save()

    def end(self, text: str, passes: bool = False, is_over: bool = True) -> None:
        self.bugs = [replace(bug, places=bug.places or 1) if is_over else bug for bug in self.bugs]
        self.remainder = replace(self.remainder, text=text, passes=passes, finished=is_over)
        self._save()

    def _save(self) -> None:
        if not self.first:
            return
        seconds = self._seconds_before + time.monotonic() - self._task.settings.started
        bugs = list(self.bugs) if self._task.settings.all else []
        runs = self._runs_before + sum(counter.count for counter in self.counters)
        report = self.first.report.updated(bugs=bugs, remainder=self.remainder, runs=runs)
        report = report.updated(seconds=max(report.effort.seconds, round(seconds, 2)))
        self.first = replace(self.first, report=report)
        self._task.output.save_report(reports.as_dict(report))


def remove_earlier(task: Task) -> None:
    """The further repros of an earlier `--all`. One that has been edited since stays, and its name is not used."""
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


def _numbered_output(task: Task, number: int) -> Output:
    out = task.output.out
    output = Output(task.file, out.with_suffix(f".bug{number}{out.suffix}"), None, task.inputs, is_side_file=True)
    output.owned = replace(output.owned, read=task.output.owned.read, note=task.progress.note)
    return output
