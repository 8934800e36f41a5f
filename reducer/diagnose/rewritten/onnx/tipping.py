"""Makes a quantised model round its near ties the other way. `rewritten/rounding.py` says why."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto, helper

from strategies.onnx import graphs
from strategies.onnx.model import Model
from strategies.rewrites.base import DoesNotApply, Helpers, Site

# For each op that rounds to a grid, the position of the scale of its result.
_SCALE_OF_RESULT = {
    "QuantizeLinear": 1,
    "QLinearConcat": 0,
    "QGemm": 7,
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearSigmoid", "QLinearSoftmax"), 3),
    "QLinearLeakyRelu": 3,
}
# These find their scale themselves, so it is their input that has to move.
_DYNAMIC = ("DynamicQuantizeLinear", "DynamicQuantizeMatMul")
_SHIFT = 2.0**-11  # relative. It is a sixteenth of a step for a value of 128 steps


def is_quantised(model: Model) -> bool:
    return any(node.op_type in _SCALE_OF_RESULT or node.op_type in _DYNAMIC for node in model.nodes.values())


def tipped(model: Model, helpers: Helpers) -> list[Model]:
    """The model with its near ties rounded one way, and with them rounded the other. Nothing if it rounds nowhere."""
    if not is_quantised(model):
        return []
    typed = helpers.typed(model)
    return [_tipped(typed, helpers, shift) for shift in (_SHIFT, -_SHIFT)]


def _tipped(model: Model, helpers: Helpers, shift: float) -> Model:
    proto, taken = model.copy(), graphs.all_names(model.proto)
    for graph in reversed(graphs.bodies(proto.graph)):
        nodes: list[NodeProto] = []
        for node in graph.node:
            site = Site(model, node, helpers, taken)
            try:
                _shift_operand(site, shift)
            except DoesNotApply:
                site.nodes.clear()
            nodes += [*site.nodes, node]
        graphs.refill(graph.node, nodes)
    return replace(model.with_proto(proto), types={})


def _shift_operand(site: Site, shift: float) -> None:
    node = site.node
    if node.op_type in _DYNAMIC:
        # A factor would change the scale along with the values, so they move by a share of the largest one.
        largest = site.op("ReduceMax", site.op("Abs", node.input[0]), keepdims=0)
        offset = site.op("Mul", largest, site.constant(shift / 2, np.float32))
        node.input[0] = site.op("Add", node.input[0], offset)
    elif node.op_type in _SCALE_OF_RESULT:
        position = _SCALE_OF_RESULT[node.op_type]
        scale = site.input(position)
        if not scale:
            return
        known = site.model.type_of(scale)
        element = (known and known.tensor_type.elem_type) or TensorProto.FLOAT
        # A narrower type would round so small a change away.
        factor = 1 + (shift if element == TensorProto.FLOAT else 4 * shift)
        node.input[position] = site.op("Mul", scale, site.constant(factor, helper.tensor_dtype_to_np_dtype(element)))
