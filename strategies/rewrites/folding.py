"""Computes what depends on no input, static shapes too, and drops what nothing uses any more."""

import math
from collections.abc import Container
from dataclasses import replace

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from strategies.data import Array
from strategies.onnx import graphs
from strategies.onnx.model import Model
from strategies.rewrites import slices
from strategies.rewrites.base import Helpers

_LARGEST = 4096  # elements of a result. Weights that are computed stay so
_MOST_ROUNDS = 12


def folded(model: Model, helpers: Helpers, only: Container[str] | None = None) -> Model | None:
    """None if nothing folds. `only` holds the values that may."""
    found = model
    for _ in range(_MOST_ROUNDS):  # each round may let more shapes be inferred
        nodes = [n for n in found.nodes.values() if n.op_type != "Constant" and (only is None or graphs.key(n) in only)]
        if not any(n.op_type in ("Shape", "Size") or graphs.key(n) in slices.constants(found) for n in nodes):
            break
        if not (values := _values(helpers.typed(found), nodes, helpers)):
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


def _values(model: Model, nodes: list[NodeProto], helpers: Helpers) -> dict[str, Array]:
    def shape(name: str) -> list[int] | None:
        found = model.type_of(name)
        dims = graphs.dims(found) if found and found.tensor_type.HasField("shape") else (None,)
        return None if None in dims else [dim or 0 for dim in dims]

    values, wanted = dict[str, Array](), list[str]()
    for node in nodes:
        if node.op_type in ("Shape", "Size") and (sizes := shape(node.input[0])) is not None:
            ends = {each.name: each.i for each in node.attribute}
            whole = math.prod(sizes) if node.op_type == "Size" else sizes[ends.get("start") : ends.get("end")]
            values[node.output[0]] = np.asarray(whole, np.int64)
        elif graphs.key(node) in slices.constants(model) and node.op_type != "DequantizeLinear":
            is_small = all(math.prod(shape(name) or ()) <= _LARGEST for name in node.output)
            wanted += filter(None, node.output) if is_small else ()
    results = helpers.evaluate(slices.between(model, {}, wanted), {}) if wanted else None
    small = {name: array for name, array in (results or {}).items() if array.size <= _LARGEST and name in wanted}
    return values | {name: array for name, array in small.items() if array.dtype.kind != "U"}


def _as_constants(node: NodeProto, values: dict[str, Array]) -> list[NodeProto]:
    if not all(name in values for name in node.output):
        return [node]
    return [helper.make_node("Constant", [], [n], value=numpy_helper.from_array(values[n])) for n in node.output]
