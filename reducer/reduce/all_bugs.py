"""`--all`: reduces each failure on the walk over a model, and lists it.

The same walk, with nothing listed, steps over other failures to reach the one that BUG names.
"""

import contextlib
from dataclasses import replace
from functools import partial

from oracles.deadline import OutOfTime
from oracles.kinds import table as kinds
from oracles.standalone.failure import Failure
from reducer.diagnose.reducing import one_bug, resume
from reducer.diagnose.reducing.one_bug import Reduced
from reducer.diagnose.reducing.task import Task
from reducer.diagnose.reproduce import Seen, reproduce
from reducer.diagnose.rest import RemainingFailure, RemainingModel, Stuck
from reducer.errors import NotReproduced
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.reduce.bug_list import BugList
from reducer.runs.service import OUT_OF_TIME
from reducer.search.journal import Best
from reducer.terminal.progress import Progress

_LARGEST_SIDE_BY_SIDE = 200 << 20  # bytes of a model of which several copies are reduced at once


def walk(original: Source, task: Task, found: BugList) -> None:
    """Adds to `found`, which ends with a word on the rest of the model."""
    try:
        with contextlib.closing(RemainingModel(original, found.cut)) as rest:
            found.counters.append(rest.runs)
            _Listing(original, task, found, rest).run()
    except OutOfTime:
        end_out_of_time(found)
    except Stuck as reason:
        if str(reason) == OUT_OF_TIME:
            end_out_of_time(found)
        else:
            found.end(f"We could not go on: {reason}.")


def end_out_of_time(found: BugList) -> None:
    found.end("--max-time ran out before it was tried to its end. --resume goes on.", is_over=False)


class _Listing:
    def __init__(self, original: Source, task: Task, found: BugList, rest: RemainingModel) -> None:
        self._task, self._found, self._rest, self._bytes = task, found, rest, original.bytes
        self._oracle, self._settings = original.oracle, task.settings

    def run(self) -> None:
        found = self._found
        while self._settings.all or not found.bugs:
            if uncut := found.uncut():
                self._cut(*uncut)
            elif self._task.runs.seconds_left <= 0 or found.is_cut_short:
                raise Stuck(OUT_OF_TIME)
            elif stopped := resume.unfinished(found.next_output()) if self._settings.resume else None:
                resume.require_typed(stopped.bug, self._oracle.bug)
                task = replace(self._task, output=found.next_output())
                with self._rest.opened(stopped.bug) as source, resume.taken_up(source, stopped, task) as start:
                    self._list(one_bug.reduce(start, task, found.remainder))
            elif not self._step():
                return found.end("It passes.", passes=True)
        return found.end("It was not tried: --all goes on to its other bugs.")

    def _step(self) -> bool:
        """Deals with the rest's first failure. False if there is none."""
        rest, bug = self._rest, self._oracle.bug
        with rest.opened(bug) as source:
            if not (lead := rest.first_failure(source)):
                return False
            # Errors stand in the way of wrong numbers, so `--all` lists them. A BUG that is an error lists its like.
            is_wanted = bool(lead.seen) or (self._settings.all and (bug.is_unnamed or not self._oracle.kind.stops_tool))
            number = self._found.same_as(lead.failure)
            if is_wanted and not number and not (lead.place and rest.is_our_doing(lead.failure, lead.place)):
                self._reduce(lead, source)
                return True
        ops = lead.place or rest.ops_of_rough_repro(lead, self._settings)
        if is_wanted and number:
            self._cut(number, ops)
        else:
            self._step_over(lead.failure, ops, is_our_doing=is_wanted)
        return True

    def _beside(self, lead: RemainingFailure) -> list[RemainingFailure]:
        """Other errors of the same run, each at a place of its own."""
        leads, has_room = [lead], self._settings.all and lead.place and self._bytes < _LARGEST_SIDE_BY_SIDE
        for failure in lead.seen[0].also if lead.seen and has_room else ():
            place = self._rest.place(failure)
            if not place or self._found.same_as(failure) or self._rest.is_our_doing(failure, place):
                continue
            if not any(place & each.place or kinds.is_same_elsewhere(each.failure, failure) for each in leads):
                leads.append(RemainingFailure(failure, lead.bug, place))
        return leads[1 : self._settings.jobs]

    def _reduce(self, lead: RemainingFailure, source: Source) -> None:
        found, runs, others = self._found, self._task.runs, self._beside(lead)
        self._task.progress.note(f"{'Next' if found.bugs else 'The bug'}: {lead.failure.summary}")
        own, *tasks = (replace(self._task, output=output) for output in found.next_outputs(1 + len(others)))
        with runs.scope():
            beside = [
                runs.start(partial(self._reduced_apart, each, replace(task, progress=Progress())))
                for each, task in zip(others, tasks, strict=True)
            ]
            first = self._reduced(source, own, lead.seen) if lead.seen else self._reduced_apart(lead, own)
            results = [each.result() for each in beside]
        if not first:
            why = f"a failure did not show again on a copy of the rest ({lead.failure.summary[:200]})"
            raise Stuck(OUT_OF_TIME if runs.seconds_left <= 0 else why)
        self._list(first)
        for reduced in filter(None, results):
            # An error that only follows from another one is no bug of its own.
            (self._list if reduced.ops and not reduced.follows else found.discard)(reduced)

    def _reduced_apart(self, lead: RemainingFailure, task: Task) -> Reduced | None:
        with self._rest.opened(lead.bug, lead.failure) as source:
            return self._reduced(source, task)

    def _reduced(self, source: Source, task: Task, seen: Seen | None = None) -> Reduced | None:
        try:
            return one_bug.reduce(reproduce(source, task.settings, seen), task, self._found.remainder, self._is_new)
        except NotReproduced:
            return None

    def _is_new(self, best: Best) -> bool:
        return not (self._rest.is_our_doing(best.failure, best.ops) or self._twin(best.failure, best.ops))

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
        if is_finished and self._rest.is_our_doing(failure, reduced.ops):
            self._found.discard(reduced)
            self._step_over(failure, reduced.ops, is_our_doing=True)
        elif is_finished and (number := self._twin(failure, reduced.ops)):
            self._found.discard(reduced)
            self._cut(number, reduced.ops)
        else:
            self._found.add(reduced)

    def _cut(self, number: int, ops: Ids) -> None:
        rest, bug = self._rest, self._found.bugs[number - 1]
        # Only a new bug's ops may be out already, with those of one that was reduced beside it.
        if ops and ops <= rest.ids and not bug.places:
            cut, places = rest.causes.places(ops)
        else:
            cut, places = rest.cut_out(bug.failure, ops)
        self._found.was_cut(number, cut & rest.ids, places, rest.ids)

    def _step_over(self, failure: Failure, ops: Ids, is_our_doing: bool) -> None:
        what = "a failure that a cut may have caused" if is_our_doing else "another failure"
        self._task.progress.note(f"Stepping over {what}: {failure.summary}")
        self._rest.cut_out(failure, ops, is_our_doing)
        self._found.was_passed(failure, is_our_doing, self._rest.ids)
