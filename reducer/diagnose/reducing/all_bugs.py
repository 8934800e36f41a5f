"""Reduces every bug of a model to its own repro: the walk's policy for `reduce --all`, and for what `fix` leaves.

Without `--all`, the same policy removes the ops of other failures until it reaches the one that the user named, and
stops there. To *step over* a failure is to remove its ops without listing it as a bug.
"""

import contextlib
from dataclasses import dataclass, replace
from functools import partial

from oracles.kinds import table as kinds
from oracles.standalone.failure import Failure
from reducer.diagnose import walk
from reducer.diagnose.reducing import one_bug, resume
from reducer.diagnose.reducing.bug_list import BugList
from reducer.diagnose.reducing.one_bug import Reduced
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.remaining import NoTimeLeft, RemainingFailure, RemainingModel, Stuck
from reducer.diagnose.reproduce import Seen, reproduce
from reducer.errors import NotReproduced
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.search.journal import Best
from reducer.stored.report import Report
from reducer.terminal.progress import Progress

# Several bugs of one model are reduced at once only below this size, since each needs its own copy of the model.
_MOST_BYTES_FOR_PARALLEL = 200 << 20
_LEAST_SHARE_OF_A_SLOWDOWN = 0.05


def add_to(bug_list: BugList, original: Source, task: ReductionTask) -> None:
    """Adds the bugs of `original` that are not listed yet, and then records how the rest of the model does."""
    with contextlib.ExitStack() as stack:

        def make_policy(remaining: RemainingModel) -> _ReduceEachBug:
            bug_list.counters.append(remaining.runs)
            return stack.enter_context(contextlib.closing(_ReduceEachBug(original, task, bug_list, remaining)))

        end = walk.walk_by_cutting(original, make_policy, bug_list.cut_ops)
    bug_list.record_end(end)


@dataclass(frozen=True)
class _Repros:
    """The repros of one step of the walk. Each knows the ops of the model that it came from."""

    first: Reduced
    others: tuple[Reduced, ...] = ()  # of further errors that the same run printed


class _ReduceEachBug:
    """A `WalkPolicy`. Its failure is one that the tool has just shown, or the report of a stopped reduction."""

    def __init__(self, original: Source, task: ReductionTask, bug_list: BugList, remaining: RemainingModel) -> None:
        self._original = original
        self._task = task
        self._settings = task.settings
        self._list = bug_list
        self._remaining = remaining
        # The model stays open after the run that shows a failure, so that the reduction can build on that run.
        self._source: Source | None = None
        self._open_source = contextlib.ExitStack()

    def close(self) -> None:
        self._open_source.close()
        self._source = None

    def has_enough(self) -> bool:
        return bool(self._list.bugs) and not self._settings.all

    def first_failure(self) -> RemainingFailure | Report | None:
        # A new bug is saved first and its ops are removed only here, so that a run can be resumed between the two.
        for number in self._list.not_yet_cut():
            self._cut_for_bug(number, frozenset(self._list.bug(number).ops))
        if self._task.runs.seconds_left <= 0 or self._list.is_cut_short:
            raise NoTimeLeft
        stopped = resume.unfinished(self._list.next_output()) if self._settings.resume else None
        if stopped:
            return stopped
        self._source = self._open_source.enter_context(self._remaining.opened(self._original.oracle.bug))
        found = self._remaining.first_failure(self._source)
        if found and self._list.bugs:
            self._require_worthwhile(found.failure)
        return found

    def _require_worthwhile(self, failure: Failure) -> None:
        """With the slow ops gone, a model is so quick that a trifle makes a large ratio."""
        first = self._list.first.report.slowdown if self._list.first else None
        if not (first and failure.measurement and failure.measurement.quantity == first.original.quantity):
            return
        share = failure.measurement.added / first.original.added
        if share < _LEAST_SHARE_OF_A_SLOWDOWN:
            raise Stuck(f"the rest is slower too, but it adds only {share:.1%} of what the whole model does")

    def find_ops(self, found: RemainingFailure | Report) -> _Repros | Ids:
        """A new bug is reduced in full, which also finds its ops. Any other failure needs only its ops."""
        if isinstance(found, Report):
            return _Repros(self._resume(found))
        with contextlib.closing(self):
            if self._needs_repro(found):
                return self._reduce_with_others(found)
        return self._remaining.find_ops(found, self._settings)

    def get_past(self, found: RemainingFailure | Report, ops: _Repros | Ids) -> None:
        if isinstance(ops, _Repros):
            self._keep_new(ops)
            return
        assert isinstance(found, RemainingFailure)
        number = self._list.number_of(found.failure)
        if not self._is_wanted(found):
            self._step_over(found.failure, ops, may_come_from_cut=False)
        elif number:
            self._cut_for_bug(number, ops)
        else:
            # This is the only other reason for which a wanted failure gets no repro.
            self._step_over(found.failure, ops, may_come_from_cut=True)

    def _is_wanted(self, found: RemainingFailure) -> bool:
        """Errors stand in the way of wrong numbers, so `--all` lists them too, unless the user named an error."""
        if found.seen:
            return True
        oracle = self._original.oracle
        accepts_other_errors = oracle.bug.is_unnamed or not oracle.kind.stops_tool
        return self._settings.all and accepts_other_errors

    def _needs_repro(self, found: RemainingFailure) -> bool:
        if not self._is_wanted(found) or self._list.number_of(found.failure):
            return False
        return not (found.named_ops and self._remaining.may_come_from_cut(found.failure, found.named_ops))

    def _resume(self, stopped: Report) -> Reduced:
        resume.require_typed(stopped.bug, self._original.oracle.bug)
        task = replace(self._task, output=self._list.next_output())
        with self._remaining.opened(stopped.bug) as source, resume.taken_up(source, stopped, task) as start:
            return one_bug.reduce(start, task, self._list.remainder)

    def _other_errors_of_run(self, first: RemainingFailure) -> list[RemainingFailure]:
        """The further new errors that the same run printed, each at ops of its own. There is one core for each."""
        may_run_in_parallel = self._settings.all and self._original.bytes < _MOST_BYTES_FOR_PARALLEL
        if not (may_run_in_parallel and first.seen and first.named_ops):
            return []
        outcome, _ = first.seen
        chosen = [first]
        for failure in outcome.also:
            ops = self._remaining.ops_named_by(failure)
            if not ops or self._list.number_of(failure) or self._remaining.may_come_from_cut(failure, ops):
                continue
            if not any(ops & each.named_ops or kinds.is_same_elsewhere(each.failure, failure) for each in chosen):
                chosen.append(RemainingFailure(failure, first.bug, ops))
        return chosen[1 : self._settings.jobs]

    def _reduce_with_others(self, found: RemainingFailure) -> _Repros:
        runs = self._task.runs
        others = self._other_errors_of_run(found)
        heading = "The next bug" if self._list.bugs else "The bug"
        self._task.progress.note(f"{heading}: {found.failure.summary}")
        first_output, *other_outputs = self._list.next_outputs(1 + len(others))
        with runs.scope():
            started = []
            for other, output in zip(others, other_outputs, strict=True):
                silent_task = replace(self._task, output=output, progress=Progress())
                started.append(runs.start(partial(self._reduce_own_copy, other, silent_task)))
            task = replace(self._task, output=first_output)
            if found.seen and self._source:
                first = self._reduce(self._source, task, found.seen)
            else:
                first = self._reduce_own_copy(found, task)
            results = [each.result() for each in started]
        if first is None:
            raise Stuck.at(found.failure, "a failure did not show again when we tried to reduce it")
        return _Repros(first, tuple(each for each in results if each))

    def _reduce_own_copy(self, found: RemainingFailure, task: ReductionTask) -> Reduced | None:
        with self._remaining.opened(found.bug, found.failure) as source:
            return self._reduce(source, task)

    def _reduce(self, source: Source, task: ReductionTask, seen: Seen | None = None) -> Reduced | None:
        try:
            start = reproduce(source, task.settings, seen)
            return one_bug.reduce(start, task, self._list.remainder, is_kept=self._is_new_bug)
        except NotReproduced:
            return None

    def _is_new_bug(self, best: Best) -> bool:
        if self._remaining.may_come_from_cut(best.failure, best.ops):
            return False
        return self._number_of_repro(best.failure, best.ops) is None

    def _number_of_repro(self, failure: Failure, ops: Ids) -> int | None:
        """The number of the listed bug that a repro repeats.

        Two failures that say nothing of their causes are one bug if their repros have the same kinds of op.
        """
        of_kind = self._remaining.causes.of_kind
        for number, bug in enumerate(self._list.bugs, 1):
            if bug.failure.kind != failure.kind:
                continue
            fails_alike = kinds.of(failure).compares or kinds.is_same_elsewhere(bug.failure, failure)
            if fails_alike and of_kind(frozenset(bug.ops)) == of_kind(ops):
                return number
        return self._list.number_of(failure)

    def _keep_new(self, repros: _Repros) -> None:
        self._keep_if_new(repros.first)
        for other in repros.others:
            # An error that only follows from another one is no bug of its own.
            if other.ops and not other.follows_other_error:
                self._keep_if_new(other)
            else:
                other.output.remove()

    def _keep_if_new(self, reduced: Reduced) -> None:
        failure = reduced.report.failure
        assert failure
        if not reduced.report.finished:
            self._list.add(reduced)
            return
        if self._remaining.may_come_from_cut(failure, reduced.ops):
            reduced.output.remove()
            self._step_over(failure, reduced.ops, may_come_from_cut=True)
            return
        number = self._number_of_repro(failure, reduced.ops)
        if number:
            reduced.output.remove()
            self._cut_for_bug(number, reduced.ops)
        else:
            self._list.add(reduced)

    def _cut_for_bug(self, number: int, ops: Ids) -> None:
        remaining = self._remaining
        bug = self._list.bug(number)
        # A new bug's ops may have gone already, with those of a bug that was reduced at the same time.
        is_gone = bool(ops) and ops <= remaining.cut_ops
        if is_gone and not bug.places:
            removed_ops, places = remaining.causes.places(ops)
        else:
            removed = remaining.cut_out(bug.failure, ops)
            removed_ops = removed.ops
            places = removed.places
        self._list.record_cut(number, removed_ops & remaining.cut_ops, places, remaining.cut_ops)

    def _step_over(self, failure: Failure, ops: Ids, *, may_come_from_cut: bool) -> None:
        which = "a failure that removing other ops may have caused" if may_come_from_cut else "another failure"
        self._task.progress.note(f"Removing the ops of {which}: {failure.summary}")
        self._remaining.cut_out(failure, ops, everywhere=not may_come_from_cut)
        self._list.record_step_over(failure, self._remaining.cut_ops, may_come_from_cut=may_come_from_cut)
