"""Cut an MLIR file or ONNX model down to a small repro of the same bug.

The public API is the names in `__all__`; `docs/api.md` describes it. All else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oracles.spec import Bug, Tool
    from reducer.api import Result, reduce_file
    from reducer.errors import InputError, NotReproduced

__all__ = ["Bug", "InputError", "NotReproduced", "Result", "Tool", "reduce_file"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `reduce --help` does not pay for them.
    if name not in __all__:
        raise AttributeError(f"module 'reducer' has no attribute {name!r}")
    return getattr(importlib.import_module("reducer.api"), name)
