"""Computes what depends on no input, static shapes too, and drops what nothing uses any more."""

import math
from collections.abc import Container
from dataclasses import replace

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from strategies.data import Array
from strategies.onnx import graphs
from strategies.onnx.model import Model
from strategies.rewrites import facts, slices
from strategies.rewrites.base import Helpers

_LARGEST = 4096  # elements of a result. Weights that are computed stay so
_MOST_ROUNDS = 12


def folded(model: Model, helpers: Helpers, only: Container[str] | None = None) -> Model | None:
    """None if nothing folds. `only` holds the values that may."""
    found = model
    for _ in range(_MOST_ROUNDS):  # each round may let more shapes be inferred
        nodes = [node for key, node in found.nodes.items() if only is None or key in only]
        nodes = [node for node in nodes if _may_fold(found, node)]
        values = _values(facts.confirmed(found, helpers), nodes, helpers) if nodes else {}
        if not values:
            break
        proto = found.copy()
        for graph in reversed(graphs.bodies(proto.graph)):
            graphs.refill(graph.node, [new for node in graph.node for new in _as_constants(node, values)])
        found = swept(found.with_proto(proto), found)
    return None if found is model else found


def swept(model: Model, old: Model) -> Model:
    """Without the nodes and initializers that have lost their users, or never had any and are new."""
    proto, uses, was_idle = model.copy(), model.uses.copy(), graphs.all_names(old.proto) - set(old.uses)
    for graph in reversed(graphs.all_graphs(proto)):
        kept = []
        for node in reversed(graph.node):
            if any(uses[name] for name in node.output) or was_idle.issuperset(node.output):
                kept.append(node)
            else:
                uses.subtract(graphs.reads(node))
        graphs.refill(graph.node, reversed(kept))
    inputs = graphs.input_names(proto.graph)
    graphs.drop_initializers(proto, {name for name in old.uses if not uses[name] and name not in inputs})
    left = graphs.all_names(proto)
    for graph in graphs.all_graphs(proto):
        graphs.keep(graph.value_info, lambda value: value.name in left)
    return replace(model.with_proto(proto), types={})


def _may_fold(model: Model, node: NodeProto) -> bool:
    if slices.op_name(node) in ("Shape", "Size"):
        return True
    # A DequantizeLinear of constants is how a model stores quantised weights.
    return graphs.key(node) in slices.constants(model) and node.op_type not in ("Constant", "DequantizeLinear")


def _values(model: Model, nodes: list[NodeProto], helpers: Helpers) -> dict[str, Array]:
    """The results of those nodes for which all can be computed, and are small."""
    values: dict[str, Array] = {}
    wanted: list[str] = []
    for node in nodes:
        sizes = _measured(model, node) if node.op_type in ("Shape", "Size") else None
        if sizes is not None:
            values[node.output[0]] = sizes
        elif graphs.key(node) in slices.constants(model) and all(_may_be_stored(model, name) for name in node.output):
            wanted += node.output
    results = helpers.evaluate(slices.between(model, {}, wanted), {}) if wanted else None
    for name, array in (results or {}).items():
        if name in wanted and array.size <= _LARGEST and _has_its_type(model, name, array):
            values[name] = array
    return values


def _measured(model: Model, node: NodeProto) -> Array | None:
    """The result of a Shape or a Size, if the sizes that it reads are static."""
    operand = model.type_of(node.input[0])
    if operand is None or not operand.tensor_type.HasField("shape"):
        return None
    ends = {each.name: each.i for each in node.attribute}
    sizes = graphs.dims(operand)[ends.get("start") : ends.get("end")]
    if None in sizes:
        return None
    array = np.asarray(sizes, np.int64)
    return np.asarray(array.prod()) if node.op_type == "Size" else array


def _may_be_stored(model: Model, name: str) -> bool:
    """Whether a value is a tensor that is not known to be large."""
    type = model.type_of(name)
    if type is None or not type.HasField("tensor_type"):
        return False
    return math.prod(size or 1 for size in graphs.dims(type)) <= _LARGEST


def _has_its_type(model: Model, name: str, array: Array) -> bool:
    """A runtime hands over the types that numpy lacks, such as float8, as others."""
    type = model.type_of(name)
    if type is None or array.dtype.kind not in "biuf":
        return False
    return helper.np_dtype_to_tensor_dtype(array.dtype) == type.tensor_type.elem_type


def _as_constants(node: NodeProto, values: dict[str, Array]) -> list[NodeProto]:
    if not all(name in values for name in node.output):
        return [node]
    return [helper.make_node("Constant", [], [n], value=numpy_helper.from_array(values[n])) for n in node.output]
