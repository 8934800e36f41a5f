"""Finds the node that a failure points to, and cuts out its neighbourhood."""

import re
from collections.abc import Sequence

from strategies import blame
from strategies.onnx import graphs
from strategies.onnx.delete import delete
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.view import OnnxView

Site = tuple[str, int]


def suspects(model: Model, message: str, op_type: str, ordinal: int = -1) -> tuple[str, ...]:
    """The nodes that a message names, or else those of its op type, the likeliest first."""
    nodes = list(model.nodes.values())
    words = set(re.findall(r"[^\s'\"(),{}]+", message))
    # An optimiser names a fused node after one of its parts, with something added.
    words |= {word[: cut.start()] for word in words for cut in re.finditer(r"[/_.:]", word)}
    words = {word.removeprefix("Name:") for word in words} - {""}
    named = [node for node in nodes if node.name in words or (len(key(node)) > 1 and words.intersection(node.output))]
    named.sort(key=lambda node: (node.op_type != op_type, -len(node.name if node.name in words else key(node))))
    of_type = [node for node in nodes if node.op_type == op_type]
    if not of_type and (parts := [node.op_type for node in nodes if node.op_type in op_type]):
        of_type = [node for node in nodes if node.op_type == max(parts, key=len)]  # Conv for FusedConv
    counted = of_type[ordinal : ordinal + 1] if ordinal >= 0 else []
    return tuple(dict.fromkeys(map(key, (*counted, *named[:2], *of_type[:1]))))


def dims_in(message: str) -> list[list[int | None]]:
    """Of each operand of a `torch.operator` that a message prints."""
    signature = message.rpartition(" : (")[2].partition(") -> ")[0]
    shapes = re.findall(r"!torch\.\w+(?:<\[([?\d,]*)\])?", signature)
    return [[None if dim == "?" else int(dim) for dim in shape.split(",") if dim] for shape in shapes]


def sites(model: Model, context: Context) -> list[Site]:
    return blame.sites([id for id in context.blamed if id in model.nodes])


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    id, radius = chosen[0]
    outer = list(model.proto.graph.node)
    centre = _outermost(model, id)
    if centre is None:
        return None
    kept = blame.neighbourhood(OnnxView(model), centre, radius)
    if blame.is_too_wide(len(kept), len(outer), radius):
        return None
    result = delete(model, [key(node) for node in outer if key(node) not in kept], context)
    return _with_seen_dims(result, id, context) if result and not radius and not context.is_run else result


def _with_seen_dims(model: Model, id: str, context: Context) -> Model:
    """A compiler may infer sizes that onnx can't, and without them the node that is cut out has another form."""
    proto, node = model.copy(), model.nodes.get(id)
    seen = dict(zip(node.input if node else (), context.seen_dims, strict=False))
    for value in proto.graph.input:
        dims, sizes = value.type.tensor_type.shape.dim, seen.get(value.name, ())
        for dim, size in zip(dims, sizes, strict=True) if len(dims) == len(sizes) else ():
            if size is not None and not dim.HasField("dim_value"):
                dim.dim_value = size
    return model if proto == model.proto else model.with_proto(proto)


def _outermost(model: Model, id: str) -> str | None:
    """The node of the main graph that holds this one, or calls the function that does."""
    for _ in range(len(model.proto.functions) + 1):
        for node in model.proto.graph.node:
            if key(node) == id or any(key(n) == id for g in graphs.subgraphs(node) for n in graphs.nodes(g)):
                return key(node)
        owners = {graphs.function_id(f) for f in model.proto.functions if id in map(key, graphs.nodes(f))}
        id = next((other for other, node in model.nodes.items() if graphs.callee(node) in owners), "")
    return None
