"""Shrinks a size in inputs, initializers, shape constants and input data together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto, TypeProto, defs, helper, numpy_helper

from strategies import data
from strategies.onnx import graphs, sparse, storage
from strategies.onnx.model import Context, Model

Site = tuple[tuple[int, int], ...]  # old and new sizes
# The input of each op that holds sizes, and the attributes that do.
_SIZE_INPUTS = {"Reshape": 1, "Expand": 1, "ConstantOfShape": 0, "Resize": 3, "Split": 1, "Slice": 2}
_SIZE_ATTRIBUTES = ("group", "split", "hidden_size", "shape")
# What onnx's schemas call the operands that have an entry for each axis or result.
_LIST_OPERANDS = {
    "shape",
    "output_shape",
    "image_shape",
    "block_shape",
    "size",
    "sizes",
    "scales",
    "roi",
    "axes",
    "pads",
    "starts",
    "ends",
    "steps",
    "repeats",
    "split",
}
_WINDOWS = ("AveragePool", "LpPool", "MaxPool", "Conv", "ConvInteger", "QLinearConv")


def sites(model: Model, _: Context) -> list[Site]:
    lists = _lists(model)
    inputs = [value for value in model.proto.graph.input if value.name not in lists]
    shapes = [graphs.dims(value.type) for value in inputs if value.name not in model.constants]
    shapes += [model.data[value.name].array.shape for value in inputs if value.name in model.data]
    shapes += [tuple(tensor.dims) for name, tensor in model.constants.items() if name not in lists]
    shapes += [tuple(tensor.dims) for _, tensor in graphs.sparse_tensors(model.proto)]
    for name in _size_constants(model):
        values = storage.array(model, model.constants[name])
        shapes.append(() if values is None else tuple(int(size) for size in values.flat if size < 1 << 30))
    return data.size_plans({dim for shape in shapes for dim in shape if dim and dim > 1})


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    new, proto = dict(chosen[0]), model.copy()
    if any(new.get(size, size) <= position for size, position in _slice_bounds(model)):
        return None
    lists, sizes = _lists(model), _size_constants(model)
    for name, tensor in graphs.constants(proto).items():
        shape = [new.get(dim, dim) for dim in tensor.dims]
        if name in sizes or (name not in lists and shape != list(tensor.dims)):
            if (values := storage.array(model, tensor)) is None:
                return None
            if name in sizes:
                values = np.array([new.get(size, size) for size in values.flat], values.dtype).reshape(values.shape)
            else:
                values = data.resized(data.Datum(values), shape).array
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for _, each in graphs.sparse_tensors(proto):
        if not sparse.resize(model, each, [new.get(dim, dim) for dim in each.dims]):
            return None
    for node in graphs.all_nodes(proto):
        for attribute in node.attribute:
            if attribute.name in _SIZE_ATTRIBUTES and attribute.type == attribute.INT:
                attribute.i = new.get(attribute.i, attribute.i)
            elif attribute.name in _SIZE_ATTRIBUTES:
                attribute.ints[:] = [new.get(size, size) for size in attribute.ints]
    for value in graphs.declarations(proto):
        for dim in graphs.shape_dims(value.type) if value.name not in lists else ():
            if dim.HasField("dim_value"):
                dim.dim_value = new.get(dim.dim_value, dim.dim_value)
    inputs = {
        value.name: data.resized(known, [new.get(dim, dim) for dim in known.array.shape])
        for value in proto.graph.input
        if (known := model.data.get(value.name)) and value.name not in lists
    }
    return retyped(model, model.with_proto(proto), inputs, context)


def retyped(old: Model, model: Model, inputs: Mapping[str, data.Datum], context: Context) -> Model | None:
    """The model with its declared static sizes inferred anew. None if it is less sound than `old`."""
    bare, proto = model.copy(), model.copy()
    for graph in graphs.all_graphs(bare):
        del graph.value_info[:]
        for value in graph.output:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
    inferred = graphs.declared_types(context.infer(bare) or bare)
    if _windows_too_large(model, inferred.get) - _windows_too_large(old, old.type_of):
        return None
    for value in (v for graph in graphs.all_graphs(proto) for v in (*graph.output, *graph.value_info)):
        if graphs.is_typed(type := inferred.get(value.name)) and type and value.type.tensor_type.HasField("shape"):
            dims = value.type.tensor_type.shape.dim
            if len(dims) != len(graphs.dims(type)):
                value.type.CopyFrom(type)
                continue
            for dim, size, found in zip(dims, graphs.dims(type), graphs.shape_dims(type), strict=True):
                if found.HasField("dim_value") and found.dim_value <= 0 < dim.dim_value:
                    return None
                if dim.HasField("dim_value") and size is not None:  # a symbolic one may be the bug
                    dim.dim_value = size
    kept = {value.name: model.data[value.name] for value in proto.graph.input if value.name in model.data}
    types = {name: type for name, type in inferred.items() if graphs.is_typed(type)}
    result = replace(model.with_proto(proto), types=types, data={**kept, **inputs})
    return result if context.is_as_sound(result, old) else None


def _windows_too_large(model: Model, type_of: Callable[[str], TypeProto | None]) -> set[str]:
    """Nodes whose window is larger than their padded input. With a stride, onnx and onnxruntime let that through."""
    found = set()
    for id, node in model.nodes.items():
        if node.op_type not in _WINDOWS or not node.input:
            continue
        given = {each.name: helper.get_attribute_value(each) for each in node.attribute if not each.ref_attr_name}
        if given.get("ceil_mode") or given.get("auto_pad") in (b"SAME_UPPER", b"SAME_LOWER"):
            continue
        sizes, *weights = (graphs.dims(each)[2:] if each else () for each in map(type_of, node.input))
        window = given.get("kernel_shape") or next(filter(None, weights), ())
        pads, dilations = given.get("pads", ()), given.get("dilations") or [1] * len(window)
        for axis, (size, width, step) in enumerate(zip(sizes, window, dilations, strict=False)):
            if size and width and size + sum(pads[axis :: len(window)]) <= (width - 1) * step:
                found.add(id)
    return found


def _size_constants(model: Model) -> list[str]:
    nodes = (node for node in model.nodes.values() if len(node.input) > _SIZE_INPUTS.get(node.op_type, 99))
    names = dict.fromkeys(node.input[_SIZE_INPUTS[node.op_type]] for node in nodes)
    return [name for name in names if name in model.constants]


def _slice_bounds(model: Model) -> Iterator[tuple[int, int]]:
    """Places inside an axis that a Slice names. It clamps them to a shorter axis, and is then another slice."""
    for node in model.nodes.values():
        type = model.type_of(node.input[0]) if node.op_type == "Slice" and node.input else None
        if type and (dims := graphs.dims(type)):
            given = {attribute.name: list(attribute.ints) for attribute in node.attribute}
            for role, name in zip(("starts", "ends", "axes"), node.input[1:], strict=False):
                if name in model.constants and (values := storage.array(model, model.constants[name])) is not None:
                    given[role] = values.flatten().tolist()
            for role in ("starts", "ends"):
                for axis, place in zip(given.get("axes", range(len(dims))), given.get(role, ()), strict=False):
                    if (size := dims[axis % len(dims)]) and abs(place) < size:
                        yield size, abs(place)


def _lists(model: Model) -> set[str]:
    """Values whose length is a rank, and no size: shapes, axes, pads and scales, and what they are made of."""
    indices = {name for name, t in model.constants.items() if t.data_type == TensorProto.INT64 and len(t.dims) == 1}
    gathered = {name for node in model.nodes.values() if node.op_type == "Gather" for name in node.input[1:]}
    return (indices - gathered) | list_operands(model)


def list_operands(model: Model) -> set[str]:
    """The operands that have an entry for each axis, and what they are made of."""
    found, stack = set[str](), [name for node in model.nodes.values() for name in _list_operands(node)]
    while stack:
        type, producer = model.type_of(name := stack.pop()), model.producer.get(name)
        if name not in found and not (type and len(graphs.dims(type)) > 1):
            found.add(name)
            stack += producer.input if producer and producer.op_type not in ("Shape", "Size") else ()
    return found


def _list_operands(node: NodeProto) -> Sequence[str]:
    if node.op_type == "ConstantOfShape":
        return node.input
    roles = defs.get_schema(node.op_type).inputs if defs.has(node.op_type) else ()
    return [name for name, role in zip(node.input, roles, strict=False) if role.name in _LIST_OPERANDS]
