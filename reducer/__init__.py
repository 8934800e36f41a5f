"""Cut a PyTorch program, an ONNX model or an MLIR file down to a small repro of the same bug.

The public API is the names in `__all__` and in `reducer.plugins`; `docs/api.md` describes it. All else may change.
"""

import importlib.util
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reducer.api import *  # noqa: F403

__all__ = [
    "Bisection",
    "Bug",
    "Bundle",
    "CannotTell",
    "Fix",
    "InputError",
    "NotReproduced",
    "Result",
    "Tool",
    "ToolPasses",
    "Triage",
    "attach_file",
    "bisect_file",
    "fix_file",
    "reduce_file",
    "reduce_module",
    "triage_files",
]

for _name in ("oracles", "strategies"):
    _found = getattr(importlib.util.find_spec(_name), "origin", None)
    if _found and not os.path.samefile(os.path.dirname(os.path.dirname(_found)), os.path.dirname(__path__[0])):
        raise ImportError(f"{_found} hides ir-reducer's own package `{_name}`. Give that file or folder another name.")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `reduce --help` does not pay for them.
    if name not in __all__:
        raise AttributeError(f"module 'reducer' has no attribute {name!r}")
    return getattr(importlib.import_module("reducer.api"), name)
