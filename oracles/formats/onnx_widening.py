"""The same ONNX model with wider floats."""

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper

_TYPE_ATTRIBUTES = ("to", "dtype", "stash_type", "output_dtype")


def widen(proto: ModelProto, to: int = TensorProto.DOUBLE) -> bool:
    """Changes it in place, and tells whether it had any floats narrower than `to`."""
    widening = _Widening(to)
    widening.graph(proto.graph)
    for function in proto.functions:
        for node in function.node:
            widening.node(node)
    return widening.has_changed


class _Widening:
    def __init__(self, to: int) -> None:
        self._to, self._dtype = to, helper.tensor_dtype_to_np_dtype(to)
        self._narrow = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16} - {to}
        self.has_changed = False

    def graph(self, graph: GraphProto) -> None:
        for value in (*graph.input, *graph.output, *graph.value_info):
            self._type(value.type)
        for tensor in graph.initializer:
            self._tensor(tensor)
        for node in graph.node:
            self.node(node)

    def node(self, node: NodeProto) -> None:
        if node.op_type == "ConstantOfShape" and not node.attribute:
            node.attribute.append(helper.make_attribute("value", numpy_helper.from_array(np.zeros(1, np.float32))))
        for attribute in node.attribute:
            if attribute.ref_attr_name:
                continue
            if node.op_type == "Constant" and attribute.name in ("value_float", "value_floats"):
                array = np.array(helper.get_attribute_value(attribute), np.float32)
                attribute.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(array)))
            if attribute.type == AttributeProto.TENSOR:
                self._tensor(attribute.t)
            elif attribute.type == AttributeProto.GRAPH:
                self.graph(attribute.g)
            elif attribute.name in _TYPE_ATTRIBUTES and attribute.i in self._narrow:
                attribute.i = self._to
                self.has_changed = True

    def _type(self, type: TypeProto) -> None:
        kind = type.WhichOneof("value")
        if kind == "tensor_type" and type.tensor_type.elem_type in self._narrow:
            type.tensor_type.elem_type = self._to
            self.has_changed = True
        elif kind in ("sequence_type", "optional_type"):
            self._type(getattr(type, kind).elem_type)

    def _tensor(self, tensor: TensorProto) -> None:
        if tensor.data_type in self._narrow:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(self._dtype), tensor.name))
            self.has_changed = True
