"""Takes the owner's weights out: as inputs, as fills, or as generated values of the same shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from strategies import data
from strategies.onnx import graphs, storage
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import repair

_LARGEST_GENERATED = 1 << 22  # elements
_FILL = 1 / 64  # small, so that long sums stay in range; not 0 or 1, which compilers fold away
_FILLS_FROM_OPSET = 9
WORTH_A_RUN = 1 << 18  # bytes; fewer slow no tool down, and are left to the clean-up


def is_float(tensor: TensorProto) -> bool:
    return "FLOAT" in TensorProto.DataType.Name(tensor.data_type) or tensor.data_type == tensor.DOUBLE


def is_small(tensor: TensorProto) -> bool:
    """Small enough to be shapes, axes or scales."""
    is_index = tensor.data_type in (tensor.INT64, tensor.INT32)
    return int(np.prod(tensor.dims)) <= (64 if is_index else 8)


def own_values(model: Model) -> list[str]:
    """The tensors that still hold values of the owner's. Shapes, axes and fills are none."""

    def is_varied(tensor: TensorProto) -> bool:
        values = None if model.blob_of(tensor) else storage.array(model, tensor)
        return values is None or (values.size > 1 and bool((values != values.flat[0]).any()))

    return [
        name
        for name, tensor in graphs.tensors(model.proto)
        if name not in model.generated and tensor.data_type in TensorProto.DataType.values()
        if (is_float(tensor) or not is_small(tensor)) and is_varied(tensor)
    ]


def large(model: Model, _: Context) -> list[str]:
    in_main = {name for body in graphs.bodies(model.proto.graph) for name in graphs.defined(body)}
    return [name for name, tensor in model.constants.items() if model.blob_of(tensor) and name in in_main]


def all_large(model: Model, context: Context) -> list[str]:
    """Where results are compared, other weights would be another experiment, so cuts come first."""
    return [] if context.compares or storage.weight_bytes(model) < WORTH_A_RUN else large(model, context)


def drop(model: Model, names: Sequence[str], context: Context) -> Model | None:
    """A model that is run would need as much input data as it had weights, so it gets fills."""
    return (to_fills(model, names, context) if context.is_run else None) or to_inputs(model, names, context)


def weights(model: Model, context: Context) -> list[str]:
    found = [name for name in own_values(model) if name in model.constants and not is_small(model.constants[name])]
    return list(dict.fromkeys(large(model, context) + found))


def to_inputs(model: Model, names: Sequence[str], context: Context) -> Model | None:
    proto = model.copy()
    _remove(proto, set(names))
    return repair(replace(model, data={k: v for k, v in model.data.items() if k not in names}), proto, context)


def to_fills(model: Model, names: Sequence[str], context: Context) -> Model | None:
    opset = max((o.version for o in model.proto.opset_import if o.domain in ("", "ai.onnx")), default=0)
    chosen = {name: model.constants[name] for name in names if _can_fill(model.constants[name])}
    if opset < _FILLS_FROM_OPSET or not chosen:
        return None
    proto, taken, fills = model.copy(), graphs.all_names(model.proto), []
    _remove(proto, set(chosen))
    graphs.keep(proto.graph.input, lambda value: value.name not in chosen)
    for name, tensor in chosen.items():
        shape = numpy_helper.from_array(np.array(tensor.dims, np.int64), graphs.fresh_name(f"{name}_shape", taken))
        add_initializer(proto, proto.graph, shape)
        fill = numpy_helper.from_array(np.full(1, _FILL if is_float(tensor) else 1, dtype_of(tensor)))
        fills.append(helper.make_node("ConstantOfShape", [shape.name], [name], value=fill))
    graphs.refill(proto.graph.node, [*fills, *proto.graph.node])
    return repair(model, proto, context)


def to_replace(model: Model, _: Context | None = None) -> list[str]:
    tensors = dict(graphs.tensors(model.proto))
    return [
        name
        for name in own_values(model)
        if name in tensors and dtype_of(tensors[name]) is not None and np.prod(tensors[name].dims) <= _LARGEST_GENERATED
    ]


def to_uniform(model: Model, names: Sequence[str], _: Context) -> Model:
    return _generated(model, names, varied=False)


def to_seeded(model: Model, names: Sequence[str], _: Context) -> Model:
    return _generated(model, names, varied=True)


def add_initializer(proto: ModelProto, graph: GraphProto, tensor: TensorProto) -> None:
    if proto.ir_version < 4:  # then only the main graph can have them, and they are its inputs too
        graph = proto.graph
        graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
    graph.initializer.append(tensor)


def _generated(model: Model, names: Sequence[str], varied: bool) -> Model:
    proto, chosen = model.copy(), set(names)
    for n, (name, tensor) in enumerate(graphs.tensors(proto)):
        if name in chosen and (dtype := dtype_of(tensor)) is not None:
            values = np.full(tensor.dims, 0.5 if is_float(tensor) else 1, dtype)
            if varied:
                values = data.seeded(str(n), tensor.dims, dtype, 0).array
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    return replace(model.with_proto(proto), generated=model.generated | chosen)


def dtype_of(tensor: TensorProto) -> "np.dtype[np.generic] | None":
    if tensor.data_type in (tensor.UNDEFINED, tensor.STRING) or tensor.data_type not in TensorProto.DataType.values():
        return None
    return np.dtype(helper.tensor_dtype_to_np_dtype(tensor.data_type))


def _can_fill(tensor: TensorProto) -> bool:
    """ConstantOfShape takes the narrower types only from later opsets on."""
    return dtype_of(tensor) is not None and tensor.data_type <= tensor.BFLOAT16


def _remove(proto: ModelProto, names: set[str]) -> None:
    graphs.drop_initializers(proto, names)
    graphs.drop_nodes(graphs.all_graphs(proto), names)
