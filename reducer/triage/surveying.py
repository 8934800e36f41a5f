"""`--all`: lists the blockers on the walk over one model.

Unlike `reduce --all`, it reduces only a failure that blames no op, since a zoo needs one repro for each group.
"""

import contextlib
from dataclasses import replace

from oracles import deadline
from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.diagnose.rest import RemainingFailure, RemainingModel, Stuck
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.runs.service import Runs
from reducer.search.settings import Settings
from reducer.triage import checking, confirming, grouping
from reducer.triage.tasks import Announce, Blocker, Blockers, Survey, TaskPhase
from reducer.wording import counted
from strategies import outline

_MOST_ORIGINS = 3
_UNCONFIRMED = {"once": "a failure showed only once", "like empty": "an empty program fails in the same way"}


def survey(task: Survey, memory: int, announce: Announce = lambda _: None) -> Blockers:
    announce(TaskPhase.of(task, "Opening it"))
    settings = Settings(task.jobs, None, task.max_time, memory)
    runs = Runs(task.jobs, task.timeout, memory, settings.deadline)
    inputs = checking.inputs_of(task.model, task.bug, task.tool)
    listing = None
    try:
        with (
            deadline.enforced(settings.deadline),
            subject.opened(task.model.path, task.bug, task.tool, runs, inputs) as original,
        ):
            listing = _Listing(task, original, settings, announce)
            with contextlib.closing(RemainingModel(original)) as rest:
                return listing.run(rest)
    except (Stuck, deadline.OutOfTime) as reason:
        found = listing.found if listing else Blockers()
        if runs.seconds_left <= 0:
            return replace(found, rest="--max-time ran out.", max_time=task.max_time)
        return replace(found, rest=f"We could not go on: {reason}.")


class _Listing:
    def __init__(self, task: Survey, original: Source, settings: Settings, announce: Announce) -> None:
        self._task, self._original, self._settings, self._announce = task, original, settings, announce
        self._nodes, self._noise, self.found = original.contents.outline(), frozenset[str](), Blockers()

    def run(self, rest: RemainingModel) -> Blockers:
        asked = self._original.oracle.bug
        while lead := self._next(rest, asked):
            is_asked = bool(lead.seen) or asked.is_unnamed
            # A failure that stands in the way of BUG has to be confirmed under a BUG of its own.
            if not is_asked and not (lead := self._next(rest, Bug(control=asked.control))):
                raise Stuck(_UNCONFIRMED["once"])
            self._cut(rest, lead, is_asked)
        found, text = self.found, "Without these, it passes."
        if found.stepped_over:
            text = f"It passes without these and the ops of {counted(len(found.stepped_over), 'other failure')}."
        if found.untested:
            text += f" We also cut the ops of {counted(found.untested, 'failure')} that a cut may have caused."
        return replace(found, rest=text, is_complete=not (found.stepped_over or found.untested))

    def _next(self, rest: RemainingModel, bug: Bug) -> RemainingFailure | None:
        """The rest's first failure. One that BUG asks for is confirmed, unless it has shown twice at other ops."""
        self._announce(TaskPhase.of(self._task, "Looking for its next blocker", kept=self.found))
        with rest.opened(bug, noise=self._noise) as source:
            if not (lead := rest.first_failure(source)) or not lead.seen or self._is_known(lead.failure):
                return lead
            seen = confirming.confirm(source, *lead.seen)
        if not seen.failure:
            return None
        if seen.verdict != "failed" or seen.needs_no_input:
            self.found = replace(self.found, is_lasting=seen.verdict != "once")
            raise Stuck(f"{_UNCONFIRMED.get(seen.verdict, _UNCONFIRMED['like empty'])} ({seen.failure.summary[:200]})")
        self._noise = seen.noise
        return rest.lead(seen.failure, bug, lead.seen)

    def _is_known(self, failure: Failure) -> bool:
        earlier = (each.finding.failure for each in self.found.blockers)
        return not grouping.is_vague(failure) and any(f and kinds.is_same_elsewhere(f, failure) for f in earlier)

    def _cut(self, rest: RemainingModel, lead: RemainingFailure, is_asked: bool) -> None:
        task, failure, before, ops = self._task, lead.failure, tuple(sorted(rest.ids)), lead.place
        finding = checking.failed(failure, task.bug if is_asked else Bug(), task)
        blocker: Blocker | None = Blocker(finding, before, is_asked)
        try:
            if not ops or grouping.blames_bystander(failure):
                self._announce(TaskPhase.of(task, "Finding the ops of a blocker", task.max_time, self.found))
                ops = rest.ops_of_rough_repro(lead, self._settings)
            if rest.is_our_doing(failure, ops):
                self.found, blocker = replace(self.found, untested=self.found.untested + 1), None
                rest.cut_out(failure, ops, is_our_doing=True)
                return
            traits = outline.traits_by_kind(node for node in self._nodes if node.id in ops)
            origins = tuple(self._original.contents.describe(frozenset(sorted(ops)[:_MOST_ORIGINS])))
            blocker = Blocker(replace(finding, traits=traits), before, is_asked, 1, origins)
            blocker = replace(blocker, places=rest.cut_out(failure, ops)[1])
        finally:
            if blocker:  # also one that we can't get past
                self._list(blocker, failure, rest.ids.difference(before))

    def _list(self, blocker: Blocker, failure: Failure, ops: Ids) -> None:
        """Errors stand in the way of wrong numbers, so they are listed. A BUG that is an error lists only its like."""
        found = self.found
        if blocker.is_asked or not self._original.oracle.kind.stops_tool:
            self.found = replace(found, blockers=(*(_apart(each, failure, ops) for each in found.blockers), blocker))
        elif failure.summary not in found.stepped_over:
            self.found = replace(found, stepped_over=(*found.stepped_over, failure.summary))


def _apart(earlier: Blocker, failure: Failure, ops: Ids) -> Blocker:
    """Without the ops of a later failure that could be taken for it."""
    own = earlier.finding.failure
    if own and not grouping.is_placed(own) and grouping.gist(own) == grouping.gist(failure):
        return replace(earlier, cut=tuple(sorted(ops.union(earlier.cut))))
    return earlier
