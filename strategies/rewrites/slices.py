"""Parts of a model as models of their own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from onnx import GraphProto, NodeProto, TypeProto, helper

from strategies.onnx import graphs
from strategies.onnx.model import Model

_OF_CHANCE = ("Random", "Bernoulli", "Multinomial", "Dropout")


@lru_cache(4)
def constants(model: Model) -> frozenset[str]:
    """The values that depend on no input. An initializer that a caller may override counts as an input."""
    may_change = set(graphs.input_names(model.proto.graph)) if model.proto.ir_version > 3 else set()
    found = {name for graph in graphs.all_graphs(model.proto) for name in graphs.initializer_names(graph)} - may_change
    for node in graphs.nodes(model.proto.graph):
        if not (node.op_type.startswith(_OF_CHANCE) or graphs.subgraphs(node)) and found >= set(graphs.reads(node)):
            found.update(node.output)
    return frozenset(found - {""})


def outer_reads(node: NodeProto) -> list[str]:
    inner = {name for graph in graphs.subgraphs(node) for body in graphs.bodies(graph) for name in graphs.defined(body)}
    return [name for name in graphs.reads(node) if name not in inner]


def needed_for(model: Model, outputs: Collection[str], given: Collection[str] = ()) -> list[NodeProto]:
    """In their order."""
    found, stack = set[str](), list(outputs)
    while stack:
        node = None if (name := stack.pop()) in given else model.producer.get(name)
        if node is not None and graphs.key(node) not in found:
            found.add(graphs.key(node))
            stack += outer_reads(node)
    return [node for id, node in model.nodes.items() if id in found]


def between(model: Model, inputs: Mapping[str, TypeProto], outputs: Sequence[str]) -> Model:
    """What computes `outputs` from `inputs`."""
    nodes, old = needed_for(model, outputs, inputs), graphs.all_graphs(model.proto)
    read = {*outputs, *(name for node in nodes for name in outer_reads(node))} - set(inputs)
    inner = {name for node in nodes for name in node.output} - set(outputs)
    proto = model.copy()
    proto.ir_version = max(proto.ir_version, 4)  # before that, each initializer had to be an input too
    proto.graph.CopyFrom(GraphProto(
        name="part", node=nodes, input=[helper.make_value_info(name, type) for name, type in inputs.items()],
        output=[helper.make_value_info(name, model.type_of(name) or TypeProto()) for name in outputs],
        initializer=[tensor for graph in old for tensor in graph.initializer if tensor.name in read],
        value_info=[value for graph in old for value in graph.value_info if value.name in inner],
    ))  # fmt: skip
    return replace(model, proto=proto)
