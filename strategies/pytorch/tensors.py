"""The data of a tensor: a place in a file, which is read only as far as it is needed, or an array."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from strategies import data
from strategies.data import Array, Datum

SMALL = 1 << 20  # elements that we hold in memory


@dataclass(frozen=True)
class Stored:
    """A weight or an example input of the user's, or a value that a run computed from them."""

    file: Path
    offset: int  # in bytes
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    seeded = False

    @property
    def length(self) -> int:
        """In bytes, from its first element to its last."""
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return span * numpy_type(self.dtype).itemsize if all(self.shape) else 0

    @property
    def array(self) -> Array:
        dtype = numpy_type(self.dtype)
        if not self.length:
            return np.zeros(self.shape, dtype)
        raw = np.memmap(self.file, np.uint8, "r", self.offset, self.length)
        return np.ndarray(self.shape, dtype, raw, strides=[stride * dtype.itemsize for stride in self.strides])


Data = Stored | Datum


def numpy_type(dtype: str) -> np.dtype[Any]:
    if dtype == "bfloat16" or dtype.startswith("float8"):
        import ml_dtypes

        narrow: np.dtype[Any] = np.dtype(getattr(ml_dtypes, dtype))
        return narrow
    return np.dtype("V4" if dtype == "complex32" else dtype)


def contiguous(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[n + 1 :]) for n in range(len(shape)))


def order(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    """The axes as they lie in memory, or none where that is as usual."""
    steps = [stride for size, stride in zip(shape, strides, strict=False) if size > 1]
    if not all(steps) or steps == sorted(steps, reverse=True):
        return ()
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))


def seeded(name: str, dtype: str, shape: tuple[int, ...]) -> Datum:
    """A large one repeats one value, and takes no memory."""
    if math.prod(shape) > SMALL:
        return Datum(np.broadcast_to(np.ones((), numpy_type(dtype)), shape), seeded=True)
    return data.seeded(name, shape, numpy_type(dtype), 0)


def resized(old: Data, shape: tuple[int, ...]) -> Data:
    if isinstance(old, Stored) and math.prod(shape) > SMALL:
        return replace(old, shape=shape)
    if isinstance(old, Datum) and not any(old.array.strides) and old.array.size > 1:
        return seeded("", old.array.dtype.name, shape)
    return old if old.array.shape == shape else Datum(data.resized(Datum(old.array), shape).array, old.seeded)


def without_axis(old: Data, axis: int) -> Data:
    """Its first slice."""
    if isinstance(old, Stored):
        return replace(
            old, shape=old.shape[:axis] + old.shape[axis + 1 :], strides=old.strides[:axis] + old.strides[axis + 1 :]
        )
    return Datum(old.array[(slice(None),) * axis + (0,)], old.seeded)
