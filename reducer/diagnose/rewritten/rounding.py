"""How far a quantised model's results move when values that lie near a tie are rounded the other way.

A fused integer kernel and the same arithmetic in floats differ in the last bits, and so now and then by a whole step.
Both are right. A fault, such as rounding down throughout, moves far more values than that.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto, helper

from oracles.standalone import compare
from oracles.standalone.compare import Arrays
from strategies.data import Array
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


def explained(got: Arrays, want: Arrays, others: Sequence[Arrays]) -> set[int]:
    """The positions of the results that are off by no more than rounding. `others` are those of the `tipped` models.

    That takes both the largest gap and the overall one, so that one step is allowed in a few places but not in all.
    """
    if not others or any(len(each) != len(want) for each in (got, *others)):
        return set()
    found = set()
    for position, (ours, theirs) in enumerate(zip(compare.in_order_of(want, got).values(), want.values(), strict=True)):
        moved = [list(each.values())[position] for each in others]
        if theirs.dtype.kind in "USO" or any(each.shape != theirs.shape for each in (ours, *moved)):
            continue
        gaps, allowed = _gaps(ours, theirs), np.maximum.reduce([_gaps(each, theirs) for each in moved])
        allowed = np.where(np.isfinite(allowed), allowed, 0)
        is_near = gaps.max(initial=0) <= 1.5 * allowed.max(initial=0)
        if is_near and np.linalg.norm(gaps) <= 2 * np.linalg.norm(allowed):
            found.add(position)
    return found


def _gaps(ours: Array, theirs: Array) -> Array:
    if ours.dtype.kind in "iu" and theirs.dtype.kind in "iu":  # IREE's integers carry no sign.
        ours = ours.astype(theirs.dtype)
    left, right = ours.astype(np.float64).ravel(), theirs.astype(np.float64).ravel()
    with np.errstate(all="ignore"):
        is_equal = (left == right) | (np.isnan(left) & np.isnan(right))
        return np.where(is_equal, 0, abs(left - right))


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
