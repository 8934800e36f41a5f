"""The cause check: with the repro's ops cut out of the original, its failure must go, or move to another place."""

import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from oracles.process import Limits
from reducer.formats.base import Candidate, Format, scratch
from reducer.formats.causes import Causes, Ids
from reducer.reduce.trials import Trials
from reducer.report import Baseline

_LEAST_SECONDS = 300.0  # without its bug, a model goes on for much longer than with it
_LEAST_AFTER_WHOLE_RUN = 3.0  # but wrong numbers come from a run to its end, and a cut may make a loop endless
_STAGES = ("import", "compile", "load", "check", "run")


@dataclass(frozen=True)
class CauseCheck:
    """What the check showed of one repro."""

    holds: bool | None  # None where it could not be tried
    text: str  # the evidence, or the reason
    ops: Ids = frozenset()  # where the bug sits in the original
    cut: Ids = frozenset()  # what was taken out
    healthy: Candidate | None = field(default=None, compare=False)  # the rest, if that passed


class Checker:
    """For the repros of one original."""

    def __init__(self, format: Format, causes: Causes, baseline: Baseline, trials: Trials, deadline: float) -> None:
        assert trials.oracle.pin
        self.format, self.causes, self._trials, self._deadline = format, causes, trials, deadline
        self._failure, self._seconds, self.place = trials.oracle.pin, baseline.seconds, frozenset(baseline.place)
        self._known: dict[Ids, CauseCheck] = {}

    def check(self, repro: Any) -> CauseCheck:
        causes = self.causes
        if not (ids := causes.essential(repro)):
            return CauseCheck(None, "the repro has no op of the original")
        alike = causes.alike(ids)
        if self.place:  # the repro may have kept a twin of the op that was blamed
            return replace(self.without(ids | (alike & self.place)), ops=ids | (alike & self.place))
        found = self.without(alike)
        if found.holds is False and causes.is_faithful(repro):  # the op may have the bug in other forms too
            found = wider if (wider := self.without(causes.of_kind(ids))).holds else found
        return replace(found, ops=ids)

    def without(self, ids: Ids) -> CauseCheck:
        if ids not in self._known:
            self._known[ids] = replace(self._tried(ids), cut=ids)
        return self._known[ids]

    def _tried(self, ids: Ids) -> CauseCheck:
        format, trials = self.format, self._trials
        if (left := self._deadline - time.monotonic()) <= 0:
            return CauseCheck(None, "--max-time ran out")
        program, reason = self.causes.cut(ids)
        if not (rest := None if program is None else format.candidate(program)):
            return CauseCheck(None, reason or "no data can be made for the inputs that the cut adds")
        least = _LEAST_AFTER_WHOLE_RUN if kinds.of(self._failure).compares else _LEAST_SECONDS
        seconds = min(left, trials.unhurried.seconds, max(least, 20 * self._seconds))
        limits = Limits(seconds, trials.unhurried.memory)
        with scratch(format.suffix) as file:
            inputs, names = rest.save(file), partial(format.names, rest)
            if not format.is_valid(rest, file, limits):
                return CauseCheck(None, "the original is not valid without the repro's ops")
            run = partial(trials.oracle.check, file, inputs, limits, trials.shortcuts, names)
            outcome = trials.flakiness.retry_until_shown(run)
        return self._judged(rest, outcome)

    def _judged(self, rest: Candidate, outcome: Outcome) -> CauseCheck:
        subject = "the original without the repro's ops"
        if outcome.verdict is Verdict.NO_BUG:
            return CauseCheck(True, f"{subject} does not show it", healthy=rest)
        if not (failure := outcome.failure):
            return CauseCheck(None, f"{subject} can't be tested: {outcome.reason}")
        place = self.causes.blamed(rest, failure)
        if outcome.shows_bug:
            if self.place and place and place.isdisjoint(self.place):
                return CauseCheck(True, f"{subject} shows it only at another place")
            return CauseCheck(False, f"{subject} still shows it")
        is_earlier = _rank(failure.stage) < _rank(self._failure.stage)
        is_ours = place is None or (not self.place and not self.causes.is_faithful(rest.program, place))
        if is_ours or is_earlier or not kinds.of(self._failure).stops_tool:
            return CauseCheck(None, f"{subject} fails before the bug could show: {failure.summary[:160]}")
        return CauseCheck(True, f"{subject} fails only in another way")


def _rank(stage: str) -> int:
    return _STAGES.index(stage) if stage in _STAGES else 0
