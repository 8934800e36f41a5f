"""The jobs that take a program as Python, in which `data(n)` reads the nth of a list of tensors on disk."""

from __future__ import annotations

import contextlib
import functools
import json
import types
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

_MOST_TRACED = 2 << 30  # bytes
_ADDED_BY_EXPORT = "_assert_tensor_metadata"
_NAMESPACES = {"linalg_": "torch.linalg", "special_": "torch.special", "fft_": "torch.fft"}


def export(request: str, out: str) -> None:
    """Saves the program, without the places of its lines. Unless it is known to fail there, it must run eagerly."""
    asked = json.loads(Path(request).read_bytes())
    if asked["runs"]:
        _call(_defined(asked))
    program = _exported(asked)
    _save(_functional(program) if asked["is_functional"] else program, asked["text"], out)


def rewrite(request: str, out: str) -> int:
    """Saves a program of one op, which calls `rewritten` in its place. It fails where the rewrite does not apply."""
    asked = json.loads(Path(request).read_bytes())
    op = functools.reduce(getattr, asked["target"].split("."), torch.ops)
    scope: dict[str, Any] = {}
    exec(asked["rewrite"], scope)

    def rewritten(*args: Any, **kwargs: Any) -> Any:
        named = {**dict(zip((each.name for each in op._schema.arguments), args)), **kwargs}
        call = types.SimpleNamespace(op=op, name=op._opname, args=args, kwargs=kwargs, named=named)
        call.again = lambda **changes: op(**{**named, **changes})
        results = scope[asked["function"]](call)
        if results is NotImplemented:
            raise NotImplementedError("the rewrite does not apply")
        # Each result needs an op of its own.
        operands = tree_leaves((args, kwargs))
        return tree_map_only(torch.Tensor, lambda y: y.clone() if any(y is x for x in operands) else y, results)

    # In a program that writes in place, it matters which values share memory.
    if asked["has_writes"] and any(each.alias_info for each in op._schema.returns):
        return 1
    program = _exported(asked, rewritten=rewritten)
    if asked["to_core"]:
        program = program.run_decompositions()
    # Tracing follows the example's sizes. What it has assumed of dynamic ones would be lost in the larger program.
    if "dynamic_shapes" in asked["text"]:
        plain = _exported(asked, rewritten=op)
        if _assumptions(program) != _assumptions(plain):
            return 1
    program.graph.eliminate_dead_code()
    _save(program, "", out)
    return 0


def _assumptions(program: Any) -> Any:
    ranges = sorted(map(str, program.range_constraints.values()))
    return ranges, set(getattr(program, "_guards_code", ()))


def _save(program: Any, text: str, out: str) -> None:
    for module in program.graph_module.modules():
        for node in list(module.graph.nodes) if hasattr(module, "graph") else ():
            for key in ("stack_trace", "torch_fn", "custom"):
                node.meta.pop(key, None)
            if _ADDED_BY_EXPORT in str(node.target) and _ADDED_BY_EXPORT not in text:
                module.graph.erase_node(node)
    torch.export.save(program, out)


def trace(request: str, out: str) -> None:
    """Runs it eagerly, or else for its types alone. The values go to `out`, and their places to `out`.json."""
    asked = json.loads(Path(request).read_bytes())
    found: dict[str, Any] = {}

    def note(name: str, value: Any) -> None:
        if name in found:  # a later round of a loop
            return
        if not isinstance(value, torch.Tensor):
            found[name] = value if isinstance(value, (bool, int, float)) else None
            return
        place = file.seek(-(-file.tell() // 64) * 64)
        # Within `torch.vmap` or `jvp`, a value has no storage.
        has_storage = asked["runs"] and not torch._C._functorch.is_functorch_wrapped_tensor(value)
        is_kept = has_storage and place + value.numel() * value.element_size() <= _MOST_TRACED
        found[name] = [str(value.dtype).removeprefix("torch."), list(map(int, value.shape)), place if is_kept else None]
        found[name] += [list(map(int, value.stride())), asked["backward"] and value.requires_grad]
        if is_kept and value.numel():
            plain = torch.empty(value.numel(), dtype=value.dtype).copy_(value.detach().reshape(-1))
            plain.view(torch.uint8).numpy().tofile(file)

    names = _defined(asked, note=note)
    mode = contextlib.nullcontext() if asked["runs"] else torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)
    with open(out, "wb") as file, torch.set_grad_enabled(asked["backward"]), mode:
        _call(names)
    Path(f"{out}.json").write_text(json.dumps(found))


def same_ops(request: str, other: str) -> int:
    """Whether two texts export to the same calls."""
    programs = (_exported(json.loads(Path(each).read_bytes())) for each in (request, other))
    ours, theirs = ([n.target for n in each.graph.nodes if n.op == "call_function"] for each in programs)
    return int(ours != theirs)


def describe(*targets: str) -> None:
    """Prints, for each op such as `aten.roll.default`, the defaults of its arguments and its public name."""
    found = {}
    for target in targets:
        with contextlib.suppress(AttributeError, ValueError):
            space, name, overload = target.split(".")
            schema = getattr(getattr(getattr(torch.ops, space), name), overload)._schema
            defaults = {each.name: repr(each.default_value) for each in schema.arguments if each.has_default_value()}
            found[target] = [defaults, _public_name(name) if space == "aten" else ""]
    print(json.dumps(found))


def _functional(program: Any) -> Any:
    """Each `copy_` by which we wrote a mutation back would leave a `copy` that the program never had."""
    program = program.run_decompositions({})
    output, specs = program.graph.output_node(), program.graph_signature.output_specs
    results = list(output.args[0])
    for n, (node, spec) in enumerate(zip(results, specs)):
        is_ours = "MUTATION" in spec.kind.name and node.target == torch.ops.aten.copy.default and len(node.users) == 1
        if is_ours and results.count(node) == 1 and node.args[1].op == "call_function":
            results[n], spec.arg.name = node.args[1], node.args[1].name
            output.args = (tuple(results),)
            program.graph.erase_node(node)
    return program


def _public_name(name: str) -> str:
    """A method starts with its dot."""
    if hasattr(torch._C._VariableFunctions, name) and name in torch.__all__ and not name.endswith("_"):
        return f"torch.{name}"
    for prefix, space in _NAMESPACES.items():
        if name.startswith(prefix):
            return f"{space}.{name.removeprefix(prefix)}"
    if getattr(torch.nn.functional, name, 0) is getattr(torch._C._nn, name, 1) or name == "pad":
        return f"torch.nn.functional.{name}"
    return ".size" if name == "sym_size" else f".{name}" if hasattr(torch.Tensor, name) else ""


def _defined(asked: dict[str, Any], **names: Any) -> dict[str, Any]:
    def data(n: int) -> Any:
        file, offset, length, dtype, shape, strides = asked["data"][n]
        if not length:
            return torch.zeros(shape, dtype=getattr(torch, dtype))
        raw = torch.from_numpy(np.memmap(file, np.uint8, "c", offset, length))
        return raw.view(getattr(torch, dtype)).as_strided(shape, strides).clone(memory_format=torch.contiguous_format)

    exec(asked["text"], defined := {"__name__": "program", "data": data, **names})
    return defined


def _call(names: dict[str, Any]) -> Any:
    return names["model"](*names["inputs"])


def _exported(asked: dict[str, Any], **more: Any) -> Any:
    names = _defined(asked, **more)
    return torch.export.export(
        names["model"], names["inputs"], dynamic_shapes=names.get("dynamic_shapes"), strict=False
    )
