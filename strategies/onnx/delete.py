"""Delta debugging over nodes, in the main graph and inside `If`, `Loop` and `Scan` bodies."""

from collections.abc import Collection

from strategies.onnx import graphs
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import redirect, repair, type_for_cut


def outer_nodes(model: Model, _: Context) -> list[str]:
    return [key(node) for node in model.proto.graph.node if node.op_type != "Constant" or not model.uses[key(node)]]


def nested_nodes(model: Model, _: Context) -> list[str]:
    """A function can't capture a cut value, so only its dead nodes are here. `bypass` takes the others."""
    inner = [node for body in graphs.bodies(model.proto.graph)[1:] for node in body.node]
    local = [node for function in model.proto.functions for node in graphs.nodes(function)]
    return [key(node) for node in inner if node.op_type != "Constant" or not model.uses[key(node)]] + [
        key(node) for node in local if not any(model.uses[name] for name in node.output)
    ]


def delete(model: Model, keys: Collection[str], context: Context) -> Model | None:
    doomed, proto = set(keys), model.copy()
    outer = {key(node) for node in proto.graph.node}
    # A node stays where a survivor needs it and no cut is possible: it is a constant, or has no known type.
    stack = [name for id, node in model.nodes.items() if id not in doomed for name in node.input]
    while stack:
        producer = model.producer.get(name := stack.pop())
        if not producer or key(producer) not in doomed:
            continue
        if producer.op_type == "Constant" or type_for_cut(model, name, context) is None:
            doomed.remove(key(producer))
            stack += graphs.reads(producer)
    # Nothing inside a body can become an output, so there an input of the same type takes a node's place.
    stand_ins = {
        name: source
        for node in (model.nodes[id] for id in doomed - outer)
        for name in node.output
        if (source := next((i for i in node.input if i and same_type(model, i, name)), None))
    }
    graphs.drop_nodes(graphs.all_bodies(proto), doomed)
    return repair(model, proto, context, renamed=redirect(proto, stand_ins))


def same_type(model: Model, first: str, second: str) -> bool:
    a, b = model.type_of(first), model.type_of(second)
    if a is None or b is None or not (graphs.is_typed(a) and graphs.is_typed(b)):
        return False
    if not a.HasField("tensor_type") or not b.HasField("tensor_type"):
        return a == b
    shapes = [graphs.dims(a), graphs.dims(b)]
    if first in model.data and second in model.data and None in shapes[0]:
        shapes += [model.data[first].array.shape, model.data[second].array.shape]
    return a.tensor_type.elem_type == b.tensor_type.elem_type and shapes[0::2] == shapes[1::2]
