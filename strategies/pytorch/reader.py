"""Reads the graph of a `.pt2`, as torch's serialisation schema 8 gives it."""

import itertools
import math
import re
from dataclasses import replace
from typing import Any

from strategies.base import ReadError, TooLarge
from strategies.pytorch import tensors
from strategies.pytorch.archive import DTYPES, Archive
from strategies.pytorch.ir import TAKES_LIST, TAKES_REST, Body, Input, Named, Op, Program, Ref, Type, refs, substituted
from strategies.pytorch.pickles import SavedTensor

SCHEMA = 8
_ROLES: dict[str, Any] = {"parameter": "parameter", "buffer": "buffer", "tensor_constant": "constant"}
_ENUMS = {
    "as_scalar_type": DTYPES,
    "as_memory_format": dict(
        enumerate(("contiguous_format", "channels_last", "channels_last_3d", "preserve_format"), 1)
    ),
    "as_layout": {1: "sparse_coo", 2: "sparse_csr", 3: "sparse_csc", 4: "sparse_bsr", 5: "sparse_bsc", 7: "strided"},
}
_IMPLIED = (("pin_memory", False), ("layout", Named("torch.strided")), ("device", "cpu"))  # export adds these
_FRAME = re.compile(r'File "([^"\n]*)", line (\d+)')
_UNKNOWN_SIZE = 2
_MOST_REPEATED = 1 << 28  # elements


def read(archive: Archive) -> Program:
    module, reader = archive.graph["graph_module"], _Reader()
    body = reader.body(module["graph"], "")
    saved = examples(archive)
    inputs: list[Input] = []
    fixed: dict[str, Any] = {}
    for spec, value in zip(module["signature"]["input_specs"], module["graph"]["inputs"], strict=True):
        ((kind, about),) = spec.items()
        if kind in _ROLES:
            name = about["arg"]["name"]
            held = archive.held(about[f"{kind}_name"], reader.types[name].dtype)
            inputs.append(_input(name, _ROLES[kind], held))
        elif kind == "user_input" and "as_tensor" in value:
            name = value["as_tensor"]["name"]
            type = reader.types[name]
            if saved:
                reader.types[name] = replace(type, shape=saved[name].shape)
                inputs.append(_input(name, "input", saved[name]))
            else:
                inputs.append(Input(name, "input", tensors.seeded(name, type.dtype, type.shape)))
        elif kind in ("user_input", "constant_input"):
            fixed |= {name: reader.hints.get(name, _UNKNOWN_SIZE) for name in refs(reader.argument(value, ""))}
        else:
            raise ReadError(f"it takes a {kind.replace('_', ' ')}, which is no tensor")
    program = Program(tuple(inputs), substituted(body, fixed), reader.types, reader.hints)
    return _with_mutations(program, module["signature"], reader)


def examples(archive: Archive) -> dict[str, SavedTensor]:
    """The example of each input that is a tensor, by its name. There are none unless all of them fit their inputs."""
    module = archive.graph["graph_module"]
    specs = zip(module["signature"]["input_specs"], module["graph"]["inputs"], strict=True)
    names = [value["as_tensor"]["name"] for spec, value in specs if "user_input" in spec and "as_tensor" in value]
    metas = [module["graph"]["tensor_values"][name] for name in names]
    samples = archive.samples([DTYPES[meta["dtype"]] for meta in metas])
    if len(samples) != len(names) or not all(map(_fits, samples, metas)):
        return {}
    return dict(zip(names, samples, strict=True))


def example_size(size: Any) -> int:
    hint = _hint(size)
    return _UNKNOWN_SIZE if hint is None else int(hint)


def literal(union: Any) -> Any:
    """An argument that is no value of the graph, as Python has it."""
    return _Reader().argument(union, "")


def _fits(sample: SavedTensor, meta: Any) -> bool:
    if len(sample.shape) != len(meta["sizes"]):
        return False
    return all(wanted.get("as_int", size) == size for size, wanted in zip(sample.shape, meta["sizes"], strict=True))


def _input(name: str, role: Any, tensor: SavedTensor) -> Input:
    # With strides of 0, a few bytes can stand for any number of elements, and we would write each of them out.
    if math.prod(tensor.shape) > max(tensor.storage.size, _MOST_REPEATED):
        raise TooLarge(f"a tensor of the shape {list(tensor.shape)} only repeats {tensor.storage.size} bytes")
    return Input(name, role, tensor.data, tensors.order(tensor.shape, tensor.strides), tensor.requires_grad)


def _with_mutations(program: Program, signature: Any, reader: "_Reader") -> Program:
    """A functional graph returns the new values of what it mutates. They are written back here, as Python would."""
    held = {
        s.get(f"{k}_name"): s["arg"]["name"]
        for each in signature["input_specs"]
        for k, s in each.items()
        if k in _ROLES
    }
    outputs, writes = [], []
    for spec, value in zip(signature["output_specs"], program.body.outputs, strict=True):
        ((kind, about),) = spec.items()
        if kind.endswith("_mutation"):
            name = about[f"{kind.removesuffix('_mutation')}_name"]
            args = ("self", Ref(name if kind.startswith("user") else held[name])), ("src", value)
            writes.append(Op(id := next(reader.numbers), id, "aten.copy_.default", args, 2, ()))
        elif kind == "user_output":
            outputs.append(value)
        else:
            raise ReadError(f"it returns a {kind.replace('_', ' ')}, as a graph for training does")
    body = Body((), (*program.body.ops, *writes), tuple(outputs))
    return replace(program, body=body, is_functional=bool(writes))


class _Reader:
    """The names of a body get its own prefix, since each graph of the file has names of its own."""

    def __init__(self) -> None:
        self.types: dict[str, Type] = {}
        self.hints: dict[str, Any] = {}
        self.numbers, self._bodies = itertools.count(1), itertools.count(1)

    def body(self, graph: Any, prefix: str) -> Body:
        for name, meta in graph["tensor_values"].items():
            dynamic = frozenset(n for n, size in enumerate(meta["sizes"]) if "as_expr" in size)
            shape = tuple(map(example_size, meta["sizes"]))
            self.types[prefix + name] = Type(DTYPES[meta["dtype"]], shape, dynamic)
        for name, number in (
            item for kind in ("int", "bool", "float") for item in graph.get(f"sym_{kind}_values", {}).items()
        ):
            self.types[prefix + name] = Type()
            self.hints |= {} if _hint(number) is None else {prefix + name: _hint(number)}
        inputs = tuple(next(refs(self.argument(each, prefix)), "") for each in graph["inputs"])
        ops = tuple(self._op(node, prefix) for node in graph["nodes"])
        outputs = tuple(self.argument(each, prefix) for each in graph["outputs"])
        return Body(inputs, ops, outputs, graph.get("is_single_tensor_return", False))

    def _op(self, node: Any, prefix: str) -> Op:
        id, target = next(self.numbers), re.sub(r"^torch\.ops\.|^_(?=operator)", "", node["target"])
        given = [(each["name"], self.argument(each["arg"], prefix), each.get("kind") != 2) for each in node["inputs"]]
        if not all(word.isidentifier() for word in (*target.split("."), *(name or "_" for name, *_ in given))):
            raise ReadError(f"it has an op with the odd name {target[:80]!r}, or such an argument")
        args = [(name, value) for name, value, is_placed in given if is_placed or (name, value) not in _IMPLIED]
        placed = sum(is_placed for *_, is_placed in given)
        if target in (*TAKES_LIST, *TAKES_REST):
            last = max(n for n, (_, value) in enumerate(args) if isinstance(value, Body))
            placed = len(args) - 1 if target in TAKES_LIST else last + 1
            passed = args[-1][1] if target in TAKES_LIST else tuple(value for _, value in args[placed:])
            args = [
                (name, _closed(value, passed) if isinstance(value, Body) else value) for name, value in args[:placed]
            ]
        values = [self.argument(each, prefix) for each in node["outputs"]]
        is_tuple = target.startswith("higher_order") and not node.get("is_hop_single_tensor_return", True)
        if is_list := len(values) == 1 and isinstance(values[0], tuple):
            values = list(values[0])
        results = tuple(value.name if isinstance(value, Ref) else "" for value in values)
        is_unpacked = is_tuple or is_list or len(results) > 1
        return Op(id, id, target, tuple(args), placed, results, is_unpacked, _where(node.get("metadata", {})))

    def argument(self, union: Any, prefix: str) -> Any:
        ((kind, value),) = union.items()
        if kind in ("as_tensor", "as_name"):
            return Ref(prefix + (value["name"] if kind == "as_tensor" else value))
        if kind in ("as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor"):
            return self.argument(value, prefix)
        if kind in _ENUMS:
            return Named(f"torch.{_ENUMS[kind][value]}")
        if kind == "as_graph":
            return self.body(value["graph"], f"{next(self._bodies)}.")
        if kind == "as_device":
            return str(value["type"]) + ("" if value.get("index") is None else f":{value['index']}")
        if kind == "as_complex":
            return complex(float(value["real"]), float(value["imag"]))
        if plain := {"as_int": int, "as_float": float, "as_bool": bool, "as_string": str}.get(kind):
            return plain(value)
        if kind.endswith("s") and isinstance(value, list):
            one = {"as_nested_tensors": "as_tensors"}.get(kind) or kind[:-1].replace("_list", "s")
            return tuple(self.argument({one: each}, prefix) for each in value)
        if kind != "as_none":
            raise ReadError(f"an op takes a {kind.removeprefix('as_').replace('_', ' ')}, which we can't write")
        return None


def _closed(body: Body, passed: tuple[Any, ...]) -> Body:
    own = len(body.inputs) - len(passed)
    closed: Body = substituted(body, dict(zip(body.inputs[own:], passed, strict=True)))
    return replace(closed, inputs=body.inputs[:own])


def _hint(size: Any) -> Any:
    plain = size["as_expr"].get("hint") if "as_expr" in size else size
    ((kind, value),) = plain.items() if plain else [("", None)]
    return {"as_int": int, "as_bool": bool, "as_float": float}[kind](value) if kind else None


def _where(metadata: Any) -> str:
    """The last line outside torch itself, and the path of the innermost module."""
    frames = [
        (file, line)
        for file, line in _FRAME.findall(metadata.get("stack_trace", ""))
        if file[:1] != "<" or file == "<stdin>"
    ]
    own = [frame for frame in frames if not re.search(r"-packages[/\\]torch[/\\]", frame[0])]
    _, path, kind = f"{metadata.get('nn_module_stack', '').rpartition(';')[2]},,".split(",")[:3]
    parts = [f"at {':'.join(own[-1])}" if own else "", f"in {path} ({kind.rpartition('.')[2]})" if path else ""]
    return ", ".join(filter(None, parts))
