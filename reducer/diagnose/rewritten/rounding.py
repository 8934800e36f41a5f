"""How far a quantised model's results move when values that lie near a tie are rounded the other way.

A fused integer kernel and the same arithmetic in floats differ in the last bits, and so now and then by a whole step.
Both are right. A fault, such as rounding down throughout, moves far more values than that.
"""

from collections.abc import Sequence

import numpy as np

from oracles.standalone import compare
from oracles.standalone.compare import Arrays
from strategies.data import Array


def explained(got: Arrays, want: Arrays, others: Sequence[Arrays]) -> set[int]:
    """The positions of the results that are off by no more than rounding. `others` are those of the tipped models.

    That takes both the largest gap and the overall one, so that one step is allowed in a few places but not in all.
    """
    if not others or any(len(each) != len(want) for each in (got, *others)):
        return set()
    found = set()
    for position, (ours, theirs) in enumerate(zip(compare.in_order_of(want, got).values(), want.values(), strict=True)):
        moved = [list(each.values())[position] for each in others]
        if theirs.dtype.kind in "USO" or any(each.shape != theirs.shape for each in (ours, *moved)):
            continue
        gaps, allowed = _gaps(ours, theirs), np.maximum.reduce([_gaps(each, theirs) for each in moved])
        allowed = np.where(np.isfinite(allowed), allowed, 0)
        is_near = gaps.max(initial=0) <= 1.5 * allowed.max(initial=0)
        if is_near and np.linalg.norm(gaps) <= 2 * np.linalg.norm(allowed):
            found.add(position)
    return found


def _gaps(ours: Array, theirs: Array) -> Array:
    if ours.dtype.kind in "iu" and theirs.dtype.kind in "iu":  # IREE's integers carry no sign.
        ours = ours.astype(theirs.dtype)
    left, right = ours.astype(np.float64).ravel(), theirs.astype(np.float64).ravel()
    with np.errstate(all="ignore"):
        is_equal = (left == right) | (np.isnan(left) & np.isnan(right))
        return np.where(is_equal, 0, abs(left - right))
