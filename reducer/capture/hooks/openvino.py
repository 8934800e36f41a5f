"""Records each ONNX model that OpenVINO reads or compiles, with its device and properties, and its inputs."""

from __future__ import annotations

import functools
import inspect
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import arrays, journal
from .program import Program, Unrecorded, settings

_FILE = "_ir_reducer_file"
_PROGRAM = "_ir_reducer_program"
_NOT_REPLAYED = ("CACHE_DIR",)  # A replay must not write to the user's cache.


def install(ov: Any) -> None:
    read = ov.Core.read_model
    compile = ov.Core.compile_model
    create_request = ov.CompiledModel.create_infer_request

    @functools.wraps(read)
    def recorded_read(core: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        program = file = None
        with journal.guarded("A model for OpenVINO"):
            file = _stored(model)
            program = Program(file, builtin="openvino")
        with program.compiling() if program else Unrecorded():
            result = read(core, model, *args, **kwargs)
        if program:
            with journal.guarded("A model for OpenVINO"):
                vars(result)[_FILE] = file
                journal.write("dropped", record=program.record)  # Compiling it makes a record with its settings.
        return result

    @functools.wraps(compile)
    def recorded_compile(core: Any, *args: Any, **kwargs: Any) -> Any:
        program = None
        with journal.guarded("A model for OpenVINO"):
            given = inspect.signature(compile).bind(core, *args, **kwargs).arguments
            values = _properties(given.get("device_name"), given.get("config"))
            program = Program(_stored(given["model"]), builtin="openvino", settings=settings(values))
        with program.compiling() if program else Unrecorded():
            compiled = compile(core, *args, **kwargs)
        vars(compiled)[_PROGRAM] = program
        return compiled

    @functools.wraps(create_request)
    def recorded_create_request(compiled: Any) -> Any:
        request = create_request(compiled)
        vars(request)[_PROGRAM] = vars(compiled).get(_PROGRAM)
        return request

    @functools.wraps(ov.compile_model)
    def compile_with_new_core(model: Any, device_name: Any = "AUTO", config: Any = None) -> Any:
        """OpenVINO's own would take the model out of the object that tells us its file."""
        return ov.Core().compile_model(model, device_name, config)

    ov.Core.read_model = recorded_read
    ov.Core.compile_model = recorded_compile
    ov.CompiledModel.create_infer_request = recorded_create_request
    ov.compile_model = compile_with_new_core
    for method in ("infer", "start_async"):
        setattr(ov.InferRequest, method, _recording_inputs(ov, getattr(ov.InferRequest, method)))


def _recording_inputs(ov: Any, infer: Any) -> Any:
    @functools.wraps(infer)
    def recorded_infer(request: Any, inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
        program = vars(request).get(_PROGRAM)
        with program.running(lambda: _entries(ov, request, inputs)) if program else Unrecorded():
            return infer(request, inputs, *args, **kwargs)

    return recorded_infer


def _entries(ov: Any, request: Any, inputs: Any) -> list[arrays.Entry]:
    """Inputs come by name, position or port, or were set on the request beforehand."""
    ports = request.model_inputs
    if inputs is None:
        inputs = request.input_tensors
    if not isinstance(inputs, Mapping):
        is_listed = isinstance(inputs, (list, tuple)) and len(inputs) == len(ports)
        inputs = dict(enumerate(inputs if is_listed else [inputs]))
    values = {}
    for key, value in inputs.items():
        name = key if isinstance(key, str) else (ports[key] if isinstance(key, int) else key).any_name
        values[name] = value.data if isinstance(value, ov.Tensor) else value
    return arrays.of_numpy(values)


def _stored(model: Any) -> str:
    if isinstance(model, io.BytesIO):
        model = model.getvalue()
    if isinstance(model, bytes) and not model.lstrip().startswith(b"<"):
        return journal.stored_bytes("model.onnx", model)
    if isinstance(model, (str, os.PathLike)) and os.fspath(model).lower().endswith(".onnx"):
        return journal.stored_copy(Path(model), "model.onnx")
    file = getattr(model, "__dict__", {}).get(_FILE)
    if not file:
        raise journal.CannotRecord("it was not read from ONNX, and we can't reduce OpenVINO's other formats")
    return str(file)


def _properties(device: Any, config: Any) -> dict[str, Any]:
    values = {} if device in (None, "CPU") else {"device": device}
    for key, value in (config or {}).items():
        name = key() if callable(key) else key
        if hasattr(value, "get_type_name"):
            value = value.get_type_name()
        if name not in _NOT_REPLAYED:
            values[name] = value if isinstance(value, (str, bool, int, float)) else value.name
    return values
