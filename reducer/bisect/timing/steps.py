"""Finds the places in a line of versions at which a time rises or falls. It runs nothing itself.

Each version is compared with one *reference*, the faster end, which gives its *level*. The gap between two measured
versions is halved while their levels differ much. Each *step* that is left is then confirmed by comparing its two sides
with each other.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from oracles.kinds.sequential import SLOWER_ABOVE
from oracles.outcome import Outcome
from oracles.standalone.measurement import Measurement

# Runs the first version beside the second. The outcome shows the bug if the first is slower.
Compare = Callable[[str, str], Outcome]

# A step is looked for if it is this share of the distance between the highest level and the lowest.
LEAST_SHARE = 0.15
# Where a reduction has measured a slowdown, versions are sampled until one shows this share of it.
_SHARE_OF_KNOWN = 0.3


class UntestableEnd(Exception):
    """The two ends can't be compared. The text says why."""


@dataclass(frozen=True)
class Step:
    """Two measured versions with a confirmed difference, and only untestable ones between them."""

    before: str
    after: str
    is_rise: bool
    # The slower of the two against the faster.
    measurement: Measurement
    share: float


class StepSearch:
    """One search. `levels` and `untestable` fill as it goes, so they outlast an interrupt."""

    def __init__(self, line: Sequence[str], compare: Compare, probes: int, known_ratio: float = 1.0) -> None:
        """`probes` limits the versions that are sampled in search of a slowdown that neither end has."""
        self.line = list(line)
        self.reference = line[0]
        self.levels: dict[str, Measurement | None] = {}  # None for the reference.
        self.untestable: dict[str, str] = {}
        self.unconfirmed: list[tuple[str, str]] = []
        self.was_noisy = False
        self._compare = compare
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        self._probes = probes
        self._known_ratio = known_ratio

    def find(self) -> list[Step]:
        """The steps, oldest first."""
        self._measure_ends()
        for version in itertools.islice(self._spread_out(), self._probes):
            if self._has_slowdown():
                break
            self._measure(version)
        if not self.saw_slowdown:
            return []
        while True:
            middles = (self._middle(before, after) for before, after in self._large_gaps())
            middle = next(filter(None, middles), None)
            if middle is None:
                return [step for gap in self._large_gaps() for step in self._confirmed(*gap)]
            self._measure(middle)

    def level(self, version: str) -> float:
        measurement = self.levels[version]
        return measurement.ratio if measurement else 1.0

    def is_back_to_fast(self, version: str) -> bool:
        """Whether little is left of the slowdown at a measured version."""
        return self.level(version) - min(map(self.level, self.levels)) < 2 * LEAST_SHARE * self._span

    @property
    def saw_slowdown(self) -> bool:
        return any(outcome.shows_bug for outcome in self._outcomes.values())

    @property
    def _span(self) -> float:
        return max(map(self.level, self.levels)) - min(map(self.level, self.levels))

    def _compared(self, version: str, reference: str) -> Outcome:
        if (version, reference) not in self._outcomes:
            outcome = self._outcomes[version, reference] = self._compare(version, reference)
            self.was_noisy |= outcome.measurement is not None and not (outcome.shows_bug or outcome.passes)
        return self._outcomes[version, reference]

    def _measure_ends(self) -> None:
        old = self.line[0]
        new = self.line[-1]
        outcome = self._compared(new, old)
        if outcome.measurement is None:
            raise UntestableEnd(why_untestable(outcome))
        if outcome.measurement.ratio < 1 / SLOWER_ABOVE:
            self.reference = new
        self.levels[self.reference] = None
        self._measure(old if self.reference == new else new)

    def _measure(self, version: str) -> None:
        outcome = self._compared(version, self.reference)
        if outcome.measurement is None:
            self.untestable[version] = why_untestable(outcome)
        else:
            self.levels[version] = outcome.measurement

    def _has_slowdown(self) -> bool:
        least_ratio = 1 + _SHARE_OF_KNOWN * (self._known_ratio - 1)
        slower = (outcome.measurement for outcome in self._outcomes.values() if outcome.shows_bug)
        return any(each and each.ratio > least_ratio for each in slower)

    def _spread_out(self) -> Iterator[str]:
        """The inner versions: the middle one, then the middles of the halves, and so on."""
        gaps = deque([(0, len(self.line) - 1)])
        while gaps:
            low, high = gaps.popleft()
            if high - low > 1:
                middle = (low + high) // 2
                yield self.line[middle]
                gaps += [(low, middle), (middle, high)]

    def _large_gaps(self) -> Iterator[tuple[str, str]]:
        measured = [version for version in self.line if version in self.levels]
        for before, after in itertools.pairwise(measured):
            lower, higher = sorted((self.level(before), self.level(after)))
            is_beyond_noise = math.log(higher / lower) > self._noise(before) + self._noise(after)
            if higher - lower >= LEAST_SHARE * self._span and is_beyond_noise:
                yield before, after

    def _noise(self, version: str) -> float:
        """Two standard errors of a level's logarithm."""
        measurement = self.levels[version]
        return 2 * measurement.spread / math.sqrt(measurement.pairs) if measurement else 0.0

    def _middle(self, before: str, after: str) -> str | None:
        between = self.line[self.line.index(before) + 1 : self.line.index(after)]
        testable = [version for version in between if version not in self.untestable]
        return testable[len(testable) // 2] if testable else None

    def _confirmed(self, before: str, after: str) -> Iterator[Step]:
        is_rise = self.level(after) > self.level(before)
        slower, faster = (after, before) if is_rise else (before, after)
        outcome = self._compared(slower, faster)
        if not (outcome.shows_bug and outcome.measurement):
            self.unconfirmed.append((before, after))
            return
        yield Step(before, after, is_rise, outcome.measurement, (self.level(slower) - self.level(faster)) / self._span)


def why_untestable(outcome: Outcome) -> str:
    return f"it fails: {outcome.failure.summary}" if outcome.failure else outcome.reason
