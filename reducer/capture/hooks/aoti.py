"""Records the program and the options that AOTInductor is given."""

from __future__ import annotations

import functools
from typing import Any

from . import exported
from .program import Unrecorded


def install(inductor: Any) -> None:
    compile = getattr(inductor, "aoti_compile_and_package", None)
    if compile is None:
        return

    @functools.wraps(compile)
    def recorded_compile(exported_program: Any, *args: Any, **kwargs: Any) -> Any:
        given = kwargs.get("inductor_configs") or {}
        # A replay must not write where the user's script does.
        options = {name: value for name, value in given.items() if not name.endswith("_path")}
        program = exported.recorded(exported_program, "aoti", options)
        with program.compiling() if program else Unrecorded():
            return compile(exported_program, *args, **kwargs)

    inductor.aoti_compile_and_package = recorded_compile
