"""Tells which 16-bit floats a program may compute in."""

import mmap
import re
from pathlib import Path


def types_in(file: Path) -> tuple[str, ...]:
    """Only MLIR's text spells its types, so any other file may have both."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:4] == b"ML\xefR" or file.suffix.lower() == ".onnx":
            return ("f16", "bf16")
        found = {"f16": re.search(rb"f16\b(?<!bf16)", data) is not None, "bf16": data.find(b"bf16") >= 0}
    return tuple(name for name, is_there in found.items() if is_there)
