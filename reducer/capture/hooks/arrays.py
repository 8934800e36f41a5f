"""Writes the arrays of one call to a file, as fast as they can be copied.

The file has the length of a header, the header in JSON, and then the bytes of each array in turn.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from . import journal

# What the header says of an array, and its bytes. Those are None for a number, and for a weight that is stored apart.
Entry = tuple[dict[str, Any], Any]
LENGTH_BYTES = 8
_LARGE = 1 << 24


def write(path: str, entries: list[Entry]) -> None:
    buffers = [data for _, data in entries if data is not None]
    size = sum(map(len, buffers))
    if size > _LARGE:
        journal.require_room(size)
    header = json.dumps([about if data is None else {**about, "bytes": len(data)} for about, data in entries]).encode()
    # Writing over the last step's file is several times as fast as emptying it or replacing it.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
        file.write(len(header).to_bytes(LENGTH_BYTES, "little") + header)
        file.writelines(buffers)


def of_numpy(values: Mapping[str, Any]) -> list[Entry]:
    import numpy as np

    entries: list[Entry] = []
    for name, value in values.items():
        array = np.asarray(value, order="C")
        if array.dtype.kind in "OS":
            if not all(isinstance(each, (str, bytes)) for each in array.flat):
                raise journal.CannotRecord(f"{name} is a {type(value).__name__}, and no array")
            array = array.astype(str)
        # numpy has no code for the types of ml_dtypes, such as bfloat16.
        dtype = array.dtype.name if array.dtype.isbuiltin == 2 else array.dtype.str
        entries.append(({"name": name, "dtype": dtype, "shape": array.shape}, array.reshape(-1).view(np.uint8)))
    return entries
