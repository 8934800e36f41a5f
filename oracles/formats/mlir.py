"""MLIR, which compilers take as it is."""

import mmap
import re
from pathlib import Path

from oracles.formats.base import ToolFormat


class Mlir(ToolFormat):
    """Its reference is IREE's vmvx backend."""

    reference = "iree"

    def half_floats(self, file: Path) -> tuple[str, ...]:
        """Only text spells its types, so bytecode may have both."""
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:4] == b"ML\xefR":
                return super().half_floats(file)
            found = {"f16": re.search(rb"f16\b(?<!bf16)", data) is not None, "bf16": data.find(b"bf16") >= 0}
        return tuple(name for name, is_there in found.items() if is_there)
