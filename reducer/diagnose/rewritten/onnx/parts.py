"""Cuts some nodes out of an ONNX model as a small model of their own, on which a rewrite is cheap to try."""

from collections.abc import Collection
from dataclasses import replace

from onnx import NodeProto

from oracles.standalone.compare import Arrays
from reducer.diagnose.rewritten.onnx import changed
from reducer.diagnose.rewritten.workspace import Part
from strategies.data import Datum
from strategies.onnx import feeds, graphs
from strategies.onnx.model import Model
from strategies.rewrites import slices
from strategies.rewrites.base import Helpers


def holding(typed: Model, keys: Collection[str], given: Arrays, helpers: Helpers) -> Part | None:
    """With the sizes and the data that the nodes have when the model runs on `given`."""
    nodes = [node for node in typed.proto.graph.node if _is_or_holds(node, keys)]
    produced = {name for node in nodes for name in node.output}
    read = dict.fromkeys(name for node in nodes for name in slices.outer_reads(node))
    constants = slices.constants(typed)
    input_names = [name for name in read if name not in produced and name not in constants]
    outputs = [name for node in nodes for name in node.output if typed.uses[name] and name not in read]
    if not outputs or not all(graphs.is_typed(typed.type_of(name)) for name in outputs):
        return None

    values = dict(given)
    missing = [name for name in input_names if name not in values]
    if missing:
        values |= helpers.evaluate(feeds.exposed(typed, missing), given) or {}
    if not values.keys() >= set(input_names):
        return None
    inputs = {name: changed.type_of(typed, name, values[name]) for name in input_names}

    def cut_from(model: Model) -> Model:
        inner = {name for node in slices.needed_for(model, outputs, inputs) for name in node.output}
        # A rewrite may break a pattern by making a value an output of the graph, so the part must return it too.
        added = set(graphs.output_names(model.proto.graph)) - set(graphs.output_names(typed.proto.graph))
        returned = dict.fromkeys([*outputs, *sorted(added & inner)])
        return slices.between(replace(model, types=typed.types), inputs, list(returned))

    def is_fed_otherwise_in(cured: Model) -> bool:
        now = helpers.typed(cured)
        folded = slices.constants(now)
        return any(name in folded or now.type_of(name) != typed.type_of(name) for name in inputs)

    data = {name: Datum(values[name]) for name in input_names}
    return Part(replace(slices.between(typed, inputs, outputs), data=data), cut_from, is_fed_otherwise_in)


def _is_or_holds(node: NodeProto, keys: Collection[str]) -> bool:
    """Whether the node, or one in its subgraphs, has one of these keys."""
    inner = (each for graph in graphs.subgraphs(node) for each in graphs.nodes(graph))
    return graphs.key(node) in keys or any(graphs.key(each) in keys for each in inner)
