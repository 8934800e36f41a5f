"""Reads from an ONNX model what the choice of hostile inputs needs to know."""

import math

import numpy as np
from onnx import AttributeProto, NodeProto, helper

from oracles.standalone import compare
from reducer.diagnose.rewritten.hostile import InputFacts
from strategies.data import Array
from strategies.onnx import feeds, graphs, storage
from strategies.onnx.model import Model
from strategies.rewrites import slices

_LARGEST_LIMIT = 16  # elements of a constant that may be a limit. A larger one holds weights
# The operands that say how large a result is, or how long an op runs. A large value there only exhausts the machine.
_SIZE_OPERANDS = {
    **dict.fromkeys(("ConstantOfShape", "Loop", "HannWindow", "HammingWindow", "BlackmanWindow"), (0,)),
    **dict.fromkeys(("Expand", "Tile", "Pad", "Upsample", "OneHot", "DFT", "CenterCropPad", "AffineGrid"), (1,)),
    "Range": (0, 1, 2),
    "Resize": (2, 3),
    "Col2Im": (1, 2),
    "MaxUnpool": (2,),
    "MelWeightMatrix": (0, 1),
}


def of(model: Model) -> InputFacts:
    """`model.data` has the ordinary values."""
    known = {value.name: model.data[value.name].array for value in graphs.real_inputs(model.proto.graph)}
    dims: dict[str, list[int | str]] = {}
    for value in graphs.real_inputs(model.proto.graph):
        layout = feeds.layout(value.type)
        shape = known[value.name].shape
        declared = layout[0] if layout and layout[0] is not None else [None] * len(shape)
        dims[value.name] = [
            dim if isinstance(dim, int) else dim or f"?{size}" for dim, size in zip(declared, shape, strict=True)
        ]
    has_branches = any(graphs.subgraphs(node) for node in model.proto.graph.node)
    return InputFacts(known, dims, _limits(model, known), _sizing_values(model), has_branches)


def _limits(model: Model, known: dict[str, Array]) -> list[float]:
    """The numbers at which the model may change its behaviour: its small constants, attributes, sizes and ranks."""
    found: list[float] = []
    for tensor in model.constants.values():
        array = storage.array(model, tensor) if math.prod(tensor.dims) <= _LARGEST_LIMIT else None
        if array is not None and (array.dtype.kind in "iu" or compare.is_float(array)):
            found += array.astype(np.float64).ravel().tolist()
    for node in graphs.nodes(model.proto.graph):
        for attribute in node.attribute:
            is_number = attribute.type == AttributeProto.FLOAT or attribute.name == "value_int"
            if is_number and not attribute.ref_attr_name:
                found.append(helper.get_attribute_value(attribute))
            elif attribute.name in ("value_ints", "value_floats"):
                found += [*attribute.ints, *attribute.floats][:_LARGEST_LIMIT]
    if any(array.dtype.kind in "iu" for array in known.values()):
        found += [size for array in known.values() for size in array.shape]
    return found


def _sizing_values(model: Model) -> set[str]:
    """The values that a size operand is computed from."""
    stack = [
        name
        for node in graphs.nodes(model.proto.graph)
        for position, name in enumerate(node.input)
        if position in _size_operands(node)
    ]
    found = set[str]()
    while stack:
        name = stack.pop()
        producer = model.producer.get(name)
        if name not in found and producer and producer.op_type not in ("Shape", "Size"):
            stack += slices.outer_reads(producer)
        found.add(name)
    return found


def _size_operands(node: NodeProto) -> tuple[int, ...]:
    # At opset 10, the second operand of a Resize holds its scales. Later it is the region, which sets no size.
    if node.op_type == "Resize" and len(node.input) == 2:
        return (1,)
    return _SIZE_OPERANDS.get(node.op_type, ())
