"""What holds of a model for every input that it takes.

A runtime enforces the types of the inputs, and all element types. It enforces no other declared shape, and those are
often left over from before a dimension was made dynamic. It also lets a caller replace an initializer that is an input.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from onnx import ModelProto, TypeProto, helper

from strategies.onnx import graphs
from strategies.onnx.model import Model
from strategies.rewrites import doubts, slices

if TYPE_CHECKING:
    from strategies.rewrites.base import Helpers

# onnx has no schema for these ops of onnxruntime. The first result of each has the shape of its first operand.
_KEEP_SHAPE = frozenset(
    {
        "SimplifiedLayerNormalization",
        "com.microsoft.SkipLayerNormalization",
        "com.microsoft.SkipSimplifiedLayerNormalization",
        "com.microsoft.Gelu",
        "com.microsoft.BiasGelu",
        "com.microsoft.FastGelu",
        "com.microsoft.QuickGelu",
    }
)


def confirmed(model: Model, helpers: "Helpers") -> Model:
    """The model, where `type_of` gives only the shapes that follow from its inputs."""
    bare = without_assumptions(model.proto, in_subgraphs=True)
    _stand_in_for_unknown_ops(bare)
    unknown = {name: TypeProto() for name in model.declared}
    known = replace(model, types=unknown | graphs.declared_types(helpers.infer(bare) or bare))
    in_doubt = [node for node in graphs.all_nodes(bare) if doubts.may_be_misinferred(known, node)]
    if not in_doubt:
        return known
    for node in in_doubt:
        node.op_type = "NotInferred"  # onnx passes over an op that it does not know
    # The element types were right, and the second inference would lose them.
    elements = {name: _element_only(type) for name, type in known.types.items()}
    inferred = graphs.declared_types(helpers.infer(bare) or bare)
    return replace(model, types=elements | {name: type for name, type in inferred.items() if graphs.is_typed(type)})


def _element_only(type: TypeProto) -> TypeProto:
    copy = TypeProto()
    copy.CopyFrom(type)
    _forget_shape(copy)
    return copy


def without_assumptions(proto: ModelProto, *, in_subgraphs: bool) -> ModelProto:
    """A copy that declares no shapes but those of its inputs, and has no initializer that a caller may replace."""
    bare = ModelProto()
    bare.CopyFrom(proto)
    graphs.drop_initializers(bare, slices.overridable(proto))
    for graph in graphs.all_graphs(bare) if in_subgraphs else [bare.graph]:
        declared = [*graph.value_info, *graph.output]
        if graph is not bare.graph:
            declared += graph.input
        # A value that is declared twice would lose its true shape to the second declaration.
        given = {*graphs.input_names(graph), *graphs.initializer_names(graph)}
        graphs.keep(graph.value_info, lambda value, given=given: value.name not in given)  # type: ignore[misc]
        for value in declared:
            _forget_shape(value.type)
    for function in bare.functions:
        del function.value_info[:]
    return bare


def _forget_shape(type: TypeProto) -> None:
    kind = type.WhichOneof("value")
    if kind in ("tensor_type", "sparse_tensor_type"):
        getattr(type, kind).ClearField("shape")
    elif kind in ("sequence_type", "optional_type"):
        _forget_shape(getattr(type, kind).elem_type)
    elif kind == "map_type":
        _forget_shape(type.map_type.value_type)


def _stand_in_for_unknown_ops(proto: ModelProto) -> None:
    """Inference stops at an op that it does not know, so an Identity takes the place of each that keeps its shape."""
    own_functions = {graphs.function_id(function) for function in proto.functions}
    for node in graphs.nodes(proto.graph):
        if slices.op_name(node) in _KEEP_SHAPE and graphs.callee(node) not in own_functions:
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output[:1]))
