"""An ONNX model as a graph of ops. A node goes by its key."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

from onnx import NodeProto

from strategies import links
from strategies.guard import Form
from strategies.onnx import graphs, guard
from strategies.onnx.graphs import key
from strategies.onnx.model import Model
from strategies.view import Role, Use, View, Wire


class OnnxView(View[str]):
    """Types are those that the model declares, or has had inferred."""

    def __init__(self, model: Model) -> None:
        self._model, self._forms = model, dict[str, Form]()

    def ops(self) -> Iterable[str]:
        return self._model.nodes

    def has(self, op: str) -> bool:
        return op in self._model.nodes

    def kind(self, op: str) -> str:
        return self._model.nodes[op].op_type

    def role(self, op: str) -> Role:
        return Role.HELPER if self.kind(op) == "Constant" else Role.WORK

    def origin(self, op: str) -> str:
        return self._model.origin_of(self._model.nodes[op])

    def form(self, op: str) -> Form:
        if op not in self._forms:
            of_kind = (each for each in self.ops() if self.kind(each) == self.kind(op))
            self._forms.update(zip(of_kind, guard.forms(self._model, self.kind(op)), strict=True))
        return self._forms[op]

    def looks(self, op: str) -> Hashable:
        """Element types, ranks and dynamic dims, and what the node's bodies do."""
        node = self._model.nodes[op]
        types = (self._model.type_of(name) for name in node.input)
        inner = tuple(each.op_type for body in graphs.subgraphs(node) for each in graphs.nodes(body))
        return inner, *(t and (t.tensor_type.elem_type, *(dim is None for dim in graphs.dims(t))) for t in types)

    def is_plumbing(self, op: str) -> bool:
        return self.kind(op) in ("Constant", "Identity")

    def users(self, op: str) -> Iterator[str]:
        node = self._model.nodes[op]
        yield from (key(user) for name in node.output if name for user in self._model.users.get(name, ()))
        yield from (key(inner) for body in graphs.subgraphs(node) for inner in body.node)

    def neighbours(self, op: str) -> Iterator[str]:
        model, node = self._model, self._model.nodes[op]
        yield from (key(model.producer[name]) for name in graphs.reads(node) if name in model.producer)
        if not node.op_type.startswith("Constant"):
            yield from (key(user) for name in node.output if name for user in model.users.get(name, ()))

    def beside(self, op: str) -> Iterator[str]:
        node, touching = self._model.nodes[op], self._touching
        yield from (key(self._model.producer[name]) for name in graphs.reads(node) if name in touching)
        yield from (user for name in node.output for user in touching.get(name, ()))

    @cached_property
    def _touching(self) -> dict[str, list[str]]:
        """For each computed value, the outermost nodes that give or read it."""
        found, producer = defaultdict(list), self._model.producer
        for node in self._model.proto.graph.node:
            for name in (*graphs.reads(node), *node.output):
                if name in producer and producer[name].op_type != "Constant":
                    found[name].append(key(node))
        return found

    def places(self) -> Iterator[Hashable]:
        return ((self._name_of(node), holder) for body, holder in self._bodies for node in body.node)

    def wires(self) -> Iterator[Wire]:
        model, uses = self._model, defaultdict[str, list[Use]](list)
        for body, holder in self._bodies:
            for node in body.node:
                for n, name in enumerate(node.input):
                    if name:
                        uses[name].append((self._name_of(node), n))
            for name in graphs.output_names(body) if holder else ():
                uses[name].append((holder, -1))
        returned, sparse = Counter(graphs.output_names(model.proto.graph)), dict(graphs.sparse_tensors(model.proto))
        for name in {*uses, *returned}:
            source = model.producer.get(name)
            producer = source and (self._name_of(source), list(source.output).index(name))
            yield Wire(producer, name in model.constants or name in sparse, uses[name], returned[name])

    @cached_property
    def _bodies(self) -> list[tuple[graphs.Body, Hashable]]:
        """Each with what holds it."""
        found: list[tuple[graphs.Body, Hashable]] = [(self._model.proto.graph, None)]
        found += [(function, "function") for function in self._model.proto.functions]
        for body, _ in found:
            for node in body.node:
                found += [(graph, (self._name_of(node), n)) for n, graph in enumerate(graphs.subgraphs(node))]
        return found

    def _name_of(self, node: NodeProto) -> Hashable:
        return self._model.origin_of(node) or node.op_type


def links_of(model: Model) -> links.Links:
    return links.of(OnnxView(model))


def nearest(model: Model, keys: Sequence[str]) -> list[str]:
    return links.nearest(OnnxView(model), keys)
