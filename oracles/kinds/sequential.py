"""Decides from pairs of samples whether a tool is slower than its reference. It runs nothing.

The test looks at the logarithms of the pairs' ratios after each new pair, and has three answers. It uses their trimmed
mean, so that a few pairs which other work on the machine has spoilt count for nothing.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from oracles.standalone.measurement import CPU, METRIC, WALL, Measurement
from oracles.standalone.timing import ratio_of

Pair = tuple[float, float]  # The tool's amount, and the reference's.

# The tool is slower if the whole interval lies above the first ratio, and not slower if it lies below the second.
# Two processes of one program differ by a few percent for good, by the layout of their memory.
SLOWER_ABOVE = 1.05
NOT_SLOWER_BELOW = 1.10
# Wall time is so much noisier that a shared machine could seldom clear a tool by the usual bound.
_WALL_NOT_SLOWER_BELOW = 1.20
MOST_PAIRS = 40
# Each look at the pairs is another chance to err, so the interval is a wide one.
_RISK_OF_ONE_LOOK = 0.001
# The share of the pairs that is left out at each end.
_TRIMMED = {CPU: 0.1, WALL: 0.2, METRIC: 0.2}
_PAIRS_TO_CLEAR = 4
# A busy machine can give one side half a core for several pairs in a row, so wall time needs more of them.
_PAIRS_TO_CLAIM = {CPU: 6, WALL: 8, METRIC: 6}
_MOST_HASTY_PAIRS = 5
# A small program is noisier than the original, from which the spread is known.
_LEAST_SPREAD_OF_TIMES = 0.03


class Decision(Enum):
    """What the pairs so far show."""

    SLOWER = auto()
    NOT_SLOWER = auto()
    MEASURE_MORE = auto()


@dataclass(frozen=True)
class Decided:
    """A decision, with the measurement that it rests on."""

    decision: Decision
    measurement: Measurement


def decide(pairs: Sequence[Pair], quantity: str) -> Decided:
    logarithms = _logarithms(pairs)
    if len(pairs) < _PAIRS_TO_CLEAR:
        middle = statistics.median(logarithms)
        return Decided(Decision.MEASURE_MORE, _measurement(pairs, quantity, middle, min(logarithms), max(logarithms)))
    middle, low, high = _interval(logarithms, _TRIMMED[quantity])
    measurement = _measurement(pairs, quantity, middle, low, high, _spread(logarithms))
    # A metric that never varies, such as a size, has no noise to allow for.
    is_exact = quantity == METRIC and len(set(pairs)) == 1
    if measurement.low > (1 if is_exact else SLOWER_ABOVE):
        has_enough = len(pairs) >= _PAIRS_TO_CLAIM[quantity]
        return Decided(Decision.SLOWER if has_enough else Decision.MEASURE_MORE, measurement)
    is_clear = measurement.high < (_WALL_NOT_SLOWER_BELOW if quantity == WALL else NOT_SLOWER_BELOW)
    return Decided(Decision.NOT_SLOWER if is_clear else Decision.MEASURE_MORE, measurement)


def decide_hastily(pairs: Sequence[Pair], known: Measurement, least_ratio: float) -> Decided:
    """Whether the ratio reaches `least_ratio`, going by the spread that is `known` from another file.

    One pair is often enough. A wrong answer costs a search only time, since its result is put to `decide`.
    """
    logarithms = _logarithms(pairs)
    middle = statistics.median(logarithms)
    is_exact = known.quantity == METRIC and known.spread == 0
    spread = 0.0 if is_exact else max(known.spread, _LEAST_SPREAD_OF_TIMES)
    margin = 3 * spread / math.sqrt(len(pairs))
    measurement = _measurement(pairs, known.quantity, middle, middle - margin, middle + margin, spread)
    distance = middle - math.log(least_ratio)
    # One disturbed run must not make a gain, since a search can't take that back.
    least_pairs = 1 if is_exact or distance < 0 else 2 if known.quantity == CPU else 3
    if len(pairs) < least_pairs or (abs(distance) < margin and len(pairs) < _MOST_HASTY_PAIRS):
        return Decided(Decision.MEASURE_MORE, measurement)
    return Decided(Decision.SLOWER if distance >= 0 else Decision.NOT_SLOWER, measurement)


def _interval(logarithms: list[float], trimmed: float) -> tuple[float, float, float]:
    """The trimmed mean, and the bounds of its confidence interval."""
    if min(logarithms) == max(logarithms):
        return logarithms[0], logarithms[0], logarithms[0]
    # It takes a second to import.
    from scipy.stats import mstats

    low, high = map(float, mstats.trimmed_mean_ci(logarithms, (trimmed, trimmed), alpha=_RISK_OF_ONE_LOOK))
    return (low + high) / 2, low, high


def _spread(logarithms: list[float]) -> float:
    """The standard deviation, without the pair that lies furthest out."""
    if min(logarithms) == max(logarithms):
        return 0.0
    middle = statistics.median(logarithms)
    nearest = sorted(logarithms, key=lambda each: abs(each - middle))[:-1]
    # Zero would say that the quantity is exact.
    return max(statistics.stdev(nearest), 0.001)


def _logarithms(pairs: Sequence[Pair]) -> list[float]:
    return [math.log(ratio_of(ours, theirs)) for ours, theirs in pairs]


def _measurement(
    pairs: Sequence[Pair], quantity: str, middle: float, low: float, high: float, spread: float = 0.0
) -> Measurement:
    amount = statistics.median(ours for ours, _ in pairs)
    reference_amount = statistics.median(theirs for _, theirs in pairs)
    ratio, lowest, highest = (math.exp(max(-50, min(each, 50))) for each in (middle, low, high))
    return Measurement(quantity, amount, reference_amount, ratio, lowest, highest, len(pairs), spread)
