"""Runs a file more than once, because a bug may be flaky: it shows in some runs and not in others."""

import math
import time
from collections.abc import Callable

from oracles.kinds import table as kinds
from oracles.outcome import Outcome
from oracles.standalone.failure import Failure


def run_until_shown(
    run: Callable[[], Outcome], first: Outcome, tries: int, give_up_at: float = math.inf, seconds_of_first: float = 0.0
) -> tuple[Outcome, int]:
    """Repeat a run until it shows the bug, and return the last outcome with the number of runs that missed it.

    `first` is the first of at most `tries` runs. No run is started that would probably end after `give_up_at`, which
    is a `time.monotonic()` value.
    """
    started = time.monotonic() - seconds_of_first
    outcome = first
    missed = 0
    while not outcome.shows_bug:
        missed += 1
        now = time.monotonic()
        seconds_per_run = (now - started) / missed
        if missed >= tries or now + seconds_per_run > give_up_at:
            break
        outcome = run()
    return outcome, missed


def second_sighting(
    run: Callable[[Failure], Failure | None], first: Failure, tries: int, *, any_failure_counts: bool
) -> Failure | None:
    """Repeat a run at most `tries` times, and return the first failure that has been seen before.

    `run` is given the latest failure, and returns that of a new run. A tool may give one of several failures at
    random, so the one that is seen twice need not be `first`.
    """
    seen = [first]
    for _ in range(tries):
        failure = run(seen[-1])
        if failure is None:
            continue
        if any_failure_counts or any(_is_repeat(earlier, failure) for earlier in seen):
            return failure
        seen.append(failure)
    return None


def _is_repeat(earlier: Failure, later: Failure) -> bool:
    """Whether two runs of one file had the same failure, apart from what varies by itself, such as a stack's top."""
    if earlier.kind != later.kind:
        return False
    return kinds.is_same(earlier, later) or kinds.of(earlier).loosened(earlier, later) is not None
