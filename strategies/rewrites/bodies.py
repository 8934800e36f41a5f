"""An op as the function that its schema defines it by."""

from typing import Any

from onnx import AttributeProto, FunctionProto, NodeProto, TensorProto, TypeProto, defs

from strategies.onnx import graphs
from strategies.rewrites.base import HALF_FLOATS, DoesNotApply, Site, require

# A body is a formula, and some formulas fail where a kernel does not. These are left out for that reason:
# - Softplus and ReduceLogSumExp overflow in their Exp.
# - LayerNormalization and MeanVarianceNormalization take the variance as a difference, which cancels.
# - DynamicQuantizeLinear divides by zero if all values are zero.
# - Range adds up its rounding errors, and Bernoulli draws random numbers.
_FOR_FLOATS = (
    "AffineGrid",
    "Attention",
    "CausalConvWithState",
    "Celu",
    "Elu",
    "Gelu",
    "GroupNormalization",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "LinearAttention",
    "LogSoftmax",
    "Mish",
    "NegativeLogLikelihoodLoss",
    "RotaryEmbedding",
    "Selu",
    "Shrink",
    "Softmax",
    "SoftmaxCrossEntropyLoss",
    "Softsign",
    "SwiGLU",
    "Swish",
    "ThresholdedRelu",
)
# These round nothing, or only as their operands' type does.
_FOR_ANY_TYPE = (
    "BlackmanWindow",
    "CastLike",
    "CenterCropPad",
    "Clip",
    "DepthToSpace",
    "GreaterOrEqual",
    "HammingWindow",
    "HannWindow",
    "LessOrEqual",
    "PRelu",
    "Relu",
    "SpaceToDepth",
)
EXACT = (*_FOR_FLOATS, *_FOR_ANY_TYPE)


def function_body(site: Site) -> list[str]:
    node = site.node
    if node.op_type == "Clip":
        # A bound that is left out is the type's largest finite number, but the body then lets an infinity through.
        require(site.dtype(site.input(0)).kind in "iu" or (site.input(1) and site.input(2)))
    if node.op_type in _FOR_ANY_TYPE:
        types = [site.type(name) if name else TypeProto() for name in node.input]
        return site.inline(_body(site, types), node.input)
    first = site.input(0)
    require(site.working_element(first) in (TensorProto.FLOAT, TensorProto.DOUBLE))
    body = _body(site, [_widened_type(site, name) for name in node.input])
    results = site.inline(body, [site.widened(name) for name in node.input])
    return [
        site.narrowed(new, old) if site.is_used(position) else ""
        for position, (old, new) in enumerate(zip(node.output, results, strict=False))
    ]


def _widened_type(site: Site, name: str) -> TypeProto:
    type = TypeProto()
    if name:
        type.CopyFrom(site.type(name))
        if type.tensor_type.elem_type in HALF_FLOATS:
            type.tensor_type.elem_type = TensorProto.FLOAT
    return type


def _body(site: Site, types: list[TypeProto]) -> FunctionProto:
    """For operands of these types, and with the node's attributes filled in."""
    try:
        schema: Any = defs.get_schema(site.node.op_type, site.opset)
    except defs.SchemaError:
        raise DoesNotApply from None
    versions = [each for each in schema.context_dependent_function_opset_versions if each <= site.opset]
    if versions:
        node = site.node.SerializeToString()
        serialised = [type.SerializeToString() for type in types]
        text = schema.get_context_dependent_function_with_opset_version(max(versions), node, serialised)
    else:
        versions = [each for each in schema.function_opset_versions if each <= site.opset]
        require(versions)
        text = schema.get_function_with_opset_version(max(versions))
    body = FunctionProto.FromString(text)
    require(body.node)
    given = {name: each.default_value for name, each in schema.attributes.items() if each.default_value.type}
    given |= {each.name: each for each in site.node.attribute}
    for inner in graphs.nodes(body):
        _fill_in(inner, given)
    return body


def _fill_in(node: NodeProto, given: dict[str, AttributeProto]) -> None:
    graphs.keep(node.attribute, lambda each: each.ref_attr_name in ("", *given))
    for attribute in node.attribute:
        if attribute.ref_attr_name:
            name = attribute.name
            attribute.CopyFrom(given[attribute.ref_attr_name])
            attribute.name = name
