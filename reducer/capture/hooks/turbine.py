"""Records the program that iree-turbine's `aot.export` imports, and the compilation of what it returns."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from . import exported
from .program import Program, Unrecorded

_ATTRIBUTE = "_ir_reducer_program"


def install(exporter: Any) -> None:
    import torch

    export = exporter.export
    compile = exporter.ExportOutput.compile

    @functools.wraps(export)
    def recorded_export(mdl: Any, /, *args: Any, **kwargs: Any) -> Any:
        programs: list[Program | None] = [None]
        trace = torch.export.export

        def begin(exported_program: Any) -> Any:
            program = exported.recorded(exported_program, "iree", {})
            programs.append(program)
            if program:
                stack.enter_context(program.compiling())
            return exported_program

        with Unrecorded(), contextlib.ExitStack() as stack:
            if isinstance(mdl, torch.export.ExportedProgram):
                begin(mdl)
            elif isinstance(mdl, torch.nn.Module):
                torch.export.export = lambda *args, **kwargs: begin(trace(*args, **kwargs))
                stack.callback(setattr, torch.export, "export", trace)
            output = export(mdl, *args, **kwargs)
        setattr(output, _ATTRIBUTE, programs[-1])
        return output

    @functools.wraps(compile)
    def recorded_compile(output: Any, *args: Any, **kwargs: Any) -> Any:
        program = getattr(output, _ATTRIBUTE, None)
        with program.compiling() if program else Unrecorded() as call:
            call.stage = "compile"  # The compiler prints its message, and the exception does not have it.
            return compile(output, *args, **kwargs)

    exporter.export = recorded_export
    exporter.ExportOutput.compile = recorded_compile
