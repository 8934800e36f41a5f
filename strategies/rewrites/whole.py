"""Cures that cover the whole model."""

from dataclasses import replace

from onnx import ModelProto, helper, inliner

from strategies.onnx import graphs, names
from strategies.onnx.model import Model
from strategies.rewrites.base import Helpers, opset_of


def to_opset(version: int, model: Model, helpers: Helpers) -> Model | None:
    """onnx's converter leaves local functions behind, and rewrites the model's interface and metadata."""
    if opset_of(model.proto) in (0, version):
        return None
    model = inlined(model, helpers) or model
    if not (converted := helpers.convert(model.proto, version)):
        return None
    proto, graph = model.copy(), converted.graph
    declared = {value.name for value in proto.graph.value_info}
    graphs.refill(proto.opset_import, converted.opset_import)
    graphs.refill(proto.graph.node, graph.node)
    graphs.refill(proto.graph.initializer, graph.initializer)
    graphs.refill(proto.graph.value_info, (value for value in graph.value_info if value.name in declared))
    if proto.ir_version < 4:  # it had to list initializers as inputs, which from now on would let a caller set them
        graphs.refill(proto.graph.input, graphs.real_inputs(proto.graph))
    proto.ir_version = max(proto.ir_version, helper.find_min_ir_version_for(proto.opset_import, ignore_unknown=True))
    return _changed(model, proto)


def inlined(model: Model, _: Helpers) -> Model | None:
    try:
        return _changed(model, inliner.inline_local_functions(model.proto)) if model.proto.functions else None
    except Exception:  # onnx has no common class for what its C++ throws
        return None


def without_declared_shapes(model: Model, _: Helpers) -> Model | None:
    """A tool then infers them afresh. A stale or wrong one is a common leftover of an export."""
    proto = model.copy()
    for graph in graphs.all_graphs(proto):
        del graph.value_info[:]
    return _changed(model, proto)


def with_inferred_shapes(model: Model, helpers: Helpers) -> Model | None:
    """For a tool that infers none itself."""
    if not (inferred := helpers.infer((without_declared_shapes(model, helpers) or model).proto)):
        return None
    graphs.refill(inferred.graph.output, model.proto.graph.output)
    return _changed(model, inferred)


def with_given_sizes(model: Model, helpers: Helpers) -> Model | None:
    proto = model.copy()
    for dim in (dim for value in graphs.declarations(proto) for dim in graphs.shape_dims(value.type)):
        if dim.dim_param in helpers.dims:
            dim.dim_value = helpers.dims[dim.dim_param]
    return _changed(model, proto)


def _changed(model: Model, proto: ModelProto) -> Model | None:
    return None if proto == model.proto else names.made_unique(replace(model, proto=proto, types={}))
