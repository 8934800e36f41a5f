"""The job that exports a graph which was recorded as Dynamo handed it to Inductor.

`reducer/capture/hooks/torch_compile.py` describes the graph. It is code from the user's own process, and is run here.
"""

from __future__ import annotations

import contextlib
import json
import logging
import pkgutil
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

# The arguments of an op that give its probability of dropout.
_DROPOUT_ARGUMENTS = ("p", "dropout_p", "dropout")
_LINE_OF_GRAPH = re.compile(r'File "(graph-\d+)", line (\d+)')
_stacks: dict[tuple[str, int], str] = {}  # The user's frames for each line of the graph's code.


def export(request: str, out: str) -> None:
    """Writes the graph as a `.pt2`, and prints the settings under which Inductor compiled it, in JSON."""
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    asked = json.loads(Path(request).read_bytes())
    graph = json.loads(Path(asked["graph"]).read_bytes())
    torch.set_default_dtype(getattr(torch, graph["default_dtype"]))
    values = [_loaded(entry, graph["grad_enabled"]) for entry in asked["inputs"]]
    if asked["gradients"]:
        program = _with_backward_ops(graph, values, [_loaded(entry, False) for entry in asked["gradients"]])
    else:
        program = _forward(graph, values, compares=asked["compares"])
    was_random = asked["compares"] and _remove_chance(program)
    _restore_users_frames(program)
    torch.export.save(program, out)
    print(json.dumps({"settings": _settings(graph), "was_random": was_random}))


def _loaded(entry: dict[str, Any], grad_enabled: bool) -> Any:
    if "value" in entry:
        return entry["value"]
    dtype = getattr(torch, entry["dtype"])
    raw = np.fromfile(entry["file"], np.uint8, entry["bytes"], offset=entry["offset"])
    flat = torch.from_numpy(raw).view(dtype) if raw.size else torch.empty(0, dtype=dtype)
    tensor = flat.to(entry["device"]).as_strided(entry["shape"], entry["strides"]).detach()
    requires_grad = entry["requires_grad"] and grad_enabled
    return torch.nn.Parameter(tensor, requires_grad) if entry["is_parameter"] else tensor.requires_grad_(requires_grad)


def _rebuilt(described: dict[str, Any]) -> Any:
    """A module that runs the graph's code. Each gets a file name of its own, by which its lines are known later."""
    file = f"graph-{len(_stacks)}"
    for number, line in enumerate(described["code"].splitlines(), 1):
        assigned = re.findall(r"(?:^|;)\s*(\w+) = ", line)
        _stacks[file, number] = next(filter(None, map(described["stacks"].get, assigned)), "")
    names = {name: pkgutil.resolve_name(at) if isinstance(at, str) else at for name, at in described["globals"].items()}
    # A checkpoint only says what to compute again, and export can't hold one.
    names["checkpoint"] = lambda body, *args, **_: body(*args)
    code = described["code"].replace("torch.ops.higher_order.tag_activation_checkpoint(", "checkpoint(")
    exec(compile(code, file, "exec"), names)
    module = type("Graph", (torch.nn.Module,), {"forward": names["forward"]})()
    for name, body in described["bodies"].items():
        needs_graph = "higher_order.autograd_function_apply(" in code
        module.add_module(name, torch.fx.symbolic_trace(_rebuilt(body)) if needs_graph else _rebuilt(body))
    return module


class _Number:
    """Dynamo passes a Python float as a tensor, and takes it out again."""

    def __init__(self, value: float) -> None:
        self.item = lambda: value


class _Model(torch.nn.Module):  # type: ignore[misc]
    """It holds the graph's parameters, and takes its other tensors. Sizes are read from those."""

    def __init__(self, graph: dict[str, Any], values: list[Any], *, copies_inputs: bool, returns_written: bool) -> None:
        super().__init__()
        self._module = (_rebuilt(graph["module"]),)  # In a tuple it is no submodule, whose attributes export checks.
        self._returns_written = returns_written
        self._graph = graph
        self._copies_inputs = copies_inputs
        self._constants = {}
        self.places = []  # The position of each argument of `forward` among the graph's.
        for place, (about, value) in enumerate(zip(graph["inputs"], values)):
            if about.get("is_number"):
                self._constants[place] = _Number(value.item())
            elif isinstance(value, torch.nn.Parameter):
                self.register_parameter(f"weight{place}", value)
            elif isinstance(value, torch.Tensor):
                self.places.append(place)
            else:
                self._constants[place] = value

    def forward(self, *tensors: Any) -> Any:
        given = dict(zip(self.places, tensors))
        if self._copies_inputs:
            given = {place: tensor.clone() if tensor.requires_grad else tensor for place, tensor in given.items()}
        sizes = {}
        for place, tensor in given.items():
            for axis, symbol in enumerate(self._graph["inputs"][place]["symbols"]):
                if symbol and symbol not in sizes:
                    sizes[symbol] = tensor.size(axis)
        arguments = []
        for place, about in enumerate(self._graph["inputs"]):
            if place in self._constants:
                arguments.append(sizes.get(about.get("symbol"), self._constants[place]))
            else:
                arguments.append(given[place] if place in given else getattr(self, f"weight{place}"))
        versions = [getattr(each, "_version", None) for each in arguments]
        results = self._run(arguments)
        # What a graph writes to its inputs, such as a cache or a weight, is as much its result.
        written = [each for each, version in zip(arguments, versions) if getattr(each, "_version", None) != version]
        return (*results, *(each.detach().clone() for each in written if self._returns_written))

    def _run(self, arguments: list[Any]) -> Any:
        held = {about["held"]: value for about, value in zip(self._graph["inputs"], arguments) if "held" in about}
        (module,) = self._module
        vars(module).update(held)
        with contextlib.ExitStack() as stack:
            for device, dtype in self._graph["autocast"].items():
                stack.enter_context(torch.autocast(device, getattr(torch, dtype)))
            return module.forward(*arguments[: len(arguments) - len(held)])


def _forward(graph: dict[str, Any], values: list[Any], *, compares: bool) -> Any:
    """Tries the most faithful way first. Autograd lets a graph write to its input only if that is a copy."""
    if "torch._C._functorch" in graph["module"]["code"] or "torch._functorch." in graph["module"]["code"]:
        return _as_plain_ops(_Model(graph, values, copies_inputs=True, returns_written=compares), values)
    errors = []
    for is_dynamic, copies_inputs in ((True, False), (True, True), (False, False), (False, True)):
        model = _Model(graph, values, copies_inputs=copies_inputs, returns_written=compares)
        symbols: list[Any] = [graph["inputs"][place]["symbols"] if is_dynamic else [] for place in model.places]
        shapes = tuple({axis: torch.export.Dim.AUTO for axis, name in enumerate(each) if name} for each in symbols)
        tensors = tuple(values[place] for place in model.places)
        try:
            program = torch.export.export(model, tensors, dynamic_shapes=(shapes,) if any(shapes) else None)
        except Exception as error:
            errors.append(error)
            continue
        if any("wrap_with_autocast" in str(node.target) for node in program.graph.nodes):
            # This leaves the casts that autocast makes, which can be reduced like any other op.
            program = program.run_decompositions({})
        return program
    raise errors[0]


def _as_plain_ops(model: _Model, values: list[Any]) -> Any:
    """Export can't hold the transforms of `torch.func`, but it can hold the ops that they come down to."""
    parameters = dict(model.named_parameters())

    def forward(*flat: Any) -> Any:
        return torch.func.functional_call(model, dict(zip(parameters, flat)), flat[len(parameters) :])

    flat = (*parameters.values(), *(values[place] for place in model.places))
    return torch.export.export(make_fx(forward, record_stack_traces=True)(*flat), flat)


def _with_backward_ops(graph: dict[str, Any], values: list[Any], gradients: list[Any]) -> Any:
    """A program that computes the graph's gradients by ops of its own, from those that the script's results got."""
    model = _Model(graph, values, copies_inputs=True, returns_written=False)
    parameters = dict(model.named_parameters())
    tensors = [values[place] for place in model.places]
    incoming = {place: gradient for place, gradient in enumerate(gradients) if gradient is not None}

    def backward(*flat: Any) -> Any:
        state = dict(zip(parameters, flat))
        leaves = flat[: len(parameters) + len(tensors)]
        results = tree_leaves(torch.func.functional_call(model, state, leaves[len(parameters) :]))
        wanted = [leaf for leaf in leaves if leaf.requires_grad]
        found = torch.autograd.grad(
            [results[place] for place in incoming], wanted, flat[len(leaves) :], allow_unused=True
        )
        return [gradient for gradient in found if gradient is not None]

    flat = (*parameters.values(), *tensors, *incoming.values())
    traced = make_fx(backward, tracing_mode="fake", record_stack_traces=True)(*flat)
    return torch.export.export(traced, tuple(each.detach() for each in flat))


def _remove_chance(program: Any) -> bool:
    """Eager PyTorch and Inductor draw other random numbers, so their results can be compared only without any.

    Dropout is turned off. Any other random op gives the middle of its range. Returns whether anything was changed.
    """
    is_changed = False
    for module in program.graph_module.modules():
        for node in list(module.graph.nodes) if hasattr(module, "graph") else ():
            if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
                is_changed |= _make_certain(node)
        if hasattr(module, "graph"):
            module.recompile()
    return is_changed


def _make_certain(node: Any) -> bool:
    aten = torch.ops.aten
    op = node.target.overloadpacket
    names = [argument.name for argument in node.target._schema.arguments]
    given = {**dict(zip(names, node.args)), **node.kwargs}
    placement = {name: value for name, value in node.kwargs.items() if name in ("dtype", "layout", "device")}
    if op in (aten.rand, aten.randn, aten.rand_like, aten.randn_like):
        node.target = aten.full.default if op in (aten.rand, aten.randn) else aten.full_like.default
        node.args, node.kwargs = (node.args[0], 0.5), placement
        return True
    if op in (aten.bernoulli, aten.bernoulli_):
        node.target = aten.fill_.Scalar if op is aten.bernoulli_ else aten.full_like.default
        node.args, node.kwargs = (node.args[0], 1), {}
        return True
    name = next((name for name in _DROPOUT_ARGUMENTS if isinstance(given.get(name), float)), "")
    is_dropout = name != "p" or "dropout" in op.__name__
    if not (name and is_dropout and given[name] and given.get("train", True)):
        return False
    if name in node.kwargs:
        node.update_kwarg(name, 0.0)
    else:
        node.update_arg(names.index(name), 0.0)
    return True


def _restore_users_frames(program: Any) -> None:
    for module in program.graph_module.modules():
        for node in module.graph.nodes if hasattr(module, "graph") else ():
            lines = _LINE_OF_GRAPH.findall(node.meta.get("stack_trace") or "")
            if "stack_trace" in node.meta:
                node.meta["stack_trace"] = _stacks.get((lines[-1][0], int(lines[-1][1])), "") if lines else ""


def _settings(graph: dict[str, Any]) -> dict[str, Any]:
    """The options of Inductor that the script, its mode or its variables have set otherwise than they are here."""
    from torch._inductor import config

    ours = config.get_config_copy()
    settings = {name: value for name, value in graph["options"].items() if name in ours and ours[name] != value}
    return settings if graph["grad_enabled"] else {"grad_enabled": False, **settings}
