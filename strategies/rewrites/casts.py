"""An op in another element type, between casts. The other type holds every value of the first."""

import itertools
from collections.abc import Mapping, Sequence

from onnx import TensorProto, defs

from strategies.onnx import graphs
from strategies.rewrites import slices
from strategies.rewrites.base import HALF_FLOATS, DoesNotApply, Site, require

Types = Mapping[int, Sequence[int]]  # for each element type, those that may take its place, best first

_T = TensorProto
_HALVES: Types = dict.fromkeys(HALF_FLOATS, (_T.FLOAT,))
_INTEGERS: Types = {
    _T.INT8: (_T.INT32, _T.INT64),
    _T.INT16: (_T.INT32, _T.INT64),
    _T.INT32: (_T.INT64,),
    _T.UINT8: (_T.INT32, _T.UINT32, _T.INT64),
    _T.UINT16: (_T.INT32, _T.UINT32, _T.INT64),
    _T.UINT32: (_T.INT64, _T.UINT64),
}
_BOOLEANS: Types = {_T.BOOL: (_T.INT32,)}
_AS_FLOATS: Types = dict.fromkeys((_T.INT8, _T.UINT8, _T.INT16, _T.UINT16), (_T.FLOAT,))

# These only move, choose or compare values, so the type that holds the values makes no difference.
_COMPUTE_NOTHING = (
    *("ArgMax", "ArgMin", "Clip", "Compress", "Concat", "DepthToSpace", "Equal", "Expand", "Flatten", "Gather"),
    *("GatherElements", "GatherND", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "MaxPool", "Min"),
    *("NonZero", "Pad", "ReduceMax", "ReduceMin", "Relu", "Reshape", "ReverseSequence", "Sign", "Slice"),
    *("SpaceToDepth", "Split", "Squeeze", "Tile", "TopK", "Transpose", "Trilu", "Unique", "Unsqueeze", "Where"),
)
# On integers, the cast back drops the high bits, and so wraps around as the narrow op does.
_WRAP_AROUND = (
    *("Abs", "Add", "BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "CumSum", "Div", "MatMul"),
    *("Mod", "Mul", "Neg", "Sub"),
)
# For these, an operand's type says what to compute, or in which type to return it.
_READ_THE_TYPE = ("BitCast", "CastLike", "DequantizeLinear", "EyeLike", "QuantizeLinear", "Range")


def in_wider_type(site: Site) -> list[str]:
    op_type = site.node.op_type
    require(op_type not in _READ_THE_TYPE and not slices.is_random(site.node))
    types = dict(_HALVES)
    if op_type in _COMPUTE_NOTHING:
        types |= {**_INTEGERS, **_BOOLEANS}
    elif op_type in _WRAP_AROUND:
        types |= _INTEGERS
    return _between_casts(site, types)


def in_float32(site: Site) -> list[str]:
    """For integers of up to 16 bits."""
    require(site.node.op_type in _COMPUTE_NOTHING)
    return _between_casts(site, _AS_FLOATS)


def _between_casts(site: Site, types: Types) -> list[str]:
    node = site.node
    require(slices.op_name(node) == node.op_type and not graphs.subgraphs(node))
    try:
        schema = defs.get_schema(node.op_type, site.opset)
    except defs.SchemaError:
        raise DoesNotApply from None
    require(schema.inputs and not _uses_the_ends_of_its_type(site))
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    inputs = list(node.input)
    changed: set[str] = set()
    for position, (name, variable) in enumerate(zip(node.input, _type_variables(schema.inputs), strict=False)):
        others = types.get(site.element(name), ()) if name else ()
        others = [other for other in others if _type_string(other) in allowed.get(variable, ())]
        if others:
            inputs[position] = site.cast(name, others[0])
            changed.add(variable)
    require(changed)
    results = site.again(inputs)
    for position, (name, variable) in enumerate(zip(node.output, _type_variables(schema.outputs), strict=False)):
        if name and variable in changed:
            results[position] = site.cast(results[position], site.element(name))
        elif name:
            # A result of another type variable, such as a sequence, might follow the operands' type all the same.
            require(site.element(name) not in HALF_FLOATS or node.op_type == "Cast")
    return results


def _type_string(element: int) -> str:
    return f"tensor({_T.DataType.Name(element).lower()})"


def _type_variables(formals: Sequence[defs.OpSchema.FormalParameter]) -> "itertools.chain[str]":
    """The last formal parameter may stand for any number of actual ones."""
    variables = [formal.type_str for formal in formals]
    return itertools.chain(variables, itertools.repeat(variables[-1]))


def _uses_the_ends_of_its_type(site: Site) -> bool:
    """Whether a result may be the type's least or greatest value without any operand holding it."""
    if site.node.op_type == "Clip":
        return site.element(site.input(0)) in HALF_FLOATS and not (site.input(1) and site.input(2))
    if site.node.op_type in ("ReduceMax", "ReduceMin"):
        # That is the result for an empty set. For floats, it is an infinity in any width.
        return site.element(site.input(0)) not in HALF_FLOATS and 0 in site.shape(site.input(0))
    return False


def bitcast_as_cast(site: Site) -> list[str]:
    """Between integers of one width, a Cast keeps the bits too."""
    source = site.dtype(site.input(0))
    target = site.dtype(site.node.output[0])
    require(source.kind in "iu" and target.kind in "iu" and source.itemsize == target.itemsize)
    return [site.cast(site.input(0), site.element(site.node.output[0]))]
