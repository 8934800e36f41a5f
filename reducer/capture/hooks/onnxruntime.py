"""Records each `InferenceSession`, with its options and its first provider, and the inputs of its runs."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from pathlib import Path
from typing import Any

from . import arrays, journal
from .program import Program, Unrecorded, settings

# The attributes of `SessionOptions` that can change what is computed.
_OPTIONS = (
    "graph_optimization_level",
    "execution_mode",
    "execution_order",
    "enable_mem_pattern",
    "enable_mem_reuse",
    "enable_cpu_mem_arena",
    "use_deterministic_compute",
    "intra_op_num_threads",
)
_ATTRIBUTE = "_ir_reducer_program"
_config_keys: set[str] = set()  # `SessionOptions` can't list its entries, so these are all that were ever added.


def install(ort: Any) -> None:
    create = ort.InferenceSession.__init__
    add_entry = ort.SessionOptions.add_session_config_entry

    @functools.wraps(create)
    def recorded_create(session: Any, *args: Any, **kwargs: Any) -> None:
        program = None
        with journal.guarded("A model for onnxruntime"):
            program = _program(ort, inspect.signature(create).bind(session, *args, **kwargs).arguments)
            setattr(session, _ATTRIBUTE, program)
        with program.compiling() if program else Unrecorded():
            create(session, *args, **kwargs)

    def recorded_add_entry(options: Any, key: str, value: str) -> None:
        _config_keys.add(key)
        add_entry(options, key, value)

    ort.InferenceSession.__init__ = recorded_create
    ort.SessionOptions.add_session_config_entry = recorded_add_entry
    _record_runs(ort, "run", "input_feed")
    _record_runs(ort, "run_with_ort_values", "input_dict_ort_values")
    _record_runs_with_bindings(ort)


def _record_runs(ort: Any, method: str, parameter: str) -> None:
    run = getattr(ort.InferenceSession, method)

    @functools.wraps(run)
    def recorded_run(session: Any, *args: Any, **kwargs: Any) -> Any:
        program = getattr(session, _ATTRIBUTE, None)
        feeds = args[1] if len(args) > 1 else kwargs.get(parameter)
        with program.running(lambda: _entries(ort, feeds)) if program else Unrecorded():
            return run(session, *args, **kwargs)

    setattr(ort.InferenceSession, method, recorded_run)


def _record_runs_with_bindings(ort: Any) -> None:
    run = ort.InferenceSession.run_with_iobinding

    @functools.wraps(run)
    def recorded_run(session: Any, iobinding: Any, *args: Any, **kwargs: Any) -> Any:
        program = getattr(session, _ATTRIBUTE, None)
        feeds = getattr(iobinding, "_ir_reducer_feeds", {})
        with program.running(lambda: _entries(ort, feeds)) if program else Unrecorded():
            return run(session, iobinding, *args, **kwargs)

    def remembering(bind: Any) -> Any:
        @functools.wraps(bind)
        def recorded_bind(iobinding: Any, *args: Any, **kwargs: Any) -> Any:
            result = bind(iobinding, *args, **kwargs)
            with journal.guarded("An input for onnxruntime"):
                _, name, value = inspect.signature(bind).bind(iobinding, *args, **kwargs).args
                vars(iobinding).setdefault("_ir_reducer_feeds", {})[name] = value
            return result

        return recorded_bind

    ort.InferenceSession.run_with_iobinding = recorded_run
    ort.IOBinding.bind_cpu_input = remembering(ort.IOBinding.bind_cpu_input)
    ort.IOBinding.bind_ortvalue_input = remembering(ort.IOBinding.bind_ortvalue_input)


def _entries(ort: Any, feeds: Any) -> list[arrays.Entry]:
    return arrays.of_numpy({name: v.numpy() if isinstance(v, ort.OrtValue) else v for name, v in feeds.items()})


def _program(ort: Any, arguments: dict[str, Any]) -> Program:
    model = arguments["path_or_bytes"]
    is_ort_format = model[4:8] == b"ORTM" if isinstance(model, bytes) else os.fspath(model).endswith(".ort")
    if is_ort_format:
        raise journal.CannotRecord("it is in onnxruntime's own format, and not ONNX")
    if isinstance(model, bytes):
        file = journal.stored_bytes("model.onnx", model)
    else:
        file = journal.stored_copy(Path(model), "model.onnx")
    values = _session_options(ort, arguments.get("sess_options"))
    disabled = arguments.get("kwargs", {}).get("disabled_optimizers")
    if disabled:
        values["disabled_optimizers"] = sorted(disabled)
    provider, provider_options = _first_provider(ort, arguments.get("providers"), arguments.get("provider_options"))
    if provider_options:
        values["provider_options"] = {name: str(value) for name, value in provider_options.items()}
    return Program(file, builtin="onnxruntime", provider=provider, settings=settings(values))


def _session_options(ort: Any, options: Any) -> dict[str, Any]:
    """Those that differ from their defaults."""
    if options is None:
        return {}
    defaults = ort.SessionOptions()
    values = {}
    for name in _OPTIONS:
        value = getattr(options, name, None)
        if value != getattr(defaults, name, None):
            values[name] = getattr(value, "name", value)
    for key in sorted(_config_keys):
        with contextlib.suppress(RuntimeError):  # These options have no such entry.
            values[key] = options.get_session_config_entry(key)
    return values


def _first_provider(ort: Any, providers: Any, options: Any) -> tuple[str | None, Any]:
    """onnxruntime passes over those that this build lacks. The name is None for the CPU."""
    for number, provider in enumerate(providers or ()):
        name, own_options = provider if isinstance(provider, tuple) else (provider, options and options[number])
        if name in ort.get_available_providers():
            return None if name == "CPUExecutionProvider" else name, own_options
    return None, None
