"""The cause check: with the repro's ops cut out of the original, its failure must go, or move to another place."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from oracles.kinds import table as kinds
from oracles.outcome import Outcome
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids
from reducer.runs.service import INVALID, OUT_OF_TIME, Question, patience
from reducer.search.trials import Trials
from reducer.stored.report import CauseBaseline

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

    def __init__(self, format: Format, causes: Causes, baseline: CauseBaseline, trials: Trials) -> None:
        assert trials.oracle.pin
        self.format, self.causes, self._trials = format, causes, trials
        self._failure, self._seconds, self.place = trials.oracle.pin, baseline.seconds, frozenset(baseline.place)

    def ops_of(self, repro: Any) -> Ids:
        """Where the bug sits in the original. The repro may have kept a twin of the op that was blamed."""
        ids = self.causes.essential(repro)
        return ids | (self.causes.alike(ids) & self.place) if ids and not self.place <= ids else ids

    def check(self, repro: Any) -> CauseCheck:
        causes = self.causes
        if not (ids := self.ops_of(repro)):
            return CauseCheck(None, "the repro has no op of the original")
        found = self.without(ids if self.place else causes.alike(ids))
        if found.holds is False and not self.place and causes.is_faithful(repro):
            # The op may have the bug in other forms too.
            found = of_kind if (of_kind := self.without(causes.of_kind(ids))).holds else found
        return replace(found, ops=ids)

    def without(self, ids: Ids) -> CauseCheck:
        return self._trials.runs.once((self, ids), lambda: replace(self._tried(ids), cut=ids))

    def _tried(self, ids: Ids) -> CauseCheck:
        format, trials = self.format, self._trials
        if trials.runs.seconds_left <= 0:
            return CauseCheck(None, OUT_OF_TIME)
        program, reason = self.causes.cut(ids)
        if not (rest := None if program is None else format.candidate(program)):
            return CauseCheck(None, reason or "no data can be made for the inputs that the cut adds")
        least = _LEAST_AFTER_WHOLE_RUN if kinds.of(self._failure).compares else _LEAST_SECONDS
        outcome = trials.runs.ask(
            Question(
                "cause check",
                trials.oracle,
                rest,
                trials.shortcuts,
                patience(self._seconds, least),
                is_valid=partial(format.is_valid, rest),
                flakiness=trials.flakiness,
            )
        )
        if outcome.reason == INVALID:
            return CauseCheck(None, "the original is not valid without the repro's ops")
        return self._judged(rest, outcome)

    def _judged(self, rest: Candidate, outcome: Outcome) -> CauseCheck:
        subject = "the original without the repro's ops"
        if outcome.passes:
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
