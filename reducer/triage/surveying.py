"""Lists the blockers of one model: the policy of `triage --all` for the walk over a model's bugs.

A *blocker* is a failure that keeps the model from working. Unlike `reduce --all`, this makes no repro of each, since
triage needs only one repro for each group of models.
"""

from dataclasses import replace

from oracles import deadline
from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.diagnose import walk
from reducer.diagnose.confirm.confirmation import confirm_failure
from reducer.diagnose.confirm.verdicts import Reason
from reducer.diagnose.remaining import RemainingFailure, RemainingModel, Stuck
from reducer.diagnose.walk import Ending, WalkEnd
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.runs.service import Runs
from reducer.search.settings import Settings
from reducer.triage import checking, grouping
from reducer.triage.tasks import Announce, Blocker, Blockers, Survey, TaskPhase
from reducer.wording import counted
from strategies import outline

_MOST_ORIGINS = 3
_SHOWED_ONCE = "a failure showed only once"


def survey(task: Survey, memory: int, announce: Announce = lambda _: None) -> Blockers:
    announce(TaskPhase.of(task, "Opening it"))
    settings = Settings(task.jobs, max_time=task.max_time, memory=memory)
    runs = Runs(task.jobs, task.timeout, memory, settings.deadline)
    inputs = checking.inputs_of(task.model, task.bug, task.tool)
    policies: list[_ListBlockers] = []  # It stays empty if the model can't be taken apart.
    try:
        with (
            deadline.enforced(settings.deadline),
            subject.opened(task.model.path, task.bug, task.tool, runs, inputs) as original,
        ):

            def make_policy(remaining: RemainingModel) -> _ListBlockers:
                policies.append(_ListBlockers(task, original, remaining, settings, announce))
                return policies[0]

            end = walk.walk_by_cutting(original, make_policy)
    except deadline.OutOfTime:
        end = WalkEnd(Ending.OUT_OF_TIME)
    found = policies[0].finish() if policies else Blockers()
    return _with_ending(found, end, task)


def _with_ending(found: Blockers, end: WalkEnd, task: Survey) -> Blockers:
    if end.ending is Ending.OUT_OF_TIME:
        return replace(found, rest="--max-time ran out.", max_time=task.max_time)
    if end.ending is not Ending.PASSES:
        return replace(found, rest=f"We could not go on: {end.reason}.")
    text = "It passes once the ops of these bugs are removed."
    if found.stepped_over:
        others = counted(len(found.stepped_over), "other failure")
        text = f"It passes once the ops of these bugs and of {others} are removed."
    if found.untested:
        text += f" We also removed the ops of {counted(found.untested, 'failure')} that our own edits may have caused."
    return replace(found, rest=text, is_complete=not (found.stepped_over or found.untested))


class _ListBlockers:
    """A `WalkPolicy`. A failure is *asked for* if it is the bug that the user named, or if they named none."""

    def __init__(
        self, task: Survey, original: Source, remaining: RemainingModel, settings: Settings, announce: Announce
    ) -> None:
        self._task = task
        self._original = original
        self._remaining = remaining
        self._settings = settings
        self._announce = announce
        self._nodes = original.contents.outline()
        self._noise: frozenset[str] = frozenset()  # the lines that the tool prints for an empty program too
        self._found = Blockers()
        self._current: Blocker | None = None  # It has been seen, but its ops are not removed yet.

    def finish(self) -> Blockers:
        """All blockers, with the one that the walk could not get past, if there is one."""
        self._list_current(removed=frozenset())
        return self._found

    def has_enough(self) -> bool:
        return False

    def first_failure(self) -> RemainingFailure | None:
        asked = self._original.oracle.bug
        found = self._confirmed_failure(asked)
        if found is None:
            return None
        is_asked = bool(found.seen) or asked.is_unnamed
        if not is_asked:
            # A failure that stands in the way of the user's bug has to be confirmed too, as a bug of its own.
            found = self._confirmed_failure(Bug(control=asked.control))
            if found is None:
                raise Stuck(_SHOWED_ONCE)
        finding = checking.failed(found.failure, self._task.bug if is_asked else Bug(), self._task)
        self._current = Blocker(finding, tuple(sorted(self._remaining.cut_ops)), is_asked)
        return found

    def find_ops(self, found: RemainingFailure) -> Ids:
        if grouping.blames_bystander(found.failure):
            found = replace(found, named_ops=frozenset())
        if not found.named_ops:
            self._announce(TaskPhase.of(self._task, "Finding the ops of a blocker", self._task.max_time, self._found))
        return self._remaining.find_ops(found, self._settings)

    def get_past(self, found: RemainingFailure, ops: Ids) -> None:
        remaining = self._remaining
        if remaining.may_come_from_cut(found.failure, ops):
            self._current = None
            self._found = replace(self._found, untested=self._found.untested + 1)
            remaining.cut_out(found.failure, ops, everywhere=False)
            return
        assert self._current
        traits = outline.traits_by_kind(node for node in self._nodes if node.id in ops)
        origins = self._original.contents.describe(frozenset(sorted(ops)[:_MOST_ORIGINS]))
        finding = replace(self._current.finding, traits=traits)
        self._current = replace(self._current, finding=finding, places=1, origins=tuple(origins))
        cut_before = remaining.cut_ops
        places = remaining.cut_out(found.failure, ops).places
        self._current = replace(self._current, places=places)
        self._list_current(removed=remaining.cut_ops - cut_before)

    def _confirmed_failure(self, bug: Bug) -> RemainingFailure | None:
        """The first failure. One that `bug` accepts is confirmed by further runs, unless it is a listed one again."""
        self._announce(TaskPhase.of(self._task, "Looking for its next blocker", kept=self._found))
        with self._remaining.opened(bug, noise=self._noise) as source:
            found = self._remaining.first_failure(source)
            if found is None or found.seen is None or self._is_listed(found.failure):
                return found
            confirmation = confirm_failure(source, *found.seen)
        if not confirmation.failure:
            return None
        if confirmation.reason is Reason.SHOWED_ONCE:
            # Another run may end differently, so this result must not be cached.
            self._found = replace(self._found, is_lasting=False)
            raise Stuck.at(confirmation.failure, _SHOWED_ONCE)
        if not confirmation.is_confirmed or confirmation.needs_no_input:
            raise Stuck.at(confirmation.failure, "an empty program fails in the same way")
        self._noise = confirmation.noise
        return self._remaining.with_named_ops(confirmation.failure, bug, found.seen)

    def _is_listed(self, failure: Failure) -> bool:
        if grouping.is_vague(failure):
            return False
        listed = (blocker.finding.failure for blocker in self._found.blockers)
        return any(each and kinds.is_same_elsewhere(each, failure) for each in listed)

    def _list_current(self, removed: Ids) -> None:
        """Errors stand in the way of wrong numbers, so they are listed too, unless the user named another error."""
        blocker = self._current
        if blocker is None:
            return
        self._current = None
        failure = blocker.finding.failure
        assert failure
        found = self._found
        if blocker.is_asked or not self._original.oracle.kind.stops_tool:
            earlier = [_kept_apart(each, failure, removed) for each in found.blockers]
            self._found = replace(found, blockers=(*earlier, blocker))
        elif failure.summary not in found.stepped_over:
            self._found = replace(found, stepped_over=(*found.stepped_over, failure.summary))


def _kept_apart(earlier: Blocker, later: Failure, later_ops: Ids) -> Blocker:
    """If a later failure could be taken for this blocker, its ops are removed too before the blocker is reduced."""
    own = earlier.finding.failure
    if own is None or grouping.is_placed(own) or grouping.gist(own) != grouping.gist(later):
        return earlier
    return replace(earlier, cut=tuple(sorted(later_ops.union(earlier.cut))))
