"""What a model must keep of the nodes that a failure blames, so that a reduction does not slip to another bug.

Such a requirement is called a *pin*. A node's *form* is its attributes and its small constant operands.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass

from onnx import NodeProto

from oracles.standalone import wording
from oracles.standalone.failure import Failure
from strategies.guard import Form, keeps
from strategies.onnx import graphs, guard
from strategies.onnx.model import Model


@dataclass(frozen=True)
class TypePin:
    """The requirement on the nodes of one op type: each that stays must be like one that the model started with."""

    op_type: str
    must_stay: bool  # at least one such node has to be left
    forms: list[Form] | None  # None if the message says which part of the node matters, so that the rest may change
    attributes: dict[str, set[bytes]]  # those that the message names, with their serialised values
    types: dict[str, list[Hashable]]  # the types of each node's inputs, by the node's origin

    @property
    def description(self) -> str:
        return f"the attributes of {self.op_type}" if self.forms else f"the op {self.op_type}"

    def admits(self, model: Model) -> bool:
        nodes = _nodes_of_type(model, self.op_type)
        if not nodes:
            return not self.must_stay
        if self.forms is None:
            return all(self._keeps_named_attributes(node) for node in nodes)
        has_same_types = all(self._keeps_types(model, node) for node in nodes)
        return has_same_types and keeps(self.forms, guard.forms(model, self.op_type))

    def _keeps_named_attributes(self, node: NodeProto) -> bool:
        # An attribute that holds a subgraph is left out, since the subgraph is reduced too.
        named = (each for each in node.attribute if each.name in self.attributes and not each.g.node)
        return all(each.SerializeToString() in self.attributes[each.name] for each in named)

    def _keeps_types(self, model: Model, node: NodeProto) -> bool:
        pairs = zip(self.types.get(model.origin_of(node), ()), _input_types(model, node), strict=False)
        return all(None in (old, new) or old == new for old, new in pairs)


def of(model: Model, failure: Failure) -> list[TypePin]:
    """Pins the op that the failure blames or, if it blames none, those whose node or type its message names."""
    text = wording.unwrapped("\n".join((*failure.context, failure.message)))
    words = set(re.findall(r"\w+", text))
    of_named_nodes = {node.op_type for node in named_nodes(model, failure)}
    blamed = failure.op.removeprefix("onnx.")
    op_types = [blamed] if blamed else sorted(of_named_nodes or words - set(failure.names))
    present = {node.op_type for node in model.nodes.values()}
    return [_pin(model, each, failure, words, is_named=each in of_named_nodes) for each in op_types if each in present]


def named_nodes(model: Model, failure: Failure) -> list[NodeProto]:
    """The nodes whose names the failure's message quotes."""
    message = wording.unwrapped(failure.message)
    # A number, or a plain word of the message such as "input", may be a node's name by chance.
    plain_words = set(failure.wording.split())
    quoted = {name for name in failure.names if name in message and not name.isdecimal()} - plain_words
    return [node for node in model.nodes.values() if node.name in quoted]


def _pin(model: Model, op_type: str, failure: Failure, words: set[str], *, is_named: bool) -> TypePin:
    """`words` are those of the message. `is_named` says that it quotes the name of a node of this type."""
    nodes = _nodes_of_type(model, op_type)
    # "to" and "value" are names of attributes, but in a message they are usually just English.
    named_attributes = words - {"to", "value"}
    attributes: dict[str, set[bytes]] = {}
    for node in nodes:
        for attribute in node.attribute:
            if attribute.name in named_attributes:
                attributes.setdefault(attribute.name, set()).add(attribute.SerializeToString())
    # The inputs of a node with a body are whatever the body uses, so they have to be free to change.
    has_body = any(map(graphs.subgraphs, nodes))
    has_free_parts = bool(attributes) or has_body
    keeps_whole_form = failure.is_unhandled_op or (failure.pins_form and not has_free_parts)
    return TypePin(
        op_type,
        must_stay=is_named or (failure.is_unhandled_op and bool(failure.op)),
        forms=guard.forms(model, op_type) if keeps_whole_form else None,
        attributes=attributes,
        types={} if has_body else {model.origin_of(node): _input_types(model, node) for node in nodes},
    )


def _nodes_of_type(model: Model, op_type: str) -> list[NodeProto]:
    return [node for node in model.nodes.values() if node.op_type == op_type]


def _input_types(model: Model, node: NodeProto) -> list[Hashable]:
    """The element type and rank of each input, or None where they are not known."""
    types = (model.type_of(name) for name in node.input)
    return [(t.tensor_type.elem_type, len(graphs.dims(t))) if t and graphs.is_typed(t) else None for t in types]
