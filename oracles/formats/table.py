"""The formats by name. Each is imported when a tool is opened for it."""

import pkgutil
from functools import cache

from oracles.formats.base import ToolFormat

_ROWS = {"MLIR": "mlir:Mlir", "ONNX": "onnx:Onnx", "PyTorch": "pytorch:PyTorch"}


@cache
def of(name: str) -> ToolFormat:
    """With no name, that of MLIR."""
    row: type[ToolFormat] = pkgutil.resolve_name(f"oracles.formats.{_ROWS[name or 'MLIR']}")
    return row()
