"""Compares results with a reference's: shapes, types, then values."""

from __future__ import annotations

import math

import numpy as np

from . import tolerance
from .arrays import Array
from .printed import HUGE, Difference

Arrays = dict[str, Array]


def differences(
    got: Arrays, want: Arrays, rtol: float | None, atol: float | None, signless: bool = False
) -> list[Difference]:
    """One entry for each result that differs. NaNs in the same places are equal."""
    if len(got) != len(want):
        return [Difference(0, f"expected {len(want)} results, got {len(got)}", is_of_form=True)]
    found = []
    for index, (name, (ours, theirs)) in enumerate(zip(want, paired(got, want, signless=signless))):
        difference = _difference(index, name, ours, theirs, rtol, atol, signless=signless)
        if difference:
            found.append(difference)
    return found


def paired(got: Arrays, want: Arrays, *, signless: bool) -> list[tuple[Array, Array]]:
    """Each result of the tool with the reference's."""
    pairs = zip(in_order_of(want, got).values(), want.values())
    return [_alike(ours, theirs) if signless else (ours, theirs) for ours, theirs in pairs]


def in_order_of(want: Arrays, got: Arrays) -> Arrays:
    """Results go by name where both sides use the same names, and otherwise by position."""
    return {name: got[name] for name in want} if got.keys() == want.keys() else got


def all_finite(results: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in results.values() if is_float(array) or array.dtype.kind == "c")


def is_float(array: Array) -> bool:
    return "float" in array.dtype.name


def wrong_places(
    got: Array, want: Array, rtol: float | None, atol: float | None, *, signless: bool = False
) -> tuple[Array, Array]:
    """The flat positions of the values that are past the tolerance, and how many tolerances each is off."""
    places = np.flatnonzero(got != want)
    if not places.size or want.dtype.kind in "USO":
        return places, np.full(places.size, HUGE)
    ours, theirs = got.reshape(-1)[places], want.reshape(-1)[places]
    relative = tolerance.default_for(want.dtype) if rtol is None else rtol
    absolute = tolerance.absolute(want, ours, theirs, may_be_demoted=signless) if atol is None else atol
    gaps = tolerance.gaps(ours, theirs)
    with np.errstate(all="ignore"):
        allowed = absolute + relative * np.abs(tolerance.widened(theirs))
        excess = np.where(gaps == 0, 0, np.nan_to_num(gaps / allowed, nan=HUGE, posinf=HUGE))
    return places[excess > 1], excess[excess > 1]


def _difference(
    index: int, name: str, got: Array, want: Array, rtol: float | None, atol: float | None, *, signless: bool
) -> Difference | None:
    if got.shape != want.shape:
        return Difference(index, f"{name}: expected shape {list(want.shape)}, got {list(got.shape)}", is_of_form=True)
    if got.dtype != want.dtype and not (got.dtype.kind == want.dtype.kind == "U"):
        return Difference(index, f"{name}: expected type {want.dtype}, got {got.dtype}", is_of_form=True)
    places, excess = wrong_places(got, want, rtol, atol, signless=signless)
    if not places.size:
        return None

    at = np.unravel_index(places[excess.argmax()], want.shape) if want.ndim else ()
    place = f"{name}{[int(n) for n in at] if at else ''}"
    count = f" ({places.size} of {want.size} elements differ)" if want.size > 1 else ""
    text = f"{place}: expected {want[at]!s}, got {got[at]!s}{count}"
    if want.dtype.kind in "USO":
        return Difference(index, text)

    ours, theirs = got.reshape(-1)[places], want.reshape(-1)[places]
    is_small = atol is None and not wrong_places(ours, theirs, rtol, tolerance.default_for(want.dtype))[0].size
    return Difference(
        index,
        text,
        excess=float(min(excess.max(), HUGE)),
        gap=float(tolerance.gaps(ours, theirs).max()),
        manner="" if want.dtype.kind == "c" else _manner(float(got[at]), float(want[at])),
        is_small=is_small,
    )


def _manner(got: float, want: float) -> str:
    if not (math.isfinite(got) and math.isfinite(want)):
        return "not finite"
    if not (got and want):
        return "zero for another value" if want else "another value for zero"
    if (got < 0) != (want < 0):
        return "of the other sign"
    return "too large" if abs(got) > abs(want) else "too small"


def _alike(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """In one type, where they differ only as IREE's ABI makes them: it has no signs, and changes floats' widths."""
    are_integers = tolerance.is_integer(ours.dtype) and tolerance.is_integer(theirs.dtype)
    if are_integers and ours.itemsize == theirs.itemsize:
        return ours.view(theirs.dtype), theirs
    if ours.dtype.name in tolerance.OF_HALF_FLOATS and theirs.dtype == np.float32:
        with np.errstate(over="ignore"):
            return ours, theirs.astype(ours.dtype)
    is_demoted = {ours.dtype.name, theirs.dtype.name} == {"float32", "float64"}
    return ours.astype(theirs.dtype) if is_demoted else ours, theirs
