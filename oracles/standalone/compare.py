"""Compares results with a reference's: shapes, types, then values."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from .arrays import Array
from .printed import DEFAULT_TOLERANCE, HUGE, Difference

TOLERANCE = {"float16": 1e-2, "bfloat16": 5e-2}
ONE_BYTE_TOLERANCE = 0.25  # a unit in the last place of the coarsest float8
Arrays = dict[str, Array]


def differences(
    got: Arrays, want: Arrays, rtol: float | None, atol: float | None, signless: bool = False
) -> list[Difference]:
    """One entry for each result that differs. NaNs in the same places are equal."""
    if len(got) != len(want):
        return [Difference(0, f"expected {len(want)} results, got {len(got)}", is_of_form=True)]
    got = in_order_of(want, got)
    found = (
        _difference(n, name, *(_alike(ours, theirs) if signless else (ours, theirs)), rtol, atol)
        for n, (ours, (name, theirs)) in enumerate(zip(got.values(), want.items()))
    )
    return [difference for difference in found if difference]


def in_order_of(want: Arrays, got: Arrays) -> Arrays:
    """Results go by name where both sides use the same names, and otherwise by position."""
    return {name: got[name] for name in want} if got.keys() == want.keys() else got


def all_finite(results: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in results.values() if is_float(array))


def is_float(array: Array) -> bool:
    return "float" in array.dtype.name


def nudged(inputs: Arrays, seed: int, keeps_whole: bool = False) -> Arrays:
    """The inputs with each float moved by a few units in its last place."""
    rng = np.random.default_rng(seed)

    def nudge(array: Array) -> Array:
        if keeps_whole and (array == np.round(array)).all():
            return array
        step = 2.0**-21 if array.dtype.itemsize > 2 else 2.0**-10
        signs = rng.integers(0, 2, array.shape, np.int8) * 2 - 1
        with np.errstate(over="ignore"):
            moved = np.asarray(array * (1 + step * signs)).astype(array.dtype)
        return np.where(np.isfinite(moved), moved, array)  # masks often hold the type's largest value

    return {name: nudge(array) if is_float(array) else array for name, array in inputs.items()}


def explained(found: Sequence[Difference], want: Arrays, moved: Arrays) -> set[int]:
    """The differing results that the reference itself moves about as far, between `want` and `moved`."""
    gaps = {difference.index: difference.gap for difference in differences(moved, want, 0, 0)}
    return {d.index for d in found if d.index in gaps and gaps[d.index] >= d.gap / 2}


def in_types_of(want: Arrays, wide: Arrays) -> Arrays:
    """Results that were computed in float64, rounded as the others are."""
    with np.errstate(over="ignore"):
        return {
            name: array.astype(want[name].dtype) if name in want and array.dtype.char in "dD" else array
            for name, array in wide.items()
        }


def within_rounding(
    found: Sequence[Difference], got: Arrays, want: Arrays, inputs: Arrays, types: Collection[str] = ("f16", "bf16")
) -> set[int]:
    """The differing results that rounding to 16 bits can explain, where the reference did without it.

    A sum of n terms loses up to n/2 roundings of its largest value, and the longest axis stands for n.
    `types` are those that the program may compute in. Only f16 overflows where f32 does not.
    """
    got = in_order_of(want, got)
    tensors = [*inputs.values(), *got.values()]
    unit = 2.0**-8 if "bf16" in types else 2.0**-11
    roundings = max([32, *(size for array in tensors for size in array.shape)]) / 2
    explained = set()
    for difference in found if len(got) == len(want) else ():
        ours, theirs = (list(side.values())[difference.index] for side in (got, want))
        if ours.shape == theirs.shape and is_float(theirs):
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            overflows = "f16" in types and not np.isfinite(ours).all()
            if overflows or difference.gap <= unit * roundings * float(largest):
                explained.add(difference.index)
    return explained


def _is_integer(array: Array) -> bool:
    return array.dtype.name.startswith(("int", "uint", "bool"))


def _difference(
    index: int, name: str, got: Array, want: Array, rtol: float | None, atol: float | None
) -> Difference | None:
    if got.shape != want.shape:
        return Difference(index, f"{name}: expected shape {list(want.shape)}, got {list(got.shape)}", is_of_form=True)
    if got.dtype != want.dtype and not (got.dtype.kind == want.dtype.kind == "U"):
        return Difference(index, f"{name}: expected type {want.dtype}, got {got.dtype}", is_of_form=True)
    wrong = np.asarray(got != want)
    if not wrong.any():
        return None
    excess, gap = np.full(int(wrong.sum()), HUGE), np.array([math.inf])
    if want.dtype.kind not in "USO":
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        ours, theirs = got[wrong].astype(wide), want[wrong].astype(wide)
        exact = _is_integer(want)
        default = ONE_BYTE_TOLERANCE if want.itemsize == 1 else TOLERANCE.get(want.dtype.name, DEFAULT_TOLERANCE)
        default = 0.0 if exact else default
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
    manner = "" if want.dtype.kind in "USOc" else _manner(float(got[at]), float(want[at]))
    return Difference(index, text, float(min(excess[worst], HUGE)), float(gap.max()), manner=manner)


def _manner(got: float, want: float) -> str:
    if not (math.isfinite(got) and math.isfinite(want)):
        return "not finite"
    if not (got and want):
        return "zero for another value" if want else "another value for zero"
    return "of the other sign" if got * want < 0 else "too large" if abs(got) > abs(want) else "too small"


def _alike(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """In one type, where they differ only as IREE's ABI makes them: it has no signs, and changes floats' widths."""
    if _is_integer(ours) and _is_integer(theirs) and ours.itemsize == theirs.itemsize:
        return ours.view(theirs.dtype), theirs
    if ours.dtype.name in TOLERANCE and theirs.dtype == np.float32:
        with np.errstate(over="ignore"):
            return ours, theirs.astype(ours.dtype)
    is_demoted = {ours.dtype.name, theirs.dtype.name} == {"float32", "float64"}
    return ours.astype(theirs.dtype) if is_demoted else ours, theirs
