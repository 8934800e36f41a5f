"""`--all`: lists one model's blockers. It runs the rest, cuts out the ops that the failure blames, and runs again.

Unlike `reduce --all`, it reduces only a failure that blames no op, since a zoo needs one repro for each group.
"""

import math
import time
from dataclasses import replace
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.outcome import Verdict
from oracles.process import End, Limits
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer import files, subject
from reducer.errors import InputError, NotReproduced
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.progress import Progress
from reducer.reduce import one_bug, reproduce
from reducer.reduce.output import Output
from reducer.reduce.rest import Rest, Stuck
from reducer.reduce.settings import Settings
from reducer.reduce.task import Task
from reducer.triage import checking, confirming, grouping
from reducer.triage.tasks import Announce, Blocker, Blockers, Finding, Step, Survey
from reducer.wording import counted
from strategies import outline

_MOST_ORIGINS = 3
_UNCONFIRMED = {"once": "a failure showed only once", "like empty": "an empty program fails in the same way"}


def survey(task: Survey, memory: int, announce: Announce = lambda _: None) -> Blockers:
    announce(Step.of(task, "Opening it"))
    inputs = checking.inputs_of(task.model, task.bug, task.tool)
    with subject.opened(task.model.path, task.bug, task.tool, inputs) as original, files.work_folder() as work:
        walk = _Walk(task, original, work, Limits(task.timeout, memory), announce)
        try:
            return walk.run(Rest(original, work))
        except Stuck as reason:
            if time.monotonic() > walk.deadline:
                return replace(walk.found, rest="--max-time ran out.", max_time=task.max_time)
            return replace(walk.found, rest=f"We could not go on: {reason}.")


class _Walk:
    def __init__(self, task: Survey, original: Source, work: Path, limits: Limits, announce: Announce) -> None:
        self._task, self._original, self._work, self._limits, self._announce = task, original, work, limits, announce
        self._nodes, self._noise = original.outline(), frozenset[str]()
        self.found, self.deadline = Blockers(), time.monotonic() + (task.max_time or math.inf)

    def run(self, rest: Rest) -> Blockers:
        while self._step(rest, self._original.oracle.bug):
            if time.monotonic() > self.deadline:
                raise Stuck
        found, text = self.found, "Without these, it passes."
        if found.stepped_over:
            text = f"It passes without these and the ops of {counted(len(found.stepped_over), 'other failure')}."
        if found.untested:
            text += f" We also cut the ops of {counted(found.untested, 'failure')} that a cut may have caused."
        return replace(found, rest=text, is_complete=not (found.stepped_over or found.untested))

    def _step(self, rest: Rest, bug: Bug) -> bool:
        """Deals with the rest's first failure. False if there is none."""
        self._announce(Step.of(self._task, "Looking for its next blocker", kept=self.found))
        with rest.opened(bug) as source:
            source.oracle = replace(source.oracle, noise=self._noise)
            outcome, inputs = reproduce.first_outcome(source, self._limits, Shortcuts(direct=True))
            if outcome.verdict is Verdict.NO_BUG:
                return False
            failure, is_asked = confirming.failure_of(outcome, source.oracle, self._limits), bug is self._asked
            if failure and not self._is_known(failure):
                seen = confirming.confirm(source, outcome, inputs, self._limits)
                if not seen.failure:
                    return False
                if seen.verdict != "failed" or seen.needs_no_input:
                    self.found = replace(self.found, is_lasting=seen.verdict != "once")
                    why = _UNCONFIRMED.get(seen.verdict, _UNCONFIRMED["like empty"])
                    raise Stuck(f"{why} ({seen.failure.summary[:200]})")
                failure, self._noise = seen.failure, seen.noise
        if failure:
            self._cut(rest, failure, bug, is_asked)
        elif not (is_asked and (outcome.failure or outcome.run.end is End.TIMED_OUT)):
            raise Stuck(outcome.reason)
        elif not self._step(rest, Bug(control=bug.control)):  # another failure stands in the way of BUG
            raise Stuck(outcome.failure.summary[:200] if outcome.failure else outcome.reason)
        return True

    @property
    def _asked(self) -> Bug:
        return self._original.oracle.bug

    def _is_known(self, failure: Failure) -> bool:
        """Whether it has shown twice already, at other ops."""
        earlier = (each.finding.failure for each in self.found.blockers)
        return not grouping.is_vague(failure) and any(f and kinds.is_same_elsewhere(f, failure) for f in earlier)

    def _cut(self, rest: Rest, failure: Failure, bug: Bug, is_asked: bool) -> None:
        if (place := rest.place(failure)) is None:
            raise Stuck(f"the tool refuses what we put in place of the cut ops ({failure.summary[:200]})")
        before = tuple(sorted(rest.ids))
        finding = checking.failed(failure, bug, self._task)
        blocker: Blocker | None = Blocker(finding, before, is_asked)
        try:
            ops = place if place and not grouping.blames_bystander(failure) else self._located(rest, finding, bug)
            if before and (not ops or rest.is_our_doing(failure, ops)):
                self.found = replace(self.found, untested=self.found.untested + 1)
                blocker = None
                _cut_out(rest, failure, ops, ops)
                return
            wide, places = rest.causes.places(ops)
            traits = outline.traits_by_kind(node for node in self._nodes if node.id in ops)
            origins = tuple(self._original.describe(frozenset(sorted(ops)[:_MOST_ORIGINS])))
            blocker = Blocker(replace(finding, traits=traits), before, is_asked, 1, origins)
            if _cut_out(rest, failure, wide, ops) == wide:
                blocker = replace(blocker, places=places)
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

    def _located(self, rest: Rest, finding: Finding, bug: Bug) -> Ids:
        """The ops of a rough repro."""
        task, left = self._task, self.deadline - time.monotonic()
        if left <= 0:
            raise Stuck
        max_time = left if task.max_time else None
        self._announce(Step.of(task, "Finding the ops of a blocker", max_time, self.found))
        format = formats.of(task.model.path)
        skip = tuple(each.name for each in formats.strategies(format.name) if each.fine_tuning or each.polish)
        settings = Settings(task.jobs, None, max_time, self._limits.memory, skip, file_only=True)
        output = Output(task.model.path, self._work / f"rough{format.suffixes[0]}", None, None)
        with rest.opened(finding.bug_to_reduce(bug)) as source:
            try:
                start = reproduce.reproduce(source, settings)
                reduced = one_bug.reduce(start, Task(task.model.path, None, output, settings, Progress()))
            except (NotReproduced, InputError) as error:
                raise Stuck(str(error).partition("\n")[0].rstrip(".")) from None
        if not reduced.report.finished:
            raise Stuck
        return reduced.ops


def _apart(earlier: Blocker, failure: Failure, ops: Ids) -> Blocker:
    """Without the ops of a later failure that could be taken for it."""
    own = earlier.finding.failure
    if own and not grouping.is_placed(own) and grouping.gist(own) == grouping.gist(failure):
        return replace(earlier, cut=tuple(sorted(ops.union(earlier.cut))))
    return earlier


def _cut_out(rest: Rest, failure: Failure, wide: Ids, ops: Ids) -> Ids:
    if not ops:
        raise Stuck(f"it fails with none of its ops to blame ({failure.summary[:200]})")
    return rest.cut(wide, ops)
