"""How far a value may be from the reference's. By default, that follows the type and the size of its result."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .arrays import Array
from .printed import DEFAULT_TOLERANCE, UNDERFLOW

OF_HALF_FLOATS = {"float16": 1e-2, "bfloat16": 5e-2}
_OF_ONE_BYTE_FLOATS = 0.25  # a unit in the last place of the coarsest float8
# The distance from 1 to the next float.
EPSILON = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
SMALLEST_NORMAL_FLOAT16 = 2.0**-14
_MOST_SAMPLED = 1 << 16


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.name.startswith(("int", "uint", "bool"))


def default_for(dtype: np.dtype[Any]) -> float:
    """The relative tolerance, which is also the absolute one for a result of size 1 or more."""
    if is_integer(dtype):
        return 0.0
    if dtype.itemsize == 1:
        return _OF_ONE_BYTE_FLOATS
    return OF_HALF_FLOATS.get(dtype.name, DEFAULT_TOLERANCE)


def widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def gaps(got: Array, want: Array) -> Array:
    """The distance at each place. Two NaNs have none, and a NaN is infinitely far from anything else."""
    ours, theirs = widened(got), widened(want)
    with np.errstate(all="ignore"):
        distance = np.nan_to_num(np.abs(ours - theirs), nan=math.inf, posinf=math.inf)
    if is_integer(want.dtype):
        return np.where(got == want, 0, np.maximum(distance, 1))  # float64 can't tell large integers apart
    return np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, distance)


def median_magnitude(result: Array, below: float = math.inf) -> float | None:
    """Of the values that are not 0. A value that repeats, as in a mask or a padding, counts once."""
    magnitudes = np.abs(result if result.dtype.kind in "fc" else result.astype(np.float32)).ravel()
    with np.errstate(invalid="ignore"):
        magnitudes = magnitudes[(magnitudes > 0) & (magnitudes < below)]
    if magnitudes.size > _MOST_SAMPLED:
        magnitudes = np.random.default_rng(0).choice(magnitudes, _MOST_SAMPLED)
    distinct = np.unique(magnitudes)
    return float(distinct[(distinct.size - 1) // 2]) if distinct.size else None


def size_of(result: Array) -> float:
    """The size that the absolute tolerance follows, from 0 to 1.

    Only values below 1 count, so that outliers, masks and coordinates don't hide the probabilities beside them.
    """
    median = median_magnitude(result, below=1)
    if median is not None:
        return median
    return 0.0 if (result == 0).any() else 1.0


def absolute(result: Array, got: Array, want: Array, *, may_be_demoted: bool) -> Array | float:
    """The default absolute tolerance for some values, `got` and `want`, of the reference's `result`."""
    default = default_for(result.dtype)
    if is_integer(result.dtype):
        return default
    scaled = default * size_of(result)
    if result.dtype.itemsize == 1:
        return min(default, max(scaled, _smallest_step(result.dtype)))
    if result.dtype == np.float16:
        # Its subnormals are too common to be ignored. They may be flushed to zero, or be off by a few steps.
        ours, theirs = np.abs(widened(got)), np.abs(widened(want))
        is_flushed = (np.minimum(ours, theirs) == 0) & (np.maximum(ours, theirs) < SMALLEST_NORMAL_FLOAT16)
        return np.where(is_flushed, default, max(scaled, 4 * _smallest_step(result.dtype)))
    is_double = result.dtype in (np.float64, np.complex128) and not may_be_demoted
    return max(scaled, 2.0**-970 if is_double else UNDERFLOW)


def _smallest_step(dtype: np.dtype[Any]) -> float:
    """The smallest subnormal, which is the float whose bits are 1."""
    return float(np.ones(1, f"u{dtype.itemsize}").view(dtype)[0])
