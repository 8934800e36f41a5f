"""The nodes that differ between two models, each cut out of both as a small model of its own."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import replace

from onnx import NodeProto, TypeProto, defs, helper

from reducer.diagnose.rewritten.workspace import Pair
from strategies.data import Array, Datum
from strategies.onnx import feeds, graphs, storage
from strategies.onnx.model import Model
from strategies.rewrites import facts, slices
from strategies.rewrites.base import Helpers, opset_of

_LARGEST_SETTING = 16  # elements of a constant operand that says how an op works. A larger one holds weights


def pairs(
    before: Model, after: Model, inputs: Mapping[str, Array], helpers: Helpers, only: Collection[str] | None = None
) -> Iterator[Pair | None]:
    """One for each form of node that changed, or None for one that can't be fed. `only` limits them to those keys.

    Each has the data that flows through its node when `before` runs on `inputs`.
    """
    changed = [
        node
        for node in graphs.nodes(before.proto.graph)
        if (only is None or graphs.key(node) in only) and _has_changed(node, before, after)
    ]
    if not changed:
        return
    before = facts.confirmed(before, helpers)
    nodes = list({_form(node, before, after): node for node in reversed(changed)}.values())
    top_level = {name for node in before.proto.graph.node for name in node.output}
    computed = list(dict.fromkeys(name for node in nodes for name in _operands(node, before) if name in top_level))
    flows = helpers.evaluate(feeds.exposed(before, computed), dict(inputs)) if computed else None
    known = feeds.with_flows(replace(before, data=_defaults(before)), {**inputs, **(flows or {})})
    of_shapes = _values_of_shapes(before)
    for node in nodes:
        yield _pair(node, known, after, of_shapes, helpers)


def without_declared_results(model: Model) -> Model:
    """A part then runs on any values of its operands, also those that give results of other shapes."""
    proto = model.copy()
    del proto.graph.value_info[:]
    for value in proto.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return replace(model, proto=proto)


def _pair(node: NodeProto, before: Model, after: Model, of_shapes: set[str], helpers: Helpers) -> Pair | None:
    inputs = {}
    for name in _operands(node, before):
        known = before.type_of(name)
        if name in before.data:
            inputs[name] = type_of(before, name, before.data[name].array)
        elif known and graphs.is_typed(known):
            inputs[name] = known
        else:
            return None
    outputs = _kept_outputs(node, before, after)
    given = {name: before.data[name] for name in inputs if name in before.data}
    old = feeds.fed(replace(slices.between(before, inputs, outputs), data=given), 1, helpers.dims)
    new = slices.between(replace(after, types=before.types), inputs, outputs)
    return Pair(old, new, node.op_type, graphs.key(node), frozenset(of_shapes.intersection(inputs))) if old else None


def type_of(model: Model, name: str, flow: Array) -> TypeProto:
    """For a value that becomes an input. Where inference has found no rank, the data that flows there tells one."""
    known = model.type_of(name)
    if known and graphs.is_typed(known):
        return known
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(flow.dtype), [None] * flow.ndim)


def _defaults(model: Model) -> dict[str, Datum]:
    """The values of the initializers that a caller may override."""
    names = slices.overridable(model.proto)
    arrays = {name: storage.array(model, model.constants[name]) for name in names if name in model.constants}
    return {name: Datum(array) for name, array in arrays.items() if array is not None}


def _operands(node: NodeProto, model: Model) -> list[str]:
    constants = slices.constants(model)
    return [name for name in dict.fromkeys(slices.outer_reads(node)) if name not in constants]


def _kept_outputs(node: NodeProto, before: Model, after: Model) -> list[str]:
    return [name for name in node.output if before.uses[name] and name in after.producer]


def _has_changed(node: NodeProto, before: Model, after: Model) -> bool:
    """A node that depends on no input has one result, which the comparison of the whole models covers."""
    outputs = _kept_outputs(node, before, after)
    if not (outputs and _operands(node, before)):
        return False
    return not _is_spelled_alike(node, after.producer[outputs[0]]) or _version(node, before) != _version(node, after)


def _is_spelled_alike(one: NodeProto, other: NodeProto) -> bool:
    return all(getattr(one, field) == getattr(other, field) for field in ("op_type", "input", "output", "attribute"))


def _version(node: NodeProto, model: Model) -> int:
    """That of the op's definition under the model's opset."""
    try:
        return defs.get_schema(node.op_type, opset_of(model.proto, node.domain), node.domain).since_version
    except defs.SchemaError:
        return 0


def _form(node: NodeProto, before: Model, after: Model) -> Hashable:
    """Equal for nodes that differ only in their names and weights, and that changed in the same way."""
    outputs = _kept_outputs(node, before, after)
    new_ops = tuple(each.op_type for each in slices.needed_for(after, outputs, slices.outer_reads(node)))
    # A change of opset that leaves an op in place treats all its sizes alike, and a model may have hundreds.
    minds_sizes = [op for op in new_ops if op != "Constant"] != [node.op_type]
    operands: list[Hashable] = []
    for name in node.input:
        type, tensor = before.type_of(name) or TypeProto(), before.constants.get(name)
        dims = graphs.dims(type)
        operands.append((type.tensor_type.elem_type, dims if minds_sizes else len(dims)))
        if tensor is not None and math.prod(tensor.dims) <= _LARGEST_SETTING:
            operands.append(repr(storage.array(before, tensor)))
    attributes = tuple(each.SerializeToString() for each in node.attribute)
    return graphs.callee(node), attributes, tuple(operands), new_ops


def _values_of_shapes(model: Model) -> set[str]:
    """Those that are computed from shapes and constants alone."""
    found = set(slices.constants(model))
    for node in graphs.nodes(model.proto.graph):
        reads = graphs.reads(node)
        if node.op_type in ("Shape", "Size") or (reads and found.issuperset(reads) and not slices.is_random(node)):
            found.update(node.output)
    return found
