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
_FROM_A_LIBRARY = 2  # what `dtype.isbuiltin` is for the types of ml_dtypes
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
    if dtype.names:  # a map, whose keys must differ
        entries = np.zeros(shape, dtype)
        keys = np.arange(entries.size).reshape(shape)
        entries["key"], entries["value"] = keys, seeded(name, shape, dtype["value"], which).array
        return Datum(entries, seeded=True)
    if dtype.kind == "b":
        values = rng.integers(0, 2, shape, np.int8)
    elif dtype.name.startswith(("int", "uint")):
        low, high = ((0, 2), (1, 3), (0, 8), (1, 2))[which % SETS]
        values = rng.integers(0, max(below, 1), shape) if below else rng.integers(low, high, shape)
        values = values % 2 if dtype.name.endswith("int2") else values
    elif dtype.kind in "UO":
        return Datum(np.asarray(rng.choice(["a", "b", "c"], shape)), seeded=True)
    else:
        values = rng.standard_normal(shape, np.float32)
        values = (values, abs(values) + 0.25, values * 8, values / 8)[1 if "e8m0" in dtype.name else which % SETS]
        values = np.round(values * 256) / 256  # exact in every float type, and short in print
    return Datum(np.asarray(values).astype(dtype), seeded=True)


def to_stored(array: Array) -> Array:
    """As an `.npz` can hold it. That has no names for bfloat16 and narrower types, which go as bytes.

    A type of one byte is a record of one field, which is named for the type.
    """
    if array.dtype.kind == "O":
        return array.astype(str)
    if array.dtype.isbuiltin != _FROM_A_LIBRARY:
        return array
    return array.view([(array.dtype.name, "u1")] if array.itemsize == 1 else f"V{array.itemsize}")


def from_stored(array: Array, dtype: np.dtype[Any]) -> Array:
    """Gives plain bytes their type back, if they fit it. Any other array is returned as it is."""
    fits = dtype.isbuiltin == _FROM_A_LIBRARY and array.dtype in (f"V{dtype.itemsize}", [(dtype.name, "u1")])
    return array.view(dtype) if fits else array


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
