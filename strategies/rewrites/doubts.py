"""The nodes for which onnx infers another shape than onnxruntime computes."""

import numpy as np
from onnx import NodeProto, helper

from strategies.onnx import graphs, storage
from strategies.onnx.model import Model
from strategies.rewrites import slices

Dims = tuple[int | None, ...]


def may_be_misinferred(model: Model, node: NodeProto) -> bool:
    """`model` has the inferred types. A node in a function has none, so it is in doubt unless its form clears it."""
    op_name = slices.op_name(node)
    if op_name in ("AveragePool", "LpPool", "MaxPool"):
        return _pool_is_in_doubt(model, node)
    if op_name in ("Resize", "Upsample"):
        return _scaling_is_in_doubt(model, node)
    if op_name == "Slice":
        # Going backwards to the greatest integer, onnx finds nothing, and onnxruntime goes to the start.
        return len(node.input) > 4 and 0 in (_dims(model, node.output[0]) or ())
    return False


def _pool_is_in_doubt(model: Model, node: NodeProto) -> bool:
    if any(attribute.ref_attr_name for attribute in node.attribute):
        return True
    given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    if given.get("auto_pad", b"").startswith(b"SAME") and max(given.get("dilations", [1])) > 1:
        return True
    if not given.get("ceil_mode"):
        return False
    # Before opset 22, onnx counts a last window that starts behind the data, which runtimes drop.
    before, after = _dims(model, node.input[0]), _dims(model, node.output[0])
    if before is None or after is None:
        return True
    count = len(before) - 2
    axes = zip(before[2:], after[2:], given.get("strides", [1] * count), given.get("pads", [0] * count), strict=False)
    return any(old and new and (new - 1) * stride >= old + pad for old, new, stride, pad in axes)


def _scaling_is_in_doubt(model: Model, node: NodeProto) -> bool:
    """onnx multiplies a size by its scale in float64, and so makes 6 of 10 times 0.7, where float32 makes 7."""
    if len(node.input) > 3 and node.input[3]:
        return False
    before, after = _dims(model, node.input[0]), _dims(model, node.output[0])
    if before is None or after is None:
        return True
    given = {attribute.name: attribute for attribute in node.attribute}
    tensor = model.constants.get(node.input[1 if len(node.input) == 2 else 2]) if len(node.input) > 1 else None
    scales = storage.array(model, tensor) if tensor is not None else None
    if "scales" in given:
        scales = np.asarray(given["scales"].floats, np.float32)
    axes = given["axes"].ints if "axes" in given else range(len(before))
    if scales is None:
        return any(after[axis] is not None for axis in axes)
    for axis, scale in zip(axes, scales.ravel(), strict=False):
        old = before[axis]
        if old is not None and after[axis] not in (None, int(np.float32(old) * scale)):
            return True
    return False


def _dims(model: Model, name: str) -> Dims | None:
    type = model.type_of(name)
    return graphs.dims(type) if type is not None and graphs.is_typed(type) else None
