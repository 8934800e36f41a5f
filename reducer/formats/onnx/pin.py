"""What a model must keep of the nodes that a failure blames."""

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
    """The nodes of one op type. Each that stays must be one of the first ones, as far as it matters."""

    op_type: str
    must_stay: bool
    forms: list[Form] | None  # unless the message says which part matters
    attributes: dict[str, set[bytes]]  # those that the message names, with their values
    types: dict[str, list[Hashable]]  # of each node's inputs, by its origin

    @property
    def description(self) -> str:
        return f"the form of {self.op_type}" if self.forms else f"the op {self.op_type}"

    def admits(self, model: Model) -> bool:
        nodes = [node for node in model.nodes.values() if node.op_type == self.op_type]
        if not nodes:
            return not self.must_stay
        if self.forms is None:
            named = (a for node in nodes for a in node.attribute if a.name in self.attributes and not a.g.node)
            return all(a.SerializeToString() in self.attributes[a.name] for a in named)
        pairs = (zip(self.types.get(model.origin_of(node), ()), _types(model, node), strict=False) for node in nodes)
        same_types = all(None in (old, new) or old == new for of_node in pairs for old, new in of_node)
        return same_types and keeps(self.forms, guard.forms(model, self.op_type))


def of(model: Model, failure: Failure) -> list[TypePin]:
    """For the op that the failure blames or, failing that, for those whose type or node its message names."""
    said = set(re.findall(r"\w+", wording.unwrapped("\n".join((*failure.context, failure.message)))))
    present, op_type = {node.op_type for node in model.nodes.values()}, failure.op.removeprefix("onnx.")
    by_name = {node.op_type for node in named_nodes(model, failure)}
    found = [op_type] if op_type else sorted(by_name or said - set(failure.names))
    return [_pin(model, each, failure, said, each in by_name) for each in found if each in present]


def named_nodes(model: Model, failure: Failure) -> list[NodeProto]:
    """A word such as `input` may be a node's name by chance, so it must be set off as one."""
    message = wording.unwrapped(failure.message)
    names = {n for n in failure.names if n in message and not n.isdecimal() and n not in failure.wording.split()}
    return [node for node in model.nodes.values() if node.name in names]


def _pin(model: Model, op_type: str, failure: Failure, said: set[str], is_named: bool) -> TypePin:
    nodes, attributes = [node for node in model.nodes.values() if node.op_type == op_type], dict[str, set[bytes]]()
    for attribute in (a for node in nodes for a in node.attribute if a.name in said - {"to", "value"}):
        attributes.setdefault(attribute.name, set()).add(attribute.SerializeToString())
    has_body = any(map(graphs.subgraphs, nodes))  # its inputs are whatever the body uses
    is_whole = failure.is_unhandled_op or (failure.pins_form and not attributes and not has_body)
    must_stay = is_named or (failure.is_unhandled_op and bool(failure.op))
    types = {} if has_body else {model.origin_of(node): _types(model, node) for node in nodes}
    return TypePin(op_type, must_stay, guard.forms(model, op_type) if is_whole else None, attributes, types)


def _types(model: Model, node: NodeProto) -> list[Hashable]:
    """The element type and rank of each input, or None where they are not known."""
    types = (model.type_of(name) for name in node.input)
    return [(t.tensor_type.elem_type, len(graphs.dims(t))) if t and graphs.is_typed(t) else None for t in types]
