"""ONNX models."""

from pathlib import Path

from oracles.formats.base import ToolFormat
from oracles.job import Variant


class Onnx(ToolFormat):
    """Its reference is onnxruntime with optimisation off."""

    reference = "onnxruntime"
    packages = ("onnx",)
    imported_op = r'"(onnx\.\w+)"'

    def write_variant(self, file: Path, variant: Variant, out: Path) -> bool:
        from oracles.formats import onnx_variants

        return onnx_variants.write(file, variant, out)
