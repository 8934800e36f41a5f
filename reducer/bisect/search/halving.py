"""Where to split a range: in the middle of the versions that change what is built."""

from collections.abc import Callable, Sequence


def choices(left: Sequence[str], matters: Callable[[str], bool]) -> list[str]:
    """The version to test, then the likely next ones. The last of `left` is known to be past the change.

    `matters` only steers: the search still ends on two neighbours that were both run.
    """
    if len(left) < 2:
        return []
    mattering = [version for version in left if matters(version)]
    # Among these alone, the last one left and its neighbour still have to be run.
    if mattering and _steps(len(mattering)) + 2 - (mattering == [left[-1]]) <= _steps(len(left)):
        if len(mattering) == 1:
            return [left[-2] if mattering[0] == left[-1] else mattering[0]]
        left = mattering
    middle = (len(left) - 2) // 2
    later = ((middle - 1) // 2, (middle + len(left) - 1) // 2)
    return [left[n] for n in dict.fromkeys((middle, *later)) if 0 <= n < len(left) - 1]


def _steps(count: int) -> int:
    return (count - 1).bit_length()
