"""Cures that cover the whole model."""

from dataclasses import replace

from onnx import FunctionProto, ModelProto, NodeProto, TensorProto, helper, inliner

from strategies.onnx import graphs, names, storage
from strategies.onnx.model import Model
from strategies.rewrites import facts, slices
from strategies.rewrites.base import Helpers, opset_of

# The opsets in which an op changed its meaning, where onnx's converter carries the node over as if it had not.
_CHANGED_IN = {
    "GroupNormalization": 21,  # it had a scale for each group, and has one for each channel
}


def to_opset(version: int, model: Model, helpers: Helpers) -> Model | None:
    """onnx's converter leaves local functions behind, and rewrites the model's interface and metadata."""
    if opset_of(model.proto) in (0, version):
        return None
    model = inlined(model, helpers) or model
    if model.proto.functions or not all(_converts_exactly(model, node, version) for node in model.nodes.values()):
        return None
    # The converter chooses by shapes, and turns initializers into attributes.
    converted = helpers.convert(facts.without_assumptions(model.proto, in_subgraphs=False), version)
    if not converted:
        return None
    proto = model.copy()
    overridable = slices.overridable(proto)
    graphs.refill(proto.opset_import, converted.opset_import)
    graphs.refill(proto.graph.node, converted.graph.node)
    graphs.keep(proto.graph.initializer, lambda tensor: tensor.name in overridable)
    proto.graph.initializer.extend(converted.graph.initializer)
    left = graphs.all_names(proto)
    graphs.keep(proto.graph.value_info, lambda value: value.name in left)
    if proto.ir_version < 4:  # it had to list initializers as inputs, which from now on would let a caller set them
        graphs.refill(proto.graph.input, graphs.real_inputs(model.proto.graph))
    proto.ir_version = max(proto.ir_version, helper.find_min_ir_version_for(proto.opset_import, ignore_unknown=True))
    return _changed(model, proto)


def _converts_exactly(model: Model, node: NodeProto, version: int) -> bool:
    old = opset_of(model.proto)
    op_name = slices.op_name(node)
    if min(old, version) < _CHANGED_IN.get(op_name, 0) <= max(old, version):
        return False
    if op_name in ("Cast", "CastLike") and version < 24 <= old:
        # Only since opset 24 does an infinity saturate in the float8 types that have none. Before, it became NaN.
        return not _has_fnuz_floats(model)
    if op_name == "Resize" and old == 10:
        # The converter always rounds the coordinates down, but onnxruntime rounds them up on an axis that shrinks.
        is_nearest = all(each.s == b"nearest" for each in node.attribute if each.name == "mode")
        tensor = model.constants.get(node.input[1]) if node.input[1] in slices.constants(model) else None
        scales = None if tensor is None else storage.array(model, tensor)
        return not is_nearest or (scales is not None and bool((scales >= 1).all()))
    return True


def _has_fnuz_floats(model: Model) -> bool:
    elements = {type.tensor_type.elem_type for type in model.declared.values()}
    elements |= {each.i for node in model.nodes.values() for each in node.attribute if each.name == "to"}
    return bool(elements & {TensorProto.FLOAT8E4M3FNUZ, TensorProto.FLOAT8E5M2FNUZ})


def inlined(model: Model, _: Helpers) -> Model | None:
    if not model.proto.functions:
        return None
    proto = model.copy()
    functions = {graphs.function_id(function): function for function in proto.functions}
    for node in graphs.all_nodes(proto):
        if graphs.callee(node) in functions and not _pass_defaults(node, functions[graphs.callee(node)]):
            return None
    try:
        return _changed(model, inliner.inline_local_functions(proto))
    except Exception:  # onnx has no common class for what its C++ throws
        return None


def _pass_defaults(call: NodeProto, function: FunctionProto) -> bool:
    """onnx's inliner ignores the defaults of a function's attributes, so the call passes them. False if it can't."""
    passed = {attribute.name: attribute for attribute in call.attribute}
    for default in function.attribute_proto:
        if default.name not in passed:
            call.attribute.append(default)
        elif passed[default.name].ref_attr_name:
            # Whether the default counts then depends on the caller's own caller.
            return False
    return True


def without_declared_shapes(model: Model, _: Helpers) -> Model | None:
    """A tool then infers them afresh. A stale or wrong one is a common leftover of an export."""
    proto = model.copy()
    for graph in graphs.all_graphs(proto):
        del graph.value_info[:]
    return _changed(model, proto)


def with_inferred_shapes(model: Model, helpers: Helpers) -> Model | None:
    """For a tool that infers none itself."""
    types = facts.confirmed(model, helpers).types
    proto = model.copy()
    for graph in graphs.bodies(proto.graph):
        outputs = set(graphs.output_names(graph))
        inner = [name for node in graph.node for name in node.output if name not in outputs]
        known = [name for name in inner if name in types and types[name].WhichOneof("value")]
        graphs.refill(graph.value_info, [helper.make_value_info(name, types[name]) for name in known])
    for value in graphs.declarations(proto):
        if not graphs.is_typed(value.type) and graphs.is_typed(types.get(value.name)):
            value.type.CopyFrom(types[value.name])
    return _changed(model, proto)


def with_given_sizes(model: Model, helpers: Helpers) -> Model | None:
    """The inputs get the sizes. Another value gets one only if it follows: its dimension may be named wrongly."""
    proto = model.copy()
    for value in proto.graph.input:
        for dim in graphs.shape_dims(value.type):
            if dim.dim_param in helpers.dims:
                dim.dim_value = helpers.dims[dim.dim_param]
    if proto == model.proto:
        return None
    types = facts.confirmed(replace(model, proto=proto), helpers).types
    for value in graphs.declarations(proto):
        declared = graphs.shape_dims(value.type)
        inferred = graphs.shape_dims(types[value.name]) if value.name in types else []
        if len(declared) != len(inferred):
            continue
        for dim, known in zip(declared, inferred, strict=True):
            if dim.dim_param in helpers.dims and known.HasField("dim_value"):
                dim.dim_value = known.dim_value
    return _changed(model, proto)


def _changed(model: Model, proto: ModelProto) -> Model | None:
    return None if proto == model.proto else names.made_unique(replace(model, proto=proto, types={}))
