"""The cause check: with the repro's ops cut out of the original program, its failure must go, or move elsewhere.

A repro can fail with the original's message for another reason. If the original still fails in the same place
without the repro's ops, then those ops are not what breaks it.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from oracles.kinds import table as kinds
from oracles.outcome import Answer, Outcome
from oracles.standalone.failure import Failure
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids
from reducer.runs.service import INVALID, OUT_OF_TIME, Question, patience
from reducer.search.trials import Trials
from reducer.stored.report import CauseBaseline

# Without its error, a model is compiled for much longer than with it.
_LEAST_SECONDS_AFTER_AN_ERROR = 300.0
# Wrong results come from a whole run, so that time is a good guide. A cut may also make a loop endless.
_LEAST_SECONDS_AFTER_A_WHOLE_RUN = 3.0
_STAGES_IN_ORDER = ("import", "compile", "load", "check", "run")
_WITHOUT = "the original without the repro's ops"
# These are shares of a slowdown.
_LEAST_EXPLAINED = 0.1
_NEARLY_ALL = 0.8


@dataclass(frozen=True)
class CauseCheck:
    """What the check showed about one repro."""

    # Whether the repro's ops are the cause, or None where that could not be tested.
    holds: bool | None
    # The evidence in words, or why there is none.
    text: str
    # The ops of the original in which the bug sits, and all ops that were cut out for the check.
    ops: Ids = frozenset()
    cut: Ids = frozenset()
    # The original without those, if the tool succeeded on it.
    healthy: Candidate | None = field(default=None, compare=False)
    # For a slowdown, the share of the original's added amount that goes with the ops that were cut.
    explained: float | None = None


class Checker:
    """Checks repros against one original. `baseline` describes the run of that original which showed the bug."""

    def __init__(self, format: Format, causes: Causes, baseline: CauseBaseline, trials: Trials) -> None:
        assert trials.oracle.pin
        self.format = format
        self.causes = causes
        self._trials = trials
        self._failure = trials.oracle.pin
        self._baseline_seconds = baseline.seconds
        # These are the ops that the original's message points to. Wrong results and most crashes point to none.
        self._blamed = frozenset(baseline.place)

    def ops_of(self, repro: Any) -> Ids:
        """The ops of the original in which the bug sits. The repro may have kept a twin of the op that was blamed."""
        kept = self.causes.essential(repro)
        if not kept or self._blamed <= kept:
            return kept
        return kept | (self.causes.alike(kept) & self._blamed)

    def check(self, repro: Any) -> CauseCheck:
        ops = self.ops_of(repro)
        if not ops:
            return CauseCheck(None, "the repro has no op of the original")
        if self._blamed:
            return replace(self.without(ops), ops=ops)

        # With no place in the message, a twin of these ops would fail in a way that we can't tell from theirs.
        found = self.without(self.causes.alike(ops))
        if found.holds is False and self.causes.is_faithful(repro):
            # The op may have the bug with other attributes or types too, so all ops of its kind are cut.
            wider = self.without(self.causes.of_kind(ops))
            if wider.holds:
                found = wider
        return replace(found, ops=ops)

    def without(self, ops: Ids) -> CauseCheck:
        """Runs the original without these ops. Each set of ops is run only once."""
        return self._trials.runs.once((self, ops), lambda: replace(self._run_without(ops), cut=ops))

    def _run_without(self, ops: Ids) -> CauseCheck:
        trials = self._trials
        if trials.runs.seconds_left <= 0:
            return CauseCheck(None, OUT_OF_TIME)
        program, why_not = self.causes.cut(ops)
        rest = None if program is None else self.format.candidate(program)
        if rest is None:
            return CauseCheck(None, why_not or "no data can be made for the inputs that the cut adds")
        was_whole_run = kinds.of(self._failure).has_reference
        least = _LEAST_SECONDS_AFTER_A_WHOLE_RUN if was_whole_run else _LEAST_SECONDS_AFTER_AN_ERROR
        question = Question(
            "cause check",
            trials.oracle,
            rest,
            trials.shortcuts,
            patience(self._baseline_seconds, least),
            is_valid=partial(self.format.is_valid, rest),
            flakiness=trials.flakiness,
        )
        return self._judge(rest, trials.runs.ask(question))

    def _judge(self, rest: Candidate, outcome: Outcome) -> CauseCheck:
        if outcome.reason == INVALID:
            return CauseCheck(None, "the original is not valid without the repro's ops")
        if outcome.passes:
            return CauseCheck(True, f"{_WITHOUT} does not show the bug", healthy=rest)
        if outcome.failure is None:
            return CauseCheck(None, f"{_WITHOUT} can't be tested: {outcome.reason}")
        now_blamed = self.causes.blamed(rest, outcome.failure)
        if outcome.shows_bug:
            if self._blamed and now_blamed and now_blamed.isdisjoint(self._blamed):
                return CauseCheck(True, f"{_WITHOUT} shows the bug only at another op")
            return CauseCheck(False, f"{_WITHOUT} still shows the bug")
        if self._may_hide_the_bug(rest, outcome.failure, now_blamed):
            return CauseCheck(None, f"{_WITHOUT} fails before the bug could show: {outcome.failure.summary[:160]}")
        return CauseCheck(True, f"{_WITHOUT} fails only in another way")

    def _may_hide_the_bug(self, rest: Candidate, other: Failure, now_blamed: Ids | None) -> bool:
        """Whether the bug could still be there behind another failure. `now_blamed` is None for an op that we added."""
        if now_blamed is None or not kinds.of(self._failure).stops_tool:
            return True
        if _stage_number(other.stage) < _stage_number(self._failure.stage):
            return True
        # Our cut may have changed the operands of the op that fails now.
        return not self._blamed and not self.causes.is_faithful(rest.program, now_blamed)


class SlowdownChecker(Checker):
    """Measures how much of a slowdown goes with the ops that are like the repro's."""

    def check(self, repro: Any) -> CauseCheck:
        ops = self.ops_of(repro)
        if not ops:
            return CauseCheck(None, "the repro has no op of the original")
        found = self.without(self.causes.alike(ops))
        if (found.explained or 0) < _NEARLY_ALL:
            # The op may be slow with other attributes or types too.
            wider = self.without(self.causes.of_kind(ops))
            if (wider.explained or 0) > (found.explained or 0) + _LEAST_EXPLAINED:
                found = wider
        return replace(found, ops=ops)

    def _judge(self, rest: Candidate, outcome: Outcome) -> CauseCheck:
        original = self._failure.measurement
        measured = outcome.measurement
        assert original
        if measured is None or outcome.answer is Answer.CANT_TELL:
            why = outcome.reason or (outcome.failure.summary[:160] if outcome.failure else "")
            return CauseCheck(None, f"{_WITHOUT} can't be measured: {why}")
        explained = round(min(max(1 - measured.added / original.added, 0.0), 1.0), 2)
        text = (
            f"ops like the repro's account for about {explained:.0%} of the original's slowdown. "
            f"Without them, {measured.text}"
        )
        if explained < _NEARLY_ALL and outcome.shows_bug:
            text += ". So there is another cause too, which --all looks for"
        return CauseCheck(explained >= _LEAST_EXPLAINED, text, explained=explained)


def checker_for(format: Format, causes: Causes, baseline: CauseBaseline, trials: Trials) -> Checker:
    kind = SlowdownChecker if trials.oracle.kind.measures else Checker
    return kind(format, causes, baseline, trials)


def _stage_number(stage: str) -> int:
    return _STAGES_IN_ORDER.index(stage) if stage in _STAGES_IN_ORDER else 0
