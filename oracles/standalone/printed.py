"""Compares what two commands print: numbers as numbers, and the words between them as they are."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

DEFAULT_TOLERANCE = 1e-3
HUGE = 1e30  # stands for an infinite excess, which JSON can't hold
# Below this, a float32 may have lost digits to subnormals on the way, and hardware may flush those to zero.
UNDERFLOW = 2.0**-103
_NUMBER = re.compile(r"(?<![\w.])([-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf))(?![\w.])", re.I)
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}\b")


@dataclass(frozen=True)
class Difference:
    """One result that is not the reference's."""

    index: int  # of the result
    text: str
    excess: float = HUGE  # the worst difference, in tolerances
    gap: float = math.inf  # the largest absolute difference among the values that are past the tolerance
    is_of_form: bool = False  # of count, shape or type, and not of values
    manner: str = ""  # in which the worst value is wrong
    is_small: bool = False  # it would be within the default tolerance of a result of size 1, so it may be only noise


def least_gap(known_gap: float) -> float:
    """How large a small difference has to be, to count as a bug that is known to be so large.

    So a search can't drift from a real bug into noise, and a replay does not take the noise after a fix for the bug.
    """
    return known_gap / 16


def without_faint(found: Sequence[Difference], known_gap: float) -> list[Difference]:
    """Leaves out the small differences that are too faint to be the known bug."""
    return [each for each in found if not each.is_small or each.gap >= least_gap(known_gap)]


def differences(got: str, want: str, rtol: float | None, atol: float | None) -> list[Difference]:
    """All the numbers count as one result."""
    ours, theirs = _split(got), _split(want)
    if [word.split() for word in ours[::2]] != [word.split() for word in theirs[::2]]:
        lines = zip([*got.splitlines(), ""], [*want.splitlines(), ""])
        a, b = next(((a, b) for a, b in lines if a.split() != b.split()), (got, want))
        return [Difference(0, f"output: expected {b[:200]!r}, got {a[:200]!r}")]
    return _differences_of_numbers(ours[1::2], theirs[1::2], rtol, atol)


def numbers(text: str) -> list[float]:
    return [float(number) for number in _split(text)[1::2]]


def last_digit(text: str) -> float:
    """The worth of the last decimal that is printed, where all fractions have the same count of them. Otherwise 0."""
    counts = {len(number.partition(".")[2]) for number in _split(text)[1::2] if re.fullmatch(r"[-+]?\d*\.\d+", number)}
    return 10.0 ** -counts.pop() if len(counts) == 1 else 0.0


def all_finite(text: str) -> bool:
    return all(math.isfinite(number) for number in numbers(text))


def _split(text: str) -> list[str]:
    """Words and numbers by turns."""
    return _NUMBER.split(_ADDRESS.sub("", text))


def _differences_of_numbers(
    got: Sequence[str], want: Sequence[str], rtol: float | None, atol: float | None
) -> list[Difference]:
    are_whole = all(re.fullmatch(r"[-+]?\d{1,18}", number) for number in (*got, *want))
    default = 0 if are_whole else DEFAULT_TOLERANCE
    relative = default if rtol is None else rtol
    widest = default if atol is None else atol
    pairs = [(int(a), int(b)) if are_whole else (float(a), float(b)) for a, b in zip(got, want)]
    size = _size([expected for _, expected in pairs])

    wrong = {}
    is_small = True
    for n, (actual, expected) in enumerate(pairs):
        if actual == expected:
            continue
        absolute = widest
        if atol is None:
            absolute = min(widest, max(default * size, UNDERFLOW))
        excess = _excess(actual, expected, absolute + relative * abs(expected))
        if excess > 1:
            wrong[n] = excess
            is_small = is_small and _excess(actual, expected, widest + relative * abs(expected)) <= 1
    if not wrong:
        return []

    at = max(wrong, key=wrong.__getitem__)
    place = f"[{at}]" if len(pairs) > 1 else ""
    count = f" ({len(wrong)} of {len(pairs)} elements differ)" if len(pairs) > 1 else ""
    text = f"output{place}: expected {pairs[at][1]}, got {pairs[at][0]}{count}"
    gaps = [abs(pairs[n][0] - pairs[n][1]) for n in wrong]
    gap = max(math.inf if math.isnan(each) else each for each in gaps)
    return [Difference(0, text, wrong[at], gap, is_small=is_small)]


def _size(values: Sequence[float]) -> float:
    """As `tolerance.size_of`, for an environment that may have no numpy."""
    below_one = {abs(value) for value in values if 0 < abs(value) < 1}
    if below_one:
        return statistics.median_low(below_one)
    return 0.0 if 0 in values else 1.0


def _excess(got: float, want: float, allowed: float) -> float:
    if got == want or (math.isnan(got) and math.isnan(want)):
        return 0
    return min(HUGE, abs(got - want) / allowed) if allowed and math.isfinite(got - want) else HUGE
