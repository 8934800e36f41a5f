"""Checks the run-time data that the user gave against what the program takes."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracles.standalone import arrays
from reducer.errors import InputError, UnknownDim
from reducer.wording import listed
from strategies.data import Array, from_stored

Wanted = Mapping[str, tuple[Sequence[int | None] | None, np.dtype[Any]]]


def load(path: Path, wanted: Wanted) -> dict[str, Array]:
    """The arrays of an `.npz`, in the program's types. Inputs that it lacks get seeded data later."""
    found = arrays.load(path)
    if unknown := [name for name in found if name not in wanted]:
        raise InputError(f"{path} has '{unknown[0]}', which is not an input. The inputs are: {_listed(wanted)}.")
    for name, array in found.items():
        dims, dtype = wanted[name]
        array = from_stored(array, dtype)
        if dims is not None and (
            len(dims) != array.ndim or any(d not in (None, n) for d, n in zip(dims, array.shape, strict=True))
        ):
            shape = ", ".join("?" if dim is None else str(dim) for dim in dims)
            raise InputError(f"{path}: '{name}' has shape {list(array.shape)}, and the input takes [{shape}].")
        is_float = "float" in dtype.name and (array.dtype.kind in "fiub" or "float" in array.dtype.name)
        if dtype.names and array.dtype.names == dtype.names:  # a map, whose strings may be of any length
            continue
        if dtype.kind == "V" and "int" in dtype.name and array.dtype.kind in "iub":
            if (array.astype(dtype).astype(np.int64) != array).any():
                raise InputError(f"{path}: '{name}' holds numbers that do not fit the input's type, {dtype}.")
            array = array.astype(dtype)
        if dtype.kind in "OU" and array.dtype.kind == "U":
            continue
        if not (is_float or np.can_cast(array.dtype, dtype, "same_kind")):
            raise InputError(f"{path}: '{name}' holds {array.dtype}, and the input takes {dtype}.")
        found[name] = array.astype(dtype, copy=False)
    return found


def require_known_dims(given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UnknownDim(f"--dim {name} is not a dynamic dimension of an input. Those are: {_listed(known)}.", name)


def _listed(names: Collection[str]) -> str:
    return listed(list(names), 20) or "none"
