"""How long a candidate may run before it is given up, learned from the runs so far.

An edit can make a loop endless, so some limit is needed. One that is too low loses candidates that have the bug.
"""

import math
import statistics
from collections import deque

_SHORTEST_LIMIT = 2.0
_SHORTEST_LIMIT_AFTER_A_LOOP = 0.25


class CandidateTimeLimit:
    """Other threads may read it while the search's thread records runs, so each read works on a copy of the lists."""

    def __init__(self, users_timeout: float | None, *, runs_the_program: bool) -> None:
        self._users_timeout = users_timeout
        self._runs_the_program = runs_the_program
        # Each of the last runs with the bug calls for a limit, which is a multiple of its own time.
        self._needed_limits: deque[float] = deque([0.0], maxlen=4)
        self._passing_seconds: deque[float] = deque(maxlen=16)
        self._last_time_out = math.inf

    @property
    def seconds(self) -> float:
        if self._users_timeout:
            return self._users_timeout
        needed = max(tuple(self._needed_limits))
        usual_passing = statistics.median(tuple(self._passing_seconds) or [0])
        if self._runs_the_program and self._last_time_out < math.inf:
            # Once one candidate has looped, more are likely to, and each would use up the whole limit.
            return max(_SHORTEST_LIMIT_AFTER_A_LOOP, needed / 3, 3 * usual_passing)
        return max(_SHORTEST_LIMIT, needed, 4 * usual_passing)

    @property
    def longest_passing_run(self) -> float | None:
        return max(tuple(self._passing_seconds), default=None)

    @property
    def was_too_short(self) -> bool:
        """Whether a candidate was stopped under a limit that has since proved far too low."""
        return self.seconds > 4 * self._last_time_out

    def allow(self, seconds: float) -> None:
        self._needed_limits.append(seconds)

    def record_pass(self, seconds: float) -> None:
        self._passing_seconds.append(seconds)

    def record_time_out(self, seconds: float) -> None:
        self._last_time_out = seconds
