"""A reduction has drifted if its repro fails the cause check. It is then made again, from before that happened."""

import bisect
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from oracles.outcome import Outcome, untested
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.search.cause import CauseCheck, Checker
from reducer.search.engine import Trial
from reducer.search.journal import Best


def undone(
    drifted: Candidate, failed: CauseCheck, checker: Checker, states: Sequence[Candidate],
    trial: Trial, reduce: Callable[[Candidate, Trial], Best | None],
) -> tuple[Best | None, CauseCheck]:  # fmt: skip
    """The better repro with its check, or None with the verdict on the first. `states` start with the original."""
    causes, one_at_a_time = checker.causes, threading.Lock()

    def holds(candidate: Candidate) -> bool:
        with one_at_a_time:
            return checker.check(candidate.program).holds is not False

    def guarded(format: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        if not causes.is_faithful(candidate.program):
            return untested("an op has lost its form")
        if (outcome := trial(format, candidate, cancel)).shows_bug and not holds(candidate):
            return untested("its ops are not the cause")
        return outcome

    sound = states[1 : bisect.bisect_left(states, True, 1, key=lambda state: not holds(state))]
    last = next((state for state in reversed(sound) if causes.is_faithful(state.program)), states[0])
    if not ((best := reduce(last, guarded)) and (cause := checker.check(best.candidate.program)).holds):
        return None, failed
    if causes.essential(best.candidate.program) == causes.essential(drifted.program):
        return None, cause  # the first repro had the right ops, and they show the bug in their own form too
    # The first repro was a cause too, one of several, if the original shows the bug with only that one left.
    others = cause.cut - failed.cut
    is_one_of_them = failed.ops <= cause.cut and others and causes.is_faithful(drifted.program)
    if not (is_one_of_them and checker.without(others).holds is False):
        return best, cause
    text = "the original has it in several places, and shows it while only the repro's is left"
    return None, replace(failed, holds=True, text=text, healthy=cause.healthy)
