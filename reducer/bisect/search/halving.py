"""Where to split a range: near its middle, at a version that matters and is quick to build."""

import math
from collections.abc import Sequence


class Costs:
    """What is known of the work of going from version to version. By default, nothing."""

    def matters(self, version: str) -> bool:
        """False where the version seems to be built from the same files as the one before it."""
        return True

    def seconds(self, current: str, versions: Sequence[str]) -> list[float]:
        """The time to build each of `versions`, after `current`."""
        return [1.0] * len(versions)


EQUAL = Costs()


def choices(left: Sequence[str], current: str, costs: Costs) -> list[str]:
    """The version to test, then the likely next ones. The last of `left` is known to be past the change.

    `costs` only steer: the search still ends on two neighbours that were both run.
    """
    if len(left) < 2:
        return []
    mattering = [version for version in left if costs.matters(version)]
    # Among these alone, the last one left and its neighbour still have to be run.
    if mattering and _steps(len(mattering)) + 2 - (mattering == [left[-1]]) <= _steps(len(left)):
        if len(mattering) == 1:
            return [left[-2] if mattering[0] == left[-1] else mattering[0]]
        left = mattering
    count, middle = len(left), (len(left) - 2) // 2
    # Any split will do that leaves no more steps than the middle does, at worst.
    most = 2 ** (_steps(count) - 1)
    places = sorted(range(count - most - 1, most), key=lambda n: abs(n - middle))
    seconds = costs.seconds(current, [left[n] for n in places])
    _, best = min(zip(seconds, places, strict=True), key=lambda each: each[0] / _bits((each[1] + 1) / count))
    later = ((best - 1) // 2, (best + count - 1) // 2)
    return [left[n] for n in dict.fromkeys((best, *later)) if 0 <= n < count - 1]


def _steps(count: int) -> int:
    return (count - 1).bit_length()


def _bits(share: float) -> float:
    """What a test tells, if it splits the range at `share`."""
    return round(-share * math.log2(share) - (1 - share) * math.log2(1 - share), 12)
