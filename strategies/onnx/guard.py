"""What the model itself must keep where a message only says that an op could not be handled."""

from collections.abc import Hashable

from onnx import AttributeProto, NodeProto, TensorProto, TypeProto

from strategies.guard import Form
from strategies.onnx import fold, graphs, storage, weights
from strategies.onnx.model import Model


def forms(model: Model, op_type: str) -> list[Form]:
    """Of each node of this type."""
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
        found.append(Form(node_form(node), tuple(constants.items())))
    return found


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
