"""The outline of an ONNX model."""

from collections.abc import Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto

from strategies.onnx import graphs
from strategies.outline import DYNAMIC, OPSET, UNRANKED, Node, attribute_traits, element_trait, position_trait

# MLIR's names, so that a model and its imported form have the same traits.
_ELEMENTS = {"FLOAT": "f32", "DOUBLE": "f64", "BOOL": "i1", "STRING": "str"}
_PREFIXES = {"FLOAT": "f", "BFLOAT": "bf", "INT": "si", "UINT": "ui"}


def nodes(proto: ModelProto) -> list[Node]:
    found: list[Node] = []
    places: dict[str, int] = {}
    constants, types = graphs.constants(proto), graphs.declared_types(proto)
    opsets = {_domain(entry.domain): entry.version for entry in proto.opset_import}

    def add(node: Node, names: list[str]) -> None:
        places.update(dict.fromkeys(names, len(found)))
        found.append(node._replace(type=_shown(types.get(names[0]))) if names else node)

    def visit(body: graphs.Body, inside: str) -> list[int]:
        """Returns the places of its results."""
        given = graphs.initializer_names(body)
        for name in dict.fromkeys([*graphs.input_names(body), *given]):
            role = Node("constant", "constant") if name in constants else Node("input", "input")
            add(role._replace(inside=inside), [name])
        for node in body.node:
            kind = f"onnx.{node.op_type}"
            sources = [places[name] for name in node.input if name in places]
            sources += [place for graph in graphs.subgraphs(node) for place in visit(graph, kind)]
            traits = {*_traits(node, types), f"{OPSET}{opsets.get(_domain(node.domain), 0)}"}
            for n, name in enumerate(node.input):
                traits.update(position_trait(n, found[places[name]]) if name in places else ())
            made = Node("op", kind, "", tuple(sources), tuple(sorted(traits)), inside, graphs.key(node))
            if node.op_type == "Constant":
                made = Node("constant", "constant", inside=inside, id=made.id)
            add(made, [*filter(None, node.output)])
        return [places[name] for name in graphs.output_names(body) if name in places]

    for root in graphs.roots(proto):
        inside = "" if isinstance(root, GraphProto) else root.name
        found += [Node("output", "output", sources=(place,), inside=inside) for place in visit(root, inside)]
    return found


def _domain(name: str) -> str:
    return name or "ai.onnx"


def _traits(node: NodeProto, types: dict[str, TypeProto]) -> Iterator[str]:
    for each in node.attribute:
        number = each.i if each.type == each.INT else None
        yield from attribute_traits(each.name, each.s.decode(errors="replace") if each.type == each.STRING else number)
    for side, names in (("operands", node.input), ("results", node.output)):
        for type in filter(None, map(types.get, names)):
            if element := _element(type):
                yield element_trait(element, side)
            if type.HasField("tensor_type") and not type.tensor_type.HasField("shape"):
                yield UNRANKED
            elif None in graphs.dims(type):
                yield DYNAMIC


def _element(type: TypeProto) -> str:
    if not type.HasField("tensor_type"):
        return (type.WhichOneof("value") or "").removesuffix("_type")
    number = type.tensor_type.elem_type
    name = TensorProto.DataType.Name(number) if number in TensorProto.DataType.values() and number else ""
    short = (new + name.removeprefix(old) for old, new in _PREFIXES.items() if name.startswith(old))
    return _ELEMENTS.get(name) or next(short, name.lower())


def _shown(type: TypeProto | None) -> str:
    if type is None or not type.tensor_type.HasField("shape"):
        return _element(type) if type else ""
    return f"{_element(type)}[{','.join('?' if dim is None else str(dim) for dim in graphs.dims(type))}]"
