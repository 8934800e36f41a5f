"""How a model's nodes hang together."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from onnx import NodeProto

from strategies import links
from strategies.onnx import graphs
from strategies.onnx.graphs import key
from strategies.onnx.model import Model


def of(model: Model) -> links.Links:
    """A node goes by its origin."""
    ops, found, uses = set[Hashable](), set[Hashable](), defaultdict[str, list[links.Use]](list)

    def name_of(node: NodeProto) -> Hashable:
        return model.origin_of(node) or node.op_type

    def visit(body: graphs.Body, holder: Hashable) -> None:
        for node in body.node:
            ops.add((name_of(node), holder))
            for n, name in enumerate(node.input):
                if name:
                    uses[name].append((name_of(node), n))
            for n, graph in enumerate(graphs.subgraphs(node)):
                visit(graph, (name_of(node), n))
        for name in graphs.output_names(body) if holder else ():
            uses[name].append((holder, -1))

    visit(model.proto.graph, None)
    for function in model.proto.functions:
        visit(function, "function")
    returned, sparse = Counter(graphs.output_names(model.proto.graph)), dict(graphs.sparse_tensors(model.proto))
    for name in {*uses, *returned}:
        node = model.producer.get(name)
        producer = node and (name_of(node), list(node.output).index(name))
        found.update(links.of_value(producer, name in model.constants or name in sparse, uses[name], returned[name]))
    return links.Links(frozenset(ops), frozenset(found))


def nearest(model: Model, keys: Sequence[str]) -> list[str]:
    """Nodes by their distance along values. Producers come before users."""

    def neighbours(id: str) -> Iterator[str]:
        node = model.nodes[id]
        yield from (key(model.producer[name]) for name in graphs.reads(node) if name in model.producer)
        if not node.op_type.startswith("Constant"):
            yield from (key(user) for name in node.output if name for user in model.users.get(name, ()))

    return links.by_distance((id for id in keys if id in model.nodes), neighbours)
