"""Which inputs tell a node its sizes, axes or positions. With values that we make up for those, it may well fail."""

from collections.abc import Collection

from onnx import NodeProto, TensorProto

from strategies.onnx import graphs
from strategies.onnx.model import Model

_WHOLE_NUMBERS = (TensorProto.INT32, TensorProto.INT64, TensorProto.UINT32, TensorProto.UINT64)
_OF_SHAPE = ("Shape", "Size")  # their results don't depend on values


def inputs_behind(model: Model, nodes: Collection[NodeProto], made_up: Collection[str]) -> list[str]:
    """Those of `made_up` that are a later operand of one of the nodes, or reach it as whole numbers all the way."""
    found = {name for node in nodes for name in node.input[1:] if name in made_up}
    stack, seen = [name for node in nodes for name in node.input], set[str]()
    while stack:
        if (name := stack.pop()) in seen:
            continue
        seen.add(name)
        type = model.type_of(name)
        if type and graphs.is_typed(type) and type.tensor_type.elem_type not in _WHOLE_NUMBERS:
            continue
        if name in made_up:
            found.add(name)
        elif (producer := model.producer.get(name)) and producer.op_type not in _OF_SHAPE:
            stack += graphs.reads(producer)
    return sorted(found)
