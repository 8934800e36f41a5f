"""Run-time data for a program's inputs: seeded, and cut to size as the program shrinks."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SETS = 4  # different sets of seeded inputs
DEFAULT_DIM = 2
TRACE_ELEMENTS = 1 << 25  # the most that is recorded of a run


@dataclass(frozen=True, eq=False)
class Datum:
    """The data of one value."""

    array: Array
    seeded: bool = False  # made up by us, and so free of the owner's weights and data


def seeded(name: str, shape: Sequence[int], dtype: np.dtype[Any], which: int, below: int | None = None) -> Datum:
    """Set 0 has both signs, set 1 is positive, set 2 is wide and set 3 is small. Integers stay `below`."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), which])
    values: Any
    if dtype.kind == "b":
        values = rng.integers(0, 2, shape, np.int8)
    elif dtype.kind in "iu":
        low, high = ((0, 2), (1, 3), (0, 8), (1, 2))[which % SETS]
        values = rng.integers(0, max(below, 1), shape) if below else rng.integers(low, high, shape)
    elif dtype.kind in "UO":
        return Datum(np.asarray(rng.choice(["a", "b", "c"], shape)), seeded=True)
    else:
        values = rng.standard_normal(shape, np.float32)
        values = (values, abs(values) + 0.25, values * 8, values / 8)[which % SETS]
        values = np.round(values * 256) / 256  # exact in every float type, and short in print
    return Datum(np.asarray(values).astype(dtype), seeded=True)


def resized(datum: Datum, shape: Sequence[int | None]) -> Datum:
    """The corner of the data that has this shape. Data that is too small is repeated."""
    array = datum.array
    while array.ndim > len(shape) and array.size:
        array = array[0]
    array = np.asarray(array).reshape((1,) * (len(shape) - array.ndim) + array.shape[-len(shape) or array.ndim :])
    sizes = [have if want is None else want for have, want in zip(array.shape, shape, strict=True)]
    corner = array[tuple(map(slice, sizes))] if sizes else array
    if list(corner.shape) != sizes:
        corner = np.resize(corner, sizes)
    return datum if corner.shape == datum.array.shape else Datum(np.array(corner), datum.seeded)


def size_plans(sizes: Collection[int]) -> list[tuple[tuple[int, int], ...]]:
    """Ways to map sizes to smaller ones, boldest first: all to 1, all to small distinct ones, then singly."""
    found = sorted(sizes)
    plans = [tuple((size, 1) for size in found), tuple((size, n) for n, size in enumerate(found, 2) if n < size)]
    for size in reversed(found):
        smaller = (1, 2, size // 8 if size >= 32 else size, size // 2 if size >= 8 else size)
        plans += [((size, new),) for new in smaller if new < size]
    return [plan for plan in dict.fromkeys(plans) if plan]
