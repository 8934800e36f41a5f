"""MLIR, which compilers take as it is."""

import mmap
import re
from pathlib import Path

from oracles.formats.base import ToolFormat
from oracles.job import Variant

_BYTECODE = b"ML\xefR"
_MOST_BYTES_WIDENED = 32 << 20
# In any dialect. Tools compute these by a polynomial, or from `exp` and a sum.
_APPROXIMATED = re.compile(
    rb"(?i)\.(?:a?(?:sin|cos|tan)h?|sine|cosine|erfc?|exp\w*|log\w*|sigmoid|[gsc]?elu|silu|softplus|mish)\b"
)
_SUM = re.compile(rb"(?i)\.(?:addf?|subf?|subtract|fma)\b")


class Mlir(ToolFormat):
    """Its reference is IREE's vmvx backend."""

    reference = "iree"

    def half_floats(self, file: Path) -> tuple[str, ...]:
        """Only text spells its types, so bytecode may have both."""
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:4] == _BYTECODE:
                return super().half_floats(file)
            found = {"f16": re.search(rb"f16\b(?<!bf16)", data) is not None, "bf16": data.find(b"bf16") >= 0}
        return tuple(name for name, is_there in found.items() if is_there)

    def write_variant(self, file: Path, variant: Variant, out: Path) -> bool:
        """No one edit adds an error to the ops of every dialect, so the floats can only be widened."""
        from oracles.formats import mlir_widening

        if not variant.widens or file.stat().st_size > _MOST_BYTES_WIDENED:
            return False
        try:
            wide = mlir_widening.widened(file.read_text("utf-8"), "f64" if variant is Variant.FLOAT64 else "f32")
        except (ValueError, OverflowError):  # it is bytecode, or has a constant that does not fit its type
            return False
        if wide:
            out.write_text(wide, "utf-8")
        return bool(wide)

    def may_err_absolutely(self, file: Path) -> bool:
        """A reference may reorder a sum, or compute it in a wider type, and then does not show what the sum loses."""
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data[:4] == _BYTECODE or bool(_APPROXIMATED.search(data) or _SUM.search(data))
