"""Reads and writes `.npz` files of inputs and results."""

from __future__ import annotations

import tokenize
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import parsing, zips
from .errors import InputError

Array = NDArray[Any]
_FROM_A_LIBRARY = 2  # what `dtype.isbuiltin` is for the types of ml_dtypes


def load(path: Path) -> dict[str, Array]:
    try:
        zips.require_safe_to_unpack(path)
        # NumPy parses each array's header as Python.
        with zipfile.ZipFile(path) as archive, parsing.LOCK:
            return {
                name.removesuffix(".npy"): _typed(np.lib.format.read_array(archive.open(name)))
                for name in archive.namelist()
            }
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except MemoryError:
        raise InputError(f"{path} is damaged, or has an array that is too large for this machine's memory.") from None
    except (*zips.DAMAGE, SyntaxError, tokenize.TokenError, TypeError) as error:  # an array's header is Python
        if "allow_pickle" in str(error):
            raise InputError(f"{path} holds pickled objects. Save plain arrays with numpy.savez.") from None
        raise InputError(f"{path} is damaged, or is not an .npz file ({error}). Write it with numpy.savez.") from None


def save(path: Path, arrays: Mapping[str, Array]) -> None:
    """Unlike `numpy.savez`, this takes any name as a key, and the same arrays give the same bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _storable(np.asarray(array)), allow_pickle=False)


def _storable(array: Array) -> Array:
    """`.npy` has no names for the types of ml_dtypes. One of a byte goes as a record that is named for it."""
    is_narrow = array.dtype.isbuiltin == _FROM_A_LIBRARY and array.itemsize == 1
    return array.view([(array.dtype.name, "u1")]) if is_narrow else array


def _typed(array: Array) -> Array:
    """Two plain bytes are bfloat16."""
    if array.dtype.names and array.itemsize == 1:
        return array.view(narrow(array.dtype.names[0]))
    return array.view(bfloat16()) if array.dtype == np.dtype("V2") else array


def narrow(name: str) -> np.dtype[Any]:
    import ml_dtypes  # it takes over a second

    return np.dtype(getattr(ml_dtypes, name, "V1"))


def bfloat16() -> np.dtype[Any]:
    return narrow("bfloat16")
