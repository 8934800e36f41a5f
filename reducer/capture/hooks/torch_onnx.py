"""Records the program that `torch.onnx.export` gets from `torch.export`, before it is turned into ONNX."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any

from . import exported, journal
from .program import Unrecorded


def install(onnx: Any) -> None:
    export = onnx.export

    @functools.wraps(export)
    def recorded_export(*args: Any, **kwargs: Any) -> Any:
        with Unrecorded(), contextlib.ExitStack() as stack:
            with journal.guarded("A call of torch.onnx.export"):
                arguments = inspect.signature(export).bind(*args, **kwargs)
                arguments.apply_defaults()
                _watch_for_program(arguments.arguments, stack)
            return export(*args, **kwargs)

    onnx.export = recorded_export


def _watch_for_program(arguments: dict[str, Any], stack: contextlib.ExitStack) -> None:
    """The compiler's call begins once there is a program, and ends with `stack`."""
    if not arguments.get("dynamo"):
        raise journal.CannotRecord("with dynamo=False it goes through TorchScript, which we can't reduce")
    if arguments.get("custom_translation_table"):
        raise journal.CannotRecord("it has a custom_translation_table, whose functions we can't replay")
    from torch.onnx._internal.exporter import _core

    options = {"opset_version": arguments["opset_version"]} if arguments.get("opset_version") else {}
    if not arguments.get("optimize", True):
        options["optimize"] = False
    prepare = _core._prepare_exported_program_for_export

    def recorded_prepare(exported_program: Any, **kwargs: Any) -> Any:
        program = exported.recorded(exported_program, "torch-onnx", options)
        if program:
            stack.enter_context(program.compiling())
        return prepare(exported_program, **kwargs)

    _core._prepare_exported_program_for_export = recorded_prepare
    stack.callback(setattr, _core, "_prepare_exported_program_for_export", prepare)
