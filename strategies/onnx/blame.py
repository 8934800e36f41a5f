"""Goes straight to the node that the failure points to, then to growing neighbourhoods of it."""

import re
from collections import defaultdict
from collections.abc import Sequence

from strategies.onnx import graphs
from strategies.onnx.delete import delete
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model

RADII = (0, 1, 8, 4, 2)  # where 8 is not enough, the rest are parts of it and need no run
WORTH_IT = 0.75  # a neighbourhood with more of the nodes than this is left to the other strategies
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
    blamed = [id for id in context.blamed if id in model.nodes]
    return [(id, radius) for id in blamed[:1] for radius in RADII] + [(id, 0) for id in blamed[1:3]]


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    id, radius = chosen[0]
    outer = list(model.proto.graph.node)
    centre = _outermost(model, id)
    if centre is None:
        return None
    touching = defaultdict(list)
    for node in outer:
        for name in (*graphs.reads(node), *node.output):
            if name in model.producer and model.producer[name].op_type != "Constant":
                touching[name].append(node)
    kept, edge = {centre}, [model.nodes[centre]]
    for _ in range(radius):
        near = [model.producer.get(name) for node in edge for name in graphs.reads(node) if name in touching]
        near += [user for node in edge for name in node.output for user in touching.get(name, ())]
        edge = list({key(node): node for node in near if node and key(node) not in kept}.values())
        kept.update(map(key, edge))
    if radius and len(kept) > WORTH_IT * len(outer):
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
