"""Turns single parts of Inductor off, through the switches that PyTorch's `CompilerBisector` has in it.

`CompilerBisector.do_bisect` is not used, since it takes only "good" or "bad" for an answer, and dies with a crash.
A *part* is a pair of one of its subsystems and a name, such as `("lowerings", "amax")`.
"""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oracles import python_code
from oracles.tools.python_runner import PythonRunner

Part = tuple[str, str]
DECOMPOSITIONS = "decomposition"
LOWERINGS = "lowerings"
OPTIONS = "options"  # The name of such a part is a change of an option, as in "layout_optimization=False".


def switch_off(parts: Any, log: str) -> None:
    """Also writes each part that could be turned off to `log`, as a line of JSON."""
    import json

    from torch._inductor import compiler_bisector, config

    def is_off(subsystem: str, name: str) -> bool:
        with open(log, "a") as file:
            print(json.dumps([subsystem, name]), file=file)
        return (subsystem, name) in parts

    def disable_subsystem(backend: str, subsystem: str, debug_info: Any = None) -> bool:
        return bool(debug_info) and is_off(subsystem, debug_info())

    compiler_bisector.CompilerBisector.disable_subsystem = staticmethod(disable_subsystem)
    for change in compiler_bisector.BACKENDS["inductor"]:
        is_option = isinstance(change, compiler_bisector.ConfigChange)
        if is_option and is_off("options", f"{change.config_field}={change.config_value}"):
            setattr(config, change.config_field, change.config_value)


def without(runner: PythonRunner, parts: Sequence[Part], log: Path) -> PythonRunner:
    """The tool with these parts off. It shares the runner's workers, and is not to be closed."""
    other = copy.copy(runner)
    other.script = f"{runner.script}\n{python_code.source_of(switch_off)}\nswitch_off({list(parts)!r}, {str(log)!r})\n"
    return other
