"""Records each graph that Dynamo hands to Inductor, with its inputs, and with the gradients of its first backward pass.

Exporting a graph takes seconds, and can't be done while Dynamo compiles. So this writes the graph's own Python, and
`oracles/standalone/dynamo_jobs.py` exports it later, if it is needed.
"""

from __future__ import annotations

import functools
import json
import types
from collections.abc import Container, Sequence
from typing import Any

from . import journal, torch_tensors
from .program import Program, Unrecorded

_PLAIN = (bool, int, float, str, type(None))


def install(torch: Any) -> None:
    compile = torch._TorchCompileInductorWrapper.__call__
    compile_otherwise = torch._TorchCompileWrapper.__call__

    @functools.wraps(compile)
    def recorded_compile(backend: Any, graph: Any, examples: Any, **kwargs: Any) -> Any:
        program = None
        held: dict[str, Any] = {}
        with journal.guarded("A graph of torch.compile"):
            held = _held_tensors(torch, graph)
            described = _described(torch, graph, examples, backend.config)
            program = Program(journal.stored_bytes("graph.json", json.dumps(described).encode()), builtin="inductor")
        inputs = functools.partial(torch_tensors.entries, [*examples, *held.values()])
        with program.compiling(inputs) if program else Unrecorded() as call:
            call.harmless = (torch._dynamo.exc.RestartAnalysis, torch._dynamo.exc.SkipFrame)
            compiled = compile(backend, graph, examples, **kwargs)
        return _recording_runs(compiled, program, list(held.values())) if program else compiled

    @functools.wraps(compile_otherwise)
    def unrecorded_compile(backend: Any, *args: Any, **kwargs: Any) -> Any:
        # torch itself uses backends of this name, as for `torch.cond`.
        with journal.guarded("A graph of torch.compile"):
            if (
                backend.compiler_name not in ("eager", "_eager_with_modes")
                and "eager_backend" not in backend.compiler_name
            ):
                raise journal.CannotRecord(f"its backend is {backend.compiler_name[:60]}, and not Inductor")
        with Unrecorded():
            return compile_otherwise(backend, *args, **kwargs)

    torch._TorchCompileInductorWrapper.__call__ = recorded_compile
    torch._TorchCompileWrapper.__call__ = unrecorded_compile


def _recording_runs(compiled: Any, program: Program, held: list[Any]) -> Any:
    backward = _BackwardWatcher(program)

    @functools.wraps(compiled)
    def recorded_run(*args: Any) -> Any:
        with program.running(lambda: torch_tensors.entries([*args, *held])):
            results = compiled(*args)
        if backward.seen_in != program.record:
            with journal.guarded("A backward pass"):
                backward.watch(results)
        return results

    return recorded_run


class _BackwardWatcher:
    """Inductor compiles a backward graph only when it is first needed, so that call is where it fails."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._is_running = False
        self.seen_in = ""  # the latest record whose backward pass has begun

    def watch(self, results: Sequence[Any]) -> None:
        with_gradient = {place: result for place, result in enumerate(results) if getattr(result, "grad_fn", None)}
        if not with_gradient:
            return
        gradients = [None] * len(results)
        for place, result in with_gradient.items():
            result.register_hook(functools.partial(gradients.__setitem__, place))
        # A result may also be a view that was made outside of the compiled function.
        nodes = [result.grad_fn for result in with_gradient.values()]
        node = next((each for each in nodes if each.name() == "CompiledFunctionBackward"), nodes[0])
        record = self._program.record
        self._program.awaits_backward = not self.seen_in
        node.register_prehook(functools.partial(self._begin, record, gradients))
        node.register_hook(functools.partial(self._end, record))

    def _begin(self, record: str, gradients: list[Any], _: object) -> None:
        if self.seen_in != record:
            self.seen_in = record
            self._is_running = True
            with journal.guarded("A backward pass"):
                journal.write("backward", record=record)
                if record == self._program.record:
                    self._program.write_arrays("gradients", torch_tensors.entries(gradients))
        gradients[:] = [None] * len(gradients)  # They may be large.

    def _end(self, record: str, *_: object) -> None:
        self._program.awaits_backward = False
        if self._is_running:
            self._is_running = False
            with journal.guarded("A backward pass"):
                journal.write("backward ended", record=record)


def _described(torch: Any, graph: Any, examples: Sequence[Any], options: dict[str, Any]) -> dict[str, Any]:
    from torch._inductor import config

    placeholders = [node for node in graph.graph.nodes if node.op == "placeholder"]
    devices = {each.device.type for each in examples if isinstance(each, torch.Tensor)} | {"cpu"}
    autocast = {
        device: str(torch.get_autocast_dtype(device)).removeprefix("torch.")
        for device in sorted(devices)
        if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    }
    held = _held_tensors(torch, graph)
    return {
        "module": _module(torch, graph, held),
        "inputs": [*(_input(torch, node) for node in placeholders), *({"symbols": [], "held": name} for name in held)],
        "grad_enabled": torch.is_grad_enabled(),
        "autocast": autocast,
        "default_dtype": str(torch.get_default_dtype()).removeprefix("torch."),
        "options": _plain_values({**config.save_config_portable(), **options}),
    }


def _held_tensors(torch: Any, graph: Any) -> dict[str, Any]:
    """Those that are attributes of the graph, such as an optimiser's state. They are recorded as its last inputs."""
    values = {node.target: getattr(graph, node.target, None) for node in graph.graph.nodes if node.op == "get_attr"}
    return {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}


def _plain_values(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if isinstance(value, _PLAIN)}


def _input(torch: Any, placeholder: Any) -> dict[str, Any]:
    """The symbols of its sizes. Dynamo passes each symbol as an input of its own, and a float as a tensor."""
    example = placeholder.meta.get("example_value")

    def symbol(size: Any) -> str | None:
        return str(size) if isinstance(size, torch.SymInt) and not size.node.expr.is_number else None

    if isinstance(example, torch.Tensor):
        is_number = getattr(placeholder.meta.get("grapharg"), "pass_arg_as_tensor", False)
        is_float = is_number and all(user.target == "item" for user in placeholder.users)
        return {"symbols": list(map(symbol, example.shape)), "is_number": bool(is_float)}
    if not isinstance(example, (torch.SymInt, int, float)):
        raise journal.CannotRecord(f"it takes a {type(example).__name__}, which is no tensor and no number")
    return {"symbol": symbol(example)}


def _module(torch: Any, module: Any, tensors: Container[str] = ()) -> dict[str, Any]:
    """Its code, the names of what that uses, the user's frames for each line, and the bodies that it holds."""
    code = module.graph.python_code("self")
    nodes = list(module.graph.nodes)
    bodies = {}
    for node in nodes:
        if node.op in ("get_attr", "call_module") and node.target not in tensors:
            held = getattr(module, node.target, None)
            if not isinstance(held, torch.fx.GraphModule):
                raise journal.CannotRecord(f"it holds a {type(held).__name__}, which is no graph")
            bodies[node.target] = _module(torch, held)
    stacks = [node.meta.get("stack_trace") or "" for node in nodes]
    return {
        "code": code.src,
        "globals": {name: _address(value) for name, value in code.globals.items()},
        "stacks": {node.name: stack for node, stack in zip(nodes, stacks) if stack},
        "bodies": bodies,
    }


def _address(value: Any) -> str | float:
    """As `pkgutil.resolve_name` takes it. The floats are `inf` and `nan`."""
    if isinstance(value, float):
        return value
    if isinstance(value, types.ModuleType):
        return value.__name__
    if value is type(None):
        return "builtins:None.__class__"
    module = getattr(value, "__module__", None)
    name = getattr(value, "__qualname__", "<")
    if module in (None, "__main__") or "<" in name:
        raise journal.CannotRecord(f"it calls {str(value)[:80]}, which exists only in the running script")
    return f"{module}:{name}"
