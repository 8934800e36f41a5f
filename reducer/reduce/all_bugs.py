"""`--all`: run what is left of the model, reduce its failure, cut the cause out, and go on until it passes.

The same walk, with nothing listed, steps over other failures to reach the one that BUG names.
"""

import contextlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.kinds import hang
from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from oracles.process import End, Limits
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer import files
from reducer.errors import NotReproduced
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.progress import Progress, Step
from reducer.reduce import one_bug, resume
from reducer.reduce.bug_list import BugList
from reducer.reduce.journal import Best
from reducer.reduce.one_bug import Reduced
from reducer.reduce.output import Output
from reducer.reduce.reproduce import first_outcome, reproduce
from reducer.reduce.rest import Rest, Stuck
from reducer.reduce.task import Task
from reducer.reduce.trials import Trials

_LARGEST_SIDE_BY_SIDE = 200 << 20  # bytes of a model of which several copies are reduced at once
Seen = tuple[Outcome, Path | None]  # a first run, with its inputs


@dataclass(frozen=True)
class _Lead:
    """A failure of the rest, and the BUG under which it is reduced."""

    failure: Failure
    bug: Bug
    place: Ids


class _Aside(Progress):
    """For a reduction in another thread: it shows nothing, and passes an interrupt on."""

    def __init__(self) -> None:
        self.stop = threading.Event()

    def step(self, step: Step, is_gain: bool) -> None:
        if self.stop.is_set():
            raise KeyboardInterrupt


def walk(original: Source, task: Task, found: BugList) -> None:
    """Adds to `found`, which ends with a word on the rest of the model."""
    try:
        with files.work_folder() as work:
            _Walk(original, task, found, Rest(original, work, found.cut)).run()
    except Stuck as reason:
        found.end(f"We could not go on: {reason}.")


class _Walk:
    def __init__(self, original: Source, task: Task, found: BugList, rest: Rest) -> None:
        self._task, self._found, self._rest, self._bytes = task, found, rest, original.bytes
        self._oracle, self._settings = original.oracle, task.settings

    def run(self) -> None:
        found = self._found
        while self._settings.all or not found.bugs:
            if uncut := found.uncut():
                self._cut(*uncut)
            elif time.monotonic() > self._settings.deadline or found.is_cut_short:
                return found.end("--max-time ran out before it was tried to its end. --resume goes on.", is_over=False)
            elif stopped := resume.unfinished(found.next_output()) if self._settings.resume else None:
                with self._rest.opened(stopped.bug) as source, resume.taken_up(source, stopped, self._next()) as start:
                    self._list(one_bug.reduce(start, self._next(), found.remainder))
            elif not self._step():
                return None
        return found.end("It was not tried: --all goes on to its other bugs.")

    def _step(self) -> bool:
        """Deals with the rest's first failure. False if there is none."""
        with self._rest.opened(self._oracle.bug) as source:
            limits = Trials(source.oracle, self._settings).unhurried
            left = self._settings.deadline - time.monotonic()
            seen = first_outcome(source, replace(limits, seconds=min(limits.seconds, left)))
            outcome = seen[0]
            if outcome.run.end is End.TIMED_OUT and not outcome.failure and left < limits.seconds:
                return True
            if outcome.verdict is Verdict.NO_BUG:
                self._found.runs += source.oracle.runs.count
                self._found.end("It passes.", passes=True)
                return False
            lead = self._lead(outcome, limits)
            is_listed = self._is_wanted(outcome) and not self._found.same_as(lead.failure)
            if is_listed and not (lead.place and self._rest.is_our_doing(lead.failure, lead.place)):
                self._reduce(lead, source, seen if outcome.shows_bug else None, self._beside(lead, outcome))
            else:
                self._found.runs += source.oracle.runs.count
                self._step_over(lead, self._is_wanted(outcome))
        return True

    def _lead(self, outcome: Outcome, limits: Limits) -> _Lead:
        bug, failure = self._oracle.bug, outcome.failure
        if not failure and outcome.run.end is End.TIMED_OUT:
            return _Lead(hang.failure_after(limits.seconds), Bug(hang=limits.seconds), frozenset())
        if not failure:
            raise Stuck(outcome.reason)
        if (place := self._rest.place(failure)) is None:
            raise Stuck(f"the tool refuses what we put in place of the cut ops ({failure.summary[:200]})")
        return _Lead(failure, bug if outcome.shows_bug else Bug(control=bug.control), place)

    def _is_wanted(self, outcome: Outcome) -> bool:
        """Errors stand in the way of wrong numbers, so `--all` lists them. A BUG that is an error lists its like."""
        bug = self._oracle.bug
        return outcome.shows_bug or (self._settings.all and (bug.is_unnamed or not self._oracle.kind.stops_tool))

    def _beside(self, lead: _Lead, outcome: Outcome) -> list[_Lead]:
        """Other errors of the same run, each at a place of its own."""
        leads, has_room = [lead], self._settings.all and lead.place and self._bytes < _LARGEST_SIDE_BY_SIDE
        for failure in outcome.also if has_room else ():
            place = self._rest.place(failure)
            if not place or self._found.same_as(failure) or self._rest.is_our_doing(failure, place):
                continue
            if not any(place & each.place or kinds.is_same_elsewhere(each.failure, failure) for each in leads):
                leads.append(_Lead(failure, lead.bug, place))
        return leads[1 : self._settings.jobs]

    def _reduce(self, lead: _Lead, source: Source, seen: Seen | None, others: list[_Lead]) -> None:
        found, aside = self._found, _Aside()
        settings = replace(self._settings, jobs=max(1, self._settings.jobs // (1 + len(others))))
        self._task.progress.note(f"{'Next' if found.bugs else 'The bug'}: {lead.failure.summary}")
        tasks = [
            replace(self._task, output=output, settings=settings) for output in found.next_outputs(1 + len(others))
        ]
        with ThreadPoolExecutor(settings.jobs + len(others)) as pool, contextlib.ExitStack() as stack:
            stack.callback(aside.stop.set)
            pairs = zip(others, tasks[1:], strict=True)
            futures = [pool.submit(self._reduced_apart, each, replace(task, progress=aside)) for each, task in pairs]
            if seen:
                first = self._reduced(source, tasks[0], seen)
            else:
                found.runs += source.oracle.runs.count
                first = self._reduced_apart(lead, tasks[0])
            results = [future.result() for future in futures]
        if not first:
            raise Stuck(f"a failure did not show again on a copy of the rest ({lead.failure.summary[:200]})")
        self._list(first)
        for reduced in filter(None, results):
            # An error that only follows from another one is no bug of its own.
            (self._list if reduced.ops and not reduced.follows else found.discard)(reduced)

    def _reduced_apart(self, lead: _Lead, task: Task) -> Reduced | None:
        with self._rest.opened(lead.bug) as source:
            source.oracle = source.oracle.pinned(lead.failure)
            return self._reduced(source, task)

    def _reduced(self, source: Source, task: Task, seen: Seen | None = None) -> Reduced | None:
        try:
            return one_bug.reduce(reproduce(source, task.settings, seen), task, self._found.remainder, self._is_new)
        except NotReproduced:
            self._found.runs += source.oracle.runs.count
            return None

    def _is_new(self, best: Best) -> bool:
        return not (self._is_ours(best.failure, best.ops) or self._twin(best.failure, best.ops))

    def _is_ours(self, failure: Failure, ops: Ids) -> bool:
        return bool(self._rest.ids) and (not ops or self._rest.is_our_doing(failure, ops))

    def _twin(self, failure: Failure, ops: Ids) -> int:
        """Two failures that say nothing of their causes are one bug if their repros have the same ops."""
        of_kind = self._rest.causes.of_kind
        for number, bug in enumerate(self._found.bugs, 1):
            is_alike = kinds.of(failure).compares or kinds.is_same_elsewhere(bug.failure, failure)
            if bug.failure.kind == failure.kind and is_alike and of_kind(frozenset(bug.ops)) == of_kind(ops):
                return number
        return self._found.same_as(failure)

    def _list(self, reduced: Reduced) -> None:
        failure, is_finished = reduced.report.failure, reduced.report.finished
        assert failure
        if is_finished and self._is_ours(failure, reduced.ops):
            self._found.discard(reduced)
            self._pass(failure, reduced.ops, is_ours=True)
        elif is_finished and (number := self._twin(failure, reduced.ops)):
            self._found.discard(reduced)
            self._cut(number, reduced.ops)
        else:
            self._found.add(reduced)

    def _cut(self, number: int, ops: Ids) -> None:
        if not ops:
            raise Stuck("a repro has no op of the model that could be cut")
        wide, count = self._rest.causes.places(ops)
        # Only a new bug's ops may be out already, with those of one that was reduced beside it.
        is_out = ops <= self._rest.ids and not self._found.bugs[number - 1].places
        if not is_out and self._rest.cut(wide, ops) != wide:
            count = 1
        self._found.was_cut(number, wide & self._rest.ids, count, self._rest.ids)

    def _step_over(self, lead: _Lead, is_wanted: bool) -> None:
        ops = lead.place or self._located(lead)
        if not ops and time.monotonic() > self._settings.deadline:
            return
        if is_wanted and (number := self._found.same_as(lead.failure)):
            self._cut(number, ops)
        else:
            self._pass(lead.failure, ops, is_ours=is_wanted)

    def _pass(self, failure: Failure, ops: Ids, is_ours: bool) -> None:
        if not ops:
            raise Stuck(f"the rest fails with none of its ops to blame, perhaps for a cut ({failure.summary[:200]})")
        what = "a failure that a cut may have caused" if is_ours else "another failure"
        self._task.progress.note(f"Stepping over {what}: {failure.summary}")
        self._rest.cut(ops if is_ours else self._rest.causes.places(ops)[0], ops)
        self._found.was_passed(failure, is_ours, self._rest.ids)

    def _located(self, lead: _Lead) -> Ids:
        """A failure that names no op has to be reduced, to find its ops."""
        with self._scratch_task() as task:
            reduced = self._reduced_apart(lead, task)
        self._found.runs += reduced.report.runs if reduced else 0
        return reduced.ops if reduced and reduced.report.finished else frozenset()

    @contextlib.contextmanager
    def _scratch_task(self) -> Iterator[Task]:
        task, own = self._task, formats.strategies(formats.of(self._task.file).name)
        skip = (*task.settings.skip, *(each.name for each in own if each.fine_tuning or each.polish))
        with files.work_folder() as work:
            output = Output(task.file, work / task.output.out.name, None, None)
            yield replace(task, output=output, settings=replace(task.settings, skip=skip, file_only=True))

    def _next(self) -> Task:
        return replace(self._task, output=self._found.next_output())
