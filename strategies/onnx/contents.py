"""Lists a model's numbers and strings. It goes by protobuf's reflection, so no field can be overlooked."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, defs

from strategies.data import Array
from strategies.onnx import graphs, storage
from strategies.onnx.model import Model

# Domains that runtimes publish. Their ops and attribute keys are no names of the owner's.
_PUBLIC_DOMAIN = re.compile(r"|ai\.onnx(\.[\w.]+)?|com\.(microsoft|ms)(\.[\w.]+)?|org\.(pytorch|openvinotoolkit)[\w.]*")
_KINDS = {
    "doc_string": "doc string",
    "dim_param": "dim name",
    "domain": "domain",
    "op_type": "op type",
    "key": "metadata",
    "value": "metadata",
    "s": "string",
    "strings": "string",
    "string_data": "string",
}


def messages(root: Any) -> Iterator[Any]:
    """A message and all below it. The fields of a tensor are not read, since they may be large."""
    stack = [root]
    while stack:
        yield (message := stack.pop())
        if isinstance(message, TensorProto):
            stack += message.metadata_props
            continue
        for field, value in reversed(message.ListFields()):
            if field.message_type:
                stack += [value] if hasattr(value, "ListFields") else reversed(value)


def is_public(domain: str) -> bool:
    return bool(_PUBLIC_DOMAIN.fullmatch(domain))


def is_choice(node: NodeProto, attribute: AttributeProto, text: bytes) -> bool:
    """Whether the op's schema offers this string, as it does the modes of a Resize."""
    return text.decode(errors="replace") in _documented_words(node.domain, node.op_type, attribute.name)


def numbers(model: Model, message: Any) -> Array | None:
    """Those that a tensor or an attribute holds itself."""
    if isinstance(message, TensorProto) and message.data_type != message.STRING:
        values = storage.array(model, message)
        return np.frombuffer(message.SerializeToString(), np.uint8) if values is None else values
    if not isinstance(message, AttributeProto):
        return None
    if message.floats or message.f:
        return np.array(message.floats or [message.f], np.float32)
    return np.array(message.ints or [message.i], np.int64) if message.ints or message.i else None


def sizes(model: Model) -> set[int | None]:
    sparse = (dim for _, tensor in graphs.sparse_tensors(model.proto) for dim in tensor.dims)
    return {*sparse, *(dim for type in model.declared.values() for dim in graphs.dims(type))}


def strings(proto: ModelProto) -> Iterator[tuple[str, str]]:
    """Every string with what it is, but for the words of ONNX itself."""
    local, owner = {graphs.function_id(function) for function in proto.functions}, dict[int, NodeProto]()
    held = []  # an id stands for its message only while that lives
    for message in messages(proto):
        skipped: tuple[str, ...] = ()
        if isinstance(message, NodeProto) and is_public(message.domain) and graphs.callee(message) not in local:
            skipped, attributes = ("op_type",), list(message.attribute)
            held += attributes
            owner.update((id(attribute), message) for attribute in attributes)
        elif node := owner.get(id(message)):
            texts = (message.s, *message.strings)
            is_known = all(is_choice(node, message, text) for text in texts if text)
            skipped = ("name", "s", "strings") if is_known else ("name",)
        for field in _text_fields(message.DESCRIPTOR):
            if field not in skipped and (value := getattr(message, field)):
                for text in [value] if isinstance(value, (str, bytes)) else value:
                    text = text.decode(errors="replace") if isinstance(text, bytes) else text
                    if field != "domain" or not is_public(text):
                        yield _KINDS.get(field, "name"), text


def defined_names(model: Model) -> frozenset[str]:
    """The names of values, nodes, graphs, functions and dims. Not those that are also op types or attribute keys."""
    proto, names = model.proto, set[str]()
    local = {graphs.function_id(function) for function in proto.functions}
    vocabulary = {node.op_type for node in model.nodes.values() if graphs.callee(node) not in local}
    for body in graphs.all_bodies(proto):
        names.update([body.name, *graphs.defined(body), *(node.name for node in body.node)])
        names.update(name for node in body.node for name in node.input)
        vocabulary.update(attribute.name for node in body.node for attribute in node.attribute)
        values = [*body.value_info, *body.input, *body.output] if isinstance(body, GraphProto) else body.value_info
        names.update(dim.dim_param for value in values for dim in graphs.shape_dims(value.type))
        if isinstance(body, FunctionProto):
            names.add(body.overload)
    return frozenset(names - vocabulary - {""})


@cache
def _text_fields(descriptor: Any) -> list[str]:
    kinds = (descriptor.fields[0].TYPE_STRING, descriptor.fields[0].TYPE_BYTES)
    return [field.name for field in descriptor.fields if field.type in kinds and field.name != "raw_data"]


@cache
def _documented_words(domain: str, op_type: str, attribute: str) -> frozenset[str]:
    domain = "" if domain == "ai.onnx" else domain
    schema = defs.get_schema(op_type, domain) if defs.has(op_type, domain) else None
    if not schema or attribute not in schema.attributes:
        return frozenset()
    return frozenset(re.findall(r"\w+", f"{schema.attributes[attribute].description} {schema.doc}"))
