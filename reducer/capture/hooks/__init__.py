"""The code that runs within the user's own Python processes. It is copied to the record's folder, under another name.

So it imports nothing else of ours, and keeps to Python 3.9. It must not change what the user's code does: until a
framework is imported it does almost nothing, and an error in a hook is only noted in the record.
"""

from __future__ import annotations

import atexit
import importlib
import sys

from .table import HOOKS

TYPE_CHECKING = False  # Every Python process imports this file, and `typing` is slow to import.
if TYPE_CHECKING:
    from typing import Any


def install() -> None:
    sys.meta_path.insert(0, _ImportWatcher())
    atexit.register(_note_uncaught_error)
    for name in HOOKS.keys() & sys.modules.keys():  # A .pth file may have imported it already.
        _hook(sys.modules[name])


class _ImportWatcher:
    """Finds no module by itself. It has a framework's hook installed as soon as that has been imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in HOOKS:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later_finders if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_hook(module: Any) -> None:
            execute(module)
            if module.__name__ == name:  # One loader may serve many modules.
                _hook(module)

        loader.exec_module = execute_and_hook
        return spec


def _hook(module: Any) -> None:
    from . import journal

    with journal.guarded(f"Calls of {module.__name__}"):
        importlib.import_module(f"{__name__}.{HOOKS[module.__name__]}").install(module)


def _note_uncaught_error() -> None:
    error = getattr(sys, "last_value", None)
    # pytest leaves the error of its last failing test there.
    if isinstance(error, Exception) and "_pytest" not in sys.modules:
        from . import journal

        with journal.guarded("An error"):
            journal.write("uncaught", error=journal.text_of(error), record=journal.record_of(error))
