"""Drops the leading axis of all values of the highest rank, with the axes that nodes name."""

from collections.abc import Sequence

from onnx import defs, numpy_helper

from strategies import data
from strategies.onnx import graphs, storage
from strategies.onnx.model import Context, Model
from strategies.onnx.shapes import list_operands, retyped

_PER_AXIS = ("kernel_shape", "pads", "strides", "equation", "blocksize", "scales", "starts", "shape")


def sites(model: Model, _: Context) -> list[int]:
    """Only where inference knows every node, and none has a list with an entry for each axis."""
    nodes = model.nodes.values()
    if not all(defs.has(node.op_type, node.domain) and not graphs.subgraphs(node) for node in nodes):
        return []
    if list_operands(model) - _axes_operands(model) or any(a.name in _PER_AXIS for n in nodes for a in n.attribute):
        return []
    highest = max((len(graphs.dims(value.type)) for value in model.proto.graph.input), default=0)
    return [highest] if highest > 1 else []


def apply(model: Model, chosen: Sequence[int], context: Context) -> Model | None:
    rank, proto, axes, inputs = chosen[0], model.copy(), _axes_operands(model), dict[str, data.Datum]()
    for name, tensor in graphs.constants(proto).items():
        if name in axes or len(tensor.dims) == rank:
            values = storage.array(model, tensor)
            if values is None or not values.size or (name in axes and (values % rank == 0).any()):
                return None
            tensor.CopyFrom(numpy_helper.from_array(values - (values > 0) if name in axes else values[0], tensor.name))
    for attribute in (attribute for node in graphs.all_nodes(proto) for attribute in node.attribute):
        if attribute.name == "perm" and len(attribute.ints) == rank:
            attribute.ints[:] = [axis - 1 for axis in attribute.ints if axis]
        elif attribute.name in ("axis", "axes"):
            if any(axis % rank == 0 for axis in attribute.ints or [attribute.i]):
                return None
            attribute.ints[:] = [axis - (axis > 0) for axis in attribute.ints]
            if attribute.i > 0:
                attribute.i -= 1
    for value in proto.graph.input:
        if len(dims := value.type.tensor_type.shape.dim) == rank:
            del dims[0]
            if value.name in model.data:
                inputs[value.name] = data.resized(model.data[value.name], graphs.dims(value.type))
    return retyped(model, model.with_proto(proto), inputs, context)


def _axes_operands(model: Model) -> set[str]:
    return {
        name
        for node in model.nodes.values()
        for name, role in zip(node.input, defs.get_schema(node.op_type, node.domain).inputs, strict=False)
        if role.name == "axes" and name in model.constants
    }
