"""Ways through ONNX's protobufs. A body is a graph, a subgraph or a model-local function."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, MutableSequence, Sequence
from typing import Any, TypeVar

from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    TensorShapeProto,
    TypeProto,
    ValueInfoProto,
    helper,
)

T = TypeVar("T")
Body = GraphProto | FunctionProto


def key(node: NodeProto) -> str:
    """Value names are unique in the whole model, so a node goes by its first output."""
    # A slice copies a repeated field in one call, which is quicker than iterating over it.
    for name in node.output[:]:
        if name:
            return name
    return f"#{node.op_type}:{node.name}"


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [
        g for a in node.attribute if a.type in (a.GRAPH, a.GRAPHS) for g in ([a.g] if a.HasField("g") else a.graphs)
    ]


def nodes(body: Body) -> Iterator[NodeProto]:
    """The nodes at every depth, each before those inside it."""
    for node in body.node:
        yield node
        if node.attribute:
            for graph in subgraphs(node):
                yield from nodes(graph)


def roots(proto: ModelProto) -> list[Body]:
    return [proto.graph, *proto.functions]


def all_nodes(proto: ModelProto) -> Iterator[NodeProto]:
    return (node for root in roots(proto) for node in nodes(root))


def bodies(root: Body) -> list[Body]:
    """Each comes before those inside it."""
    return [root, *_inner_graphs(root)]


def _inner_graphs(body: Body) -> Iterator[GraphProto]:
    for node in [node for node in body.node if node.attribute]:
        graphs = subgraphs(node)
        yield from graphs
        for graph in graphs:
            yield from _inner_graphs(graph)


def all_bodies(proto: ModelProto) -> list[Body]:
    return [body for root in roots(proto) for body in bodies(root)]


def all_graphs(proto: ModelProto) -> list[GraphProto]:
    return [body for body in all_bodies(proto) if isinstance(body, GraphProto)]


def input_names(body: Body) -> list[str]:
    return [value.name for value in body.input] if isinstance(body, GraphProto) else list(body.input)


def output_names(body: Body) -> list[str]:
    return [value.name for value in body.output] if isinstance(body, GraphProto) else list(body.output)


def initializer_names(body: Body) -> list[str]:
    if isinstance(body, FunctionProto):
        return []
    return [tensor.name for tensor in body.initializer] + [s.values.name for s in body.sparse_initializer]


def defined(body: Body) -> list[str]:
    return [*input_names(body), *initializer_names(body), *(n for node in body.node for n in node.output[:] if n)]


def reads(node: NodeProto) -> list[str]:
    """A node's inputs, and all that its subgraphs read, captured values among them."""
    names = [name for name in node.input[:] if name]
    for graph in subgraphs(node) if node.attribute else ():
        names += [*output_names(graph), *(name for inner in graph.node for name in reads(inner))]
    return names


def uses(proto: ModelProto) -> Counter[str]:
    return Counter(
        name for root in roots(proto) for name in (*output_names(root), *(n for node in root.node for n in reads(node)))
    )


def real_inputs(graph: GraphProto) -> list[Any]:
    """Old models list their initializers as inputs too."""
    given = set(initializer_names(graph))
    return [value for value in graph.input if value.name not in given]


def tensors(proto: ModelProto) -> Iterator[tuple[str, TensorProto]]:
    """Initializers and tensor attributes, each with the name of its value or node."""
    for body in all_bodies(proto):
        if isinstance(body, GraphProto):
            yield from ((tensor.name, tensor) for tensor in body.initializer)
        for node in [node for node in body.node if node.attribute]:
            for attribute in node.attribute:
                if attribute.type in (attribute.TENSOR, attribute.TENSORS) and not attribute.ref_attr_name:
                    yield from ((key(node), t) for t in attribute.tensors or [attribute.t])


def sparse_tensors(proto: ModelProto) -> Iterator[tuple[str, SparseTensorProto]]:
    """Sparse initializers and attributes, each with the name of its value or node."""
    for graph in all_graphs(proto):
        yield from ((tensor.values.name, tensor) for tensor in graph.sparse_initializer)
    for node in all_nodes(proto):
        for attribute in node.attribute:
            if attribute.type in (attribute.SPARSE_TENSOR, attribute.SPARSE_TENSORS) and not attribute.ref_attr_name:
                yield from ((key(node), t) for t in attribute.sparse_tensors or [attribute.sparse_tensor])


def constants(proto: ModelProto) -> dict[str, TensorProto]:
    """The tensors that are values: initializers and those of Constant nodes."""
    others = {key(node) for node in all_nodes(proto) if node.attribute and node.op_type != "Constant"}
    return {name: tensor for name, tensor in tensors(proto) if name not in others}


def declarations(proto: ModelProto) -> Iterator[ValueInfoProto]:
    return (v for graph in all_graphs(proto) for v in (*graph.input, *graph.output, *graph.value_info))


def declared_types(proto: ModelProto) -> dict[str, TypeProto]:
    types = {name: helper.make_tensor_type_proto(t.data_type, t.dims) for name, t in constants(proto).items()}
    for graph in all_graphs(proto):
        for value in (*graph.value_info, *graph.output, *graph.input):
            if is_typed(value.type) or value.name not in types:
                types[value.name] = value.type
    return types


def is_typed(type: TypeProto | None) -> bool:
    """Whether a graph input or output may have this type: a tensor needs its element type and its rank."""
    if type is None or type.WhichOneof("value") is None:
        return False
    tensor = type.tensor_type
    return not type.HasField("tensor_type") or (tensor.elem_type != 0 and tensor.HasField("shape"))


def dims(type: TypeProto) -> tuple[int | None, ...]:
    return tuple(
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in type.tensor_type.shape.dim
    )


def shape_dims(type: TypeProto) -> Sequence[TensorShapeProto.Dimension]:
    """Those of a tensor, or of the tensors in a sequence, an optional or a map."""
    kind = type.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return shape_dims(getattr(type, kind).elem_type)
    if kind == "map_type":
        return shape_dims(type.map_type.value_type)
    return (type.sparse_tensor_type if kind == "sparse_tensor_type" else type.tensor_type).shape.dim


def keep(items: MutableSequence[T] | Any, wanted: Callable[[T], object]) -> None:
    """Filter a repeated field in place, in linear time."""
    kept = [item for item in items if wanted(item)]
    if len(kept) < len(items):
        refill(items, kept)


def drop_nodes(bodies: Sequence[Body], keys: Container[str]) -> None:
    for body in reversed(bodies):
        keep(body.node, lambda node: key(node) not in keys)


def drop_initializers(proto: ModelProto, names: Container[str]) -> None:
    for graph in all_graphs(proto):
        keep(graph.initializer, lambda tensor: tensor.name not in names)
        keep(graph.sparse_initializer, lambda tensor: tensor.values.name not in names)


def refill(items: Any, new: Iterable[Any]) -> None:
    new = list(new)
    del items[:]
    items.extend(new)


def rename(root: Body, names: Mapping[str, str], *, only_uses: bool = False) -> None:
    for body in bodies(root) if names else ():
        fields: list[Any] = [node.input for node in body.node]
        if not only_uses:
            fields += [node.output for node in body.node]
            values: list[Any] = list(body.value_info)
            if isinstance(body, FunctionProto):
                fields += [body.input, body.output]
            else:
                values += [*body.input, *body.output, *body.initializer, *(s.values for s in body.sparse_initializer)]
            for value in values:
                value.name = names.get(value.name, value.name)
        for field in fields:
            for n, name in enumerate(field):
                if name in names:
                    field[n] = names[name]


def fresh_name(stem: str, taken: set[str]) -> str:
    name, n = stem, 0
    while name in taken:
        name = f"{stem}_{(n := n + 1)}" if n < 8 else f"{stem}_{len(taken)}_{(n := n + 1)}"
    taken.add(name)
    return name


def all_names(proto: ModelProto) -> set[str]:
    return {name for body in all_bodies(proto) for name in defined(body)}


def callee(node: NodeProto) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def function_id(function: FunctionProto) -> tuple[str, str, str]:
    return function.domain, function.name, function.overload
