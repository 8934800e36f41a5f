"""Compares results with a reference's: shapes, types, then values."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Results = dict[str, Array] | str  # named arrays from a built-in tool, or what a command printed

TOLERANCE = {"float16": 1e-2, "bfloat16": 5e-2}
DEFAULT_TOLERANCE = 1e-3
HUGE = 1e30  # stands for an infinite excess, which JSON can't hold
_NUMBER = re.compile(r"(?<![\w.])([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf))(?![\w.])", re.I)
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}\b")


@dataclass(frozen=True)
class Difference:
    index: int  # of the result
    text: str
    excess: float = HUGE  # the worst difference, in tolerances
    gap: float = math.inf  # the largest absolute difference


def differences(got: Results, want: Results, rtol: float | None, atol: float | None) -> list[Difference]:
    """One entry for each result that differs. NaNs in the same places are equal."""
    if isinstance(got, str) or isinstance(want, str):
        assert isinstance(got, str) and isinstance(want, str)
        return _text_differences(got, want, rtol, atol)
    if len(got) != len(want):
        return [Difference(0, f"expected {len(want)} results, got {len(got)}")]
    pairs = enumerate(zip(got.values(), want.items(), strict=True))
    found = (_difference(n, name, ours, theirs, rtol, atol) for n, (ours, (name, theirs)) in pairs)
    return [difference for difference in found if difference]


def all_finite(results: Results) -> bool:
    if isinstance(results, str):
        return all(math.isfinite(float(number)) for number in _NUMBER.findall(results))
    return all(np.isfinite(array).all() for array in results.values() if is_float(array))


def is_float(array: Array) -> bool:
    return "float" in array.dtype.name


def nudged(inputs: dict[str, Array], seed: int) -> dict[str, Array]:
    """The inputs with each float moved by a few units in its last place."""
    rng = np.random.default_rng(seed)

    def nudge(array: Array) -> Array:
        step = 2.0**-21 if array.dtype.itemsize > 2 else 2.0**-10
        signs = rng.integers(0, 2, array.shape, np.int8) * 2 - 1
        return np.asarray(array * (1 + step * signs)).astype(array.dtype)

    return {name: nudge(array) if is_float(array) else array for name, array in inputs.items()}


def explained(found: Sequence[Difference], want: Results, moved: Results) -> set[int]:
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


def _text_differences(got: str, want: str, rtol: float | None, atol: float | None) -> list[Difference]:
    """Numbers are compared as numbers, and the words between them as they are."""
    ours, theirs = (_NUMBER.split(_ADDRESS.sub("", text)) for text in (got, want))
    if [word.split() for word in ours[::2]] != [word.split() for word in theirs[::2]]:
        lines = zip([*got.splitlines(), ""], [*want.splitlines(), ""], strict=False)
        a, b = next(((a, b) for a, b in lines if a.split() != b.split()), (got, want))
        return [Difference(0, f"output: expected {b[:200]!r}, got {a[:200]!r}")]
    numbers = ours[1::2], theirs[1::2]
    whole = all(re.fullmatch(r"[-+]?\d{1,18}", number) for side in numbers for number in side)
    ours_array, theirs_array = (np.array([int(n) if whole else float(n) for n in side]).squeeze() for side in numbers)
    found = _difference(0, "output", ours_array, theirs_array, rtol, atol)
    return [found] if found else []
