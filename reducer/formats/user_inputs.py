"""Checks the run-time data that the user gave against what the program takes."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracles.standalone import arrays
from reducer.errors import InputError, UnknownDim
from reducer.wording import listed
from strategies.data import Array, from_stored

# The dims and the element type of each input. A dynamic size is None, and so are the dims of an unknown rank.
Wanted = Mapping[str, tuple[Sequence[int | None] | None, np.dtype[Any]]]


def load(path: Path, wanted: Wanted) -> dict[str, Array]:
    """The arrays of an `.npz`, in the program's types. Inputs that it lacks get seeded data later."""
    found = arrays.load(path)
    for name in found:
        if name not in wanted:
            raise InputError(f"{path} has '{name}', which is not an input. The inputs are: {_listed(wanted)}.")
    for name, stored in found.items():
        dims, dtype = wanted[name]
        array = from_stored(stored, dtype)
        where = f"{path}: '{name}'"
        _require_shape(array, dims, where)
        # The strings in a map or in a tensor of text may be of any length, so those are taken as they were stored.
        is_map = dtype.names and array.dtype.names == dtype.names
        is_text = dtype.kind in "OU" and array.dtype.kind == "U"
        if not is_map and not is_text:
            found[name] = _converted(array, dtype, where)
    return found


def _require_shape(array: Array, dims: Sequence[int | None] | None, where: str) -> None:
    if dims is None:
        return
    if len(dims) == array.ndim and all(dim in (None, size) for dim, size in zip(dims, array.shape, strict=True)):
        return
    shape = ", ".join("?" if dim is None else str(dim) for dim in dims)
    raise InputError(f"{where} has shape {list(array.shape)}, and the input takes [{shape}].")


def _converted(array: Array, dtype: np.dtype[Any], where: str) -> Array:
    """The array in the input's type. Any number can become a float, but a float can't become an integer."""
    # numpy gives the types that it does not know itself, such as int4 and bfloat16, the kind "V".
    is_narrow_integer = dtype.kind == "V" and "int" in dtype.name
    if is_narrow_integer and array.dtype.kind in "iub":
        if (array.astype(dtype).astype(np.int64) != array).any():
            raise InputError(f"{where} holds numbers that do not fit the input's type, {dtype}.")
        return array.astype(dtype)
    holds_numbers = array.dtype.kind in "fiub" or "float" in array.dtype.name
    becomes_float = holds_numbers and "float" in dtype.name
    if not becomes_float and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise InputError(f"{where} holds {array.dtype}, and the input takes {dtype}.")
    return array.astype(dtype, copy=False)


def require_known_dims(given: Collection[str], known: Collection[str]) -> None:
    """Refuses a `--dim` that names no dynamic dimension."""
    for name in given:
        if name not in known:
            raise UnknownDim(f"--dim {name} is not a dynamic dimension of an input. Those are: {_listed(known)}.", name)


def _listed(names: Collection[str]) -> str:
    return listed(list(names), 20) or "none"
