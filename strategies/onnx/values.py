"""The values that a model really computes: as data for its cuts, and as constants in place of their nodes."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace

from onnx import numpy_helper

from strategies.data import Array
from strategies.onnx import feeds, fold, graphs, weights
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import repair

Evaluate = Callable[[Model], dict[str, Array] | None]
_MOST_FAILING = 2  # nodes that are stepped around


def traced(model: Model, names: Sequence[str], evaluate: Evaluate) -> dict[str, Array]:
    """Where the run fails, as it does if that is the bug, the values that don't depend on the node that fails."""
    nodes, found = [key(node) for node in model.proto.graph.node], dict[str, Array]()

    def fails(kept: Sequence[str]) -> bool:
        part, inside = model.copy(), set(kept)
        graphs.keep(part.graph.node, lambda node: key(node) in inside)
        wanted = [name for name in names if key(model.producer[name]) in inside]
        results = evaluate(feeds.exposed(replace(model, proto=part), wanted)) if wanted else {}
        found.update(results or {})
        return results is None

    for _ in range(_MOST_FAILING):
        if not fails(nodes):
            break
        culprit = bisect.bisect_left(range(1, len(nodes)), True, key=lambda count: fails(nodes[:count]))
        lost = set(model.nodes[nodes[culprit]].output)
        for id in nodes[culprit:]:
            if lost.intersection(graphs.reads(model.nodes[id])):
                lost.update(model.nodes[id].output)
        nodes = [id for id in nodes if id not in lost - {""}]
    return found


def sites(model: Model, context: Context) -> list[str]:
    """Sizes, positions and conditions. A tool may need one to be known, which it is not as an input."""

    def is_parameter(name: str) -> bool:
        array = model.data[name].array if name in model.data else None
        return array is not None and array.dtype.kind in "iub" and weights.is_small(numpy_helper.from_array(array))

    outputs = set(graphs.output_names(model.proto.graph))
    return [
        key(node)
        for node in (model.proto.graph.node if context.is_run else ())
        if node.op_type != "Constant" and not outputs.intersection(node.output)
        if all(is_parameter(name) for name in node.output if model.uses[name])
    ]


def to_constants(model: Model, keys: Sequence[str], context: Context) -> Model | None:
    proto, names = model.copy(), [name for id in keys for name in model.nodes[id].output if model.uses[name]]
    graphs.drop_nodes([proto.graph], set(keys))
    for name in names:
        weights.add_initializer(proto, proto.graph, numpy_helper.from_array(model.data[name].array, name))
    result = repair(model, proto, context, sweep=True)
    return result and fold.with_origins(result, model, names)
