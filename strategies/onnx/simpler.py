"""Swaps a chain of producers for one simple node on a new input, where the bug needs some producer but not those."""

from collections.abc import Sequence

from onnx import NodeProto, TensorProto, helper

from strategies.onnx import graphs
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import repair

_MOST_NODES = 12
_OP = "Neg"
_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.INT64)


def sites(model: Model, context: Context) -> list[str]:
    """The nodes of the main graph that stand between two others."""
    if len(model.nodes) > _MOST_NODES:
        return []
    return [
        key(node)
        for node in model.proto.graph.node
        if key(node) not in context.blamed and _is_inside_a_chain(model, node)
    ]


def apply(model: Model, keys: Sequence[str], context: Context) -> Model | None:
    output = keys[0]
    type = model.type_of(output)
    assert type
    proto = model.copy()
    source = graphs.fresh_name(f"{output}_in", graphs.all_names(proto))
    proto.graph.input.append(helper.make_value_info(source, type))
    node = next(node for node in proto.graph.node if key(node) == output)
    node.CopyFrom(helper.make_node(_OP, [source], [output]))
    swapped = repair(model, proto, context, sweep=True)
    # The new node is none of the original's, although it gives a value of the same name.
    return swapped and swapped.with_renamed_origins({source: output})


def _is_inside_a_chain(model: Model, node: NodeProto) -> bool:
    type = model.type_of(key(node))
    if len(node.output) != 1 or type is None or not graphs.is_typed(type):
        return False
    has_producer = any(name in model.producer for name in node.input)
    return type.tensor_type.elem_type in _TYPES and has_producer and key(node) in model.users
