"""Parts of a model as models of their own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from onnx import GraphProto, ModelProto, NodeProto, TypeProto, defs, helper

from strategies.onnx import graphs
from strategies.onnx.model import Model

_STANDARD_DOMAINS = ("", "ai.onnx")
# Dropout draws only in training mode, which an operand may turn on at run time.
_RANDOM_OPS = ("Random", "Bernoulli", "Multinomial", "Dropout")


def op_name(node: NodeProto) -> str:
    """The op's type, after its domain unless that is the standard one: `Add`, `com.microsoft.Gelu`."""
    return node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def is_random(node: NodeProto) -> bool:
    """Whether it is one of the standard ops that may draw random numbers."""
    return node.domain in _STANDARD_DOMAINS and node.op_type.startswith(_RANDOM_OPS)


def is_repeatable(node: NodeProto) -> bool:
    """Whether the same operands are known to give the same results. A function or a vendor's op may hide a draw."""
    if is_random(node) or node.domain not in (*_STANDARD_DOMAINS, "ai.onnx.ml"):
        return False
    if not defs.has(node.op_type, "" if node.domain == "ai.onnx" else node.domain):
        return False
    return all(is_repeatable(inner) for graph in graphs.subgraphs(node) for inner in graph.node)


def overridable(proto: ModelProto) -> set[str]:
    """The initializers that are only defaults of inputs. Up to IR version 3, all had to be listed as inputs."""
    if proto.ir_version <= 3:
        return set()
    return set(graphs.input_names(proto.graph)) & set(graphs.initializer_names(proto.graph))


@lru_cache(4)
def constants(model: Model) -> frozenset[str]:
    """The values that are the same in every run."""
    found = set(graphs.initializer_names(model.proto.graph)) - overridable(model.proto)
    for subgraph in graphs.bodies(model.proto.graph)[1:]:
        found |= set(graphs.initializer_names(subgraph)) - set(graphs.input_names(subgraph))
    for node in graphs.nodes(model.proto.graph):
        if found.issuperset(graphs.reads(node)) and not graphs.subgraphs(node) and is_repeatable(node):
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
    proto.graph.CopyFrom(
        GraphProto(
            name="part",
            node=nodes,
            input=[helper.make_value_info(name, type) for name, type in inputs.items()],
            output=[helper.make_value_info(name, model.type_of(name) or TypeProto()) for name in outputs],
            initializer=[tensor for graph in old for tensor in graph.initializer if tensor.name in read],
            value_info=[value for graph in old for value in graph.value_info if value.name in inner],
        )
    )
    return replace(model, proto=proto)
