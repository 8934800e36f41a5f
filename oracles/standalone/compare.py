"""Compares results with a reference's: shapes, types, then values."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .arrays import Array
from .printed import DEFAULT_TOLERANCE, HUGE, Difference

TOLERANCE = {"float16": 1e-2, "bfloat16": 5e-2}
Arrays = dict[str, Array]


def differences(
    got: Arrays, want: Arrays, rtol: float | None, atol: float | None, signless: bool = False
) -> list[Difference]:
    """One entry for each result that differs. NaNs in the same places are equal."""
    if len(got) != len(want):
        return [Difference(0, f"expected {len(want)} results, got {len(got)}")]
    found = (
        _difference(n, name, _like(ours, theirs) if signless else ours, theirs, rtol, atol)
        for n, (ours, (name, theirs)) in enumerate(zip(got.values(), want.items()))
    )
    return [difference for difference in found if difference]


def all_finite(results: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in results.values() if is_float(array))


def is_float(array: Array) -> bool:
    return "float" in array.dtype.name


def nudged(inputs: Arrays, seed: int) -> Arrays:
    """The inputs with each float moved by a few units in its last place."""
    rng = np.random.default_rng(seed)

    def nudge(array: Array) -> Array:
        step = 2.0**-21 if array.dtype.itemsize > 2 else 2.0**-10
        signs = rng.integers(0, 2, array.shape, np.int8) * 2 - 1
        return np.asarray(array * (1 + step * signs)).astype(array.dtype)

    return {name: nudge(array) if is_float(array) else array for name, array in inputs.items()}


def explained(found: Sequence[Difference], want: Arrays, moved: Arrays) -> set[int]:
    """The differing results that the reference itself moves about as far, between `want` and `moved`."""
    gaps = {difference.index: difference.gap for difference in differences(moved, want, 0, 0)}
    return {d.index for d in found if d.index in gaps and gaps[d.index] >= d.gap / 2}


def _difference(
    index: int, name: str, got: Array, want: Array, rtol: float | None, atol: float | None
) -> Difference | None:
    if got.shape != want.shape:
        return Difference(index, f"{name}: expected shape {list(want.shape)}, got {list(got.shape)}")
    if got.dtype != want.dtype and not (got.dtype.kind == want.dtype.kind == "U"):
        return Difference(index, f"{name}: expected type {want.dtype}, got {got.dtype}")
    wrong = np.asarray(got != want)
    if not wrong.any():
        return None
    excess, gap = np.full(int(wrong.sum()), HUGE), np.array([math.inf])
    if want.dtype.kind not in "USO":
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        ours, theirs = got[wrong].astype(wide), want[wrong].astype(wide)
        exact = want.dtype.kind in "iub"
        default = 0.0 if exact else TOLERANCE.get(want.dtype.name, DEFAULT_TOLERANCE)
        with np.errstate(all="ignore"):
            gap = np.nan_to_num(np.abs(ours - theirs), nan=math.inf, posinf=math.inf)
            gap = np.maximum(gap, 1) if exact else np.where(np.isnan(ours) & np.isnan(theirs), 0, gap)
            allowed = (default if atol is None else atol) + (default if rtol is None else rtol) * abs(theirs)
            excess = np.where(gap == 0, 0, np.nan_to_num(gap / allowed, nan=HUGE, posinf=HUGE))
    if excess.max() <= 1:
        return None
    worst = int(excess.argmax())
    at = np.unravel_index(np.flatnonzero(wrong)[worst], want.shape) if want.ndim else ()
    place = f"{name}{[int(n) for n in at] if at else ''}"
    count = f" ({int((excess > 1).sum())} of {want.size} elements differ)" if want.size > 1 else ""
    text = f"{place}: expected {want[at]!s}, got {got[at]!s}{count}"
    return Difference(index, text, float(min(excess[worst], HUGE)), float(gap.max()))


def _like(ours: Array, theirs: Array) -> Array:
    """In the other side's type, where they differ only as IREE's ABI makes them: it has no signs, and demotes f64."""
    if {ours.dtype.kind, theirs.dtype.kind} <= set("iub") and ours.itemsize == theirs.itemsize:
        return ours.view(theirs.dtype)
    return ours.astype(theirs.dtype) if {ours.dtype.name, theirs.dtype.name} == {"float32", "float64"} else ours
