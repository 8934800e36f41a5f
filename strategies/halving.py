"""Searches in few runs: for the first point at which something holds, and for the fewest items that have an effect."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def boundary(low: int, high: int, holds: Callable[[int], bool | None]) -> tuple[int, int]:
    """It is false at `low` and true at `high`. The nearest such pair: only points that give None lie between them."""
    unknown: set[int] = set()
    while left := [n for n in range(low + 1, high) if n not in unknown]:
        if (answer := holds(middle := left[(len(left) - 1) // 2])) is None:
            unknown.add(middle)
        else:
            low, high = (low, middle) if answer else (middle, high)
    return low, high


def fewest(items: Sequence[T], suffice: Callable[[list[T]], bool]) -> list[T]:
    """Those of `items` that suffice, of which none can be spared, the earlier ones preferred. All together suffice."""
    needed, left = list[T](), list(items)
    while left:
        _, count = boundary(0, len(left), lambda n: suffice([*needed, *left[:n]]))  # noqa: B023
        needed.append(left[count - 1])
        left = left[: count - 1]
        if left and suffice(needed):
            break
    return needed[::-1]
