"""How often the bug shows, and how many runs that calls for."""

import math
from collections import deque
from collections.abc import Callable, Iterable

from oracles.oracle import Outcome

MEASURING_RUNS = 20
_RISK = 0.03  # of taking a candidate with the bug for one without
_MOST_TRIES = 100
Attempt = Callable[[], Outcome]


class Flakiness:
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
        if not self.is_flaky:
            return 1
        cautious = max(0.8 * self.rate, 0.01)
        return min(_MOST_TRIES, math.ceil(math.log(_RISK) / math.log(1 - cautious)))

    def record(self, shown: Iterable[bool]) -> None:
        self._seen.extend(shown)

    def measure(self, attempt: Attempt, missed: int = 0) -> float:
        """Run a file that has shown the bug many times. `missed` counts runs that it has already missed."""
        shown = [False] * missed + [attempt().shows_bug for _ in range(MEASURING_RUNS)]
        if self.is_flaky or any(shown):  # a file that never shows it again has lost the bug
            self.record(shown)
        return sum(shown) / len(shown)

    def patiently(self, attempt: Attempt, is_over: Callable[[], bool] = lambda: False) -> Outcome:
        """Try until the bug shows. A flaky one must show twice: once may be chance, or a rate close to none."""
        tries, shown, outcome = self.tries, list[bool](), attempt()
        if not self.is_flaky:
            return outcome
        while True:
            shown.append(outcome.shows_bug)
            if sum(shown) == 2:
                self.record(shown)
                return outcome
            if not outcome.shows_bug and (is_over() or len(shown) >= tries * (1 + sum(shown))):
                return outcome
            outcome = attempt()
