"""What an ONNX repro still holds of its original."""

from collections.abc import Callable, Collection, Iterator

from onnx import AttributeProto, FunctionProto, NodeProto, TensorProto, defs

from strategies.data import Array
from strategies.onnx import contents, graphs
from strategies.onnx.model import Model
from strategies.remains import Remains, is_telling, numbers_left, strings_left


def remains(
    original: Model, repro: Model, *, with_inputs: bool = True, known_ops: Callable[[], Collection[str]] = tuple
) -> Remains:
    """Without `with_inputs`, the data that the repro is run on is taken to stay with the user.

    An op that neither onnx nor `known_ops` has is the user's own, and so is its name.
    """
    sizes = contents.sizes(repro)
    telling = ((where, values) for where, values in _numbers(repro) if is_telling(values, sizes))
    values = numbers_left(lambda: (values for _, values in _numbers(original)), telling)
    for value in graphs.real_inputs(repro.proto.graph) if with_inputs else ():
        if value.name in repro.data and not repro.data[value.name].seeded:
            values += (f"the data for the input {value.name}, which you gave or the original computed",)
    names = strings_left((text for _, text in contents.strings(original.proto)), contents.strings(repro.proto))
    local = {function.name for function in repro.proto.functions}
    public = (node for node in repro.nodes.values() if contents.is_public(node.domain) and node.op_type not in local)
    if unknown := {n.op_type for n in public if not (defs.has(n.op_type) or defs.has(n.op_type, n.domain))}:
        names += tuple(f"the op {name!r}" for name in sorted(unknown.difference(known_ops())))
    known = repro.copy()
    known.DiscardUnknownFields()
    if known.ByteSize() < repro.proto.ByteSize():
        names += ("fields that this release of onnx can't read",)
    return Remains(values, names)


def _numbers(model: Model) -> Iterator[tuple[str, Array]]:
    """Each list with where it is, one at a time. Those that we generated are left out."""
    ours = [tensor for name, tensor in graphs.tensors(model.proto) if name in model.generated]
    generated, owner, where = set(map(id, ours)), "", ""
    for message in contents.messages(model.proto):
        if isinstance(message, (NodeProto, FunctionProto)):
            owner = message.op_type if isinstance(message, NodeProto) else message.name
        elif isinstance(message, AttributeProto):
            where = f"the attribute {message.name} of {owner}"
        elif isinstance(message, TensorProto) and message.name:
            where = f"the tensor {message.name}"
        if id(message) not in generated and (values := contents.numbers(model, message)) is not None:
            yield where or "a tensor", values
