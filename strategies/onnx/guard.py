"""What the model itself must keep where a message only says that an op could not be handled."""

from collections.abc import Hashable

from onnx import AttributeProto, NodeProto, TensorProto, TypeProto

from strategies.onnx import fold, graphs, storage, weights
from strategies.onnx.model import Model

Form = tuple[Hashable, dict[int, Hashable]]


def forms(model: Model, op_type: str) -> list[Form]:
    """For each node of this type: its form, and its small constant inputs (None where only implied)."""
    nodes = [node for node in model.nodes.values() if node.op_type == op_type]
    derived = {name for node in fold.constant_nodes(model).values() for name in node.output} if nodes else set()
    found = []
    for node in nodes:
        constants: dict[int, Hashable] = {}
        for n, name in enumerate(node.input):
            tensor, type = model.constants.get(name), model.type_of(name)
            if tensor is not None:
                if weights.is_small(tensor) and (values := storage.array(model, tensor)) is not None:
                    constants[n] = repr(values.tolist())
            elif name in derived and type and weights.is_small(_tensor_of(type)):
                constants[n] = None
        found.append((node_form(node), constants))
    return found


def keeps(pinned: list[Form], now: list[Form]) -> bool:
    """Some node of the type is left, and each is one of the first ones, unchanged."""

    def fits(old: Form, new: Form) -> bool:
        return old[0] == new[0] and all(n in new[1] and value in (None, new[1][n]) for n, value in old[1].items())

    distinct = list({repr(form): form for form in pinned}.values())
    return bool(now) and all(any(fits(old, new) for old in distinct) for new in now)


def node_form(node: NodeProto) -> Hashable:
    """A node without its names and bodies."""
    attributes = sorted((a.name, b"" if a.type in (a.GRAPH, a.GRAPHS, a.TENSOR) else _value(a)) for a in node.attribute)
    return node.domain, node.op_type, tuple(map(bool, node.input)), len(node.output), tuple(attributes)


def _value(attribute: AttributeProto) -> bytes:
    return repr(
        (attribute.i, attribute.f, attribute.s, [*attribute.ints, *attribute.floats, *attribute.strings])
    ).encode()


def _tensor_of(type: TypeProto) -> TensorProto:
    return TensorProto(data_type=type.tensor_type.elem_type, dims=[dim or 1 for dim in graphs.dims(type)])
