"""How often the bug shows, and how many runs that calls for."""

from collections import deque
from collections.abc import Callable, Iterable

from oracles.outcome import Outcome

MEASURING_RUNS = 20
_RISK = 0.03  # of taking a candidate with the bug for one without
Attempt = Callable[[], Outcome]


def clean_runs_needed(hits: float, misses: float, risk: float, most: int) -> int:
    """How many runs in a row a file that has the bug passes with a chance below `risk`, or `most`.

    The bug's rate is itself only estimated, so each run's chance follows the rule of succession.
    """
    chance, runs = 1.0, 0
    while chance >= risk and runs < most:
        chance *= (misses + runs + 1) / (hits + misses + runs + 2)
        runs += 1
    return runs


def tries_of_replay(rate: float | None) -> int:
    """Enough that a miss is less likely than 1 in 1,000."""
    return 1 if rate is None else clean_runs_needed(MEASURING_RUNS * rate, MEASURING_RUNS * (1 - rate), 1e-3, 1000)


class Flakiness:
    """What is known so far of one bug's rate."""

    def __init__(self) -> None:
        self._seen: deque[bool] = deque(maxlen=80)  # runs of files that have the bug

    @property
    def is_flaky(self) -> bool:
        return bool(self._seen)

    @property
    def rate(self) -> float:
        seen = tuple(self._seen)
        return sum(seen) / len(seen) if seen else 1.0

    @property
    def tries(self) -> int:
        """The misses in a row that clear a file."""
        seen = tuple(self._seen)
        return clean_runs_needed(sum(seen), seen.count(False), _RISK, 100) if seen else 1

    def record(self, shown: Iterable[bool]) -> None:
        self._seen.extend(shown)

    def measure(self, attempt: Attempt, missed: int = 0) -> float:
        """Run a file that has shown the bug many times. `missed` counts runs that it has already missed."""
        shown = [False] * missed + [attempt().shows_bug for _ in range(MEASURING_RUNS)]
        if self.is_flaky or any(shown):  # a file that never shows it again has lost the bug
            self.record(shown)
        return sum(shown) / len(shown)

    def retry_until_shown(self, attempt: Attempt, is_over: Callable[[], bool] = lambda: False) -> Outcome:
        """Try until the bug shows. A flaky one must show twice: once may be chance, or a rate close to none."""
        tries, shown, outcome = self.tries, list[bool](), attempt()
        if not self.is_flaky or (outcome.reason and not outcome.run.seconds):  # or else the tool did not even run
            return outcome
        while True:
            shown.append(outcome.shows_bug)
            if sum(shown) == 2:
                self.record(shown)
                return outcome
            if not outcome.shows_bug and (is_over() or len(shown) >= tries * (1 + sum(shown))):
                return outcome
            outcome = attempt()
