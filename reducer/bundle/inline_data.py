"""Writes a repro's input data as Python, so that the text of an issue is enough to reproduce the bug."""

from pathlib import Path

from reducer.bundle.script import INPUTS

_MOST_ELEMENTS = 512


def as_python(inputs: Path) -> str | None:
    """Code that writes the arrays of this `.npz` again, or None if they are too large or have no literals."""
    from oracles.standalone import arrays

    loaded = arrays.load(inputs)
    is_large = sum(array.size for array in loaded.values()) > _MOST_ELEMENTS
    # NumPy gives the kind "V" to types that it does not know itself, such as bfloat16.
    has_unknown_type = any(array.dtype.kind == "V" for array in loaded.values())
    if is_large or has_unknown_type:
        return None
    lines = ["import numpy as np", "from numpy import inf, nan", f'np.savez("{INPUTS}", **{{']
    for name, array in loaded.items():
        values = ", ".join(str(value) if array.dtype.kind == "f" else repr(value.item()) for value in array.flat)
        dtype = "str" if array.dtype.kind == "U" else array.dtype.name
        lines.append(f'    {name!r}: np.array([{values}], "{dtype}").reshape({array.shape}),')
    lines.append("})")
    return "\n".join(lines) + "\n"
