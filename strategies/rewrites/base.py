"""What a rewrite is. It only proposes: whether the results stay, and whether the bug goes, is shown by runs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, helper, numpy_helper

from strategies.data import Array
from strategies.onnx import graphs, storage
from strategies.onnx.model import Model
from strategies.rewrites import slices


class DoesNotApply(Exception):
    """The node lacks something that the rewrite needs, such as a static shape."""


@dataclass(frozen=True)
class Helpers:
    """onnx's and onnxruntime's own work, which is done in processes that may crash."""

    infer: Callable[[ModelProto], ModelProto | None]
    convert: Callable[[ModelProto, int], ModelProto | None]  # to another opset
    evaluate: Callable[[Model, dict[str, Array]], dict[str, Array] | None]
    dims: Mapping[str, int] = field(default_factory=dict)  # the user's `--dim`

    def typed(self, model: Model) -> Model:
        return replace(model, types=graphs.declared_types(self.infer(model.proto) or model.proto))


@dataclass(frozen=True)
class Cure:
    """A rewrite of the whole model. `apply` gives None where it would change nothing."""

    name: str
    summary: str  # completes "this goes with ..."
    apply: Callable[[Model, Helpers], Model | None]
    caveat: str = ""


@dataclass(frozen=True)
class Rewrite:
    """A rewrite of one node. `spell` adds nodes to the site, and returns the values that replace the node's outputs."""

    name: str
    summary: str
    spell: Callable[["Site"], Sequence[str]]
    op_types: Collection[str] = ()  # by default, any
    caveat: str = ""
    breaks_pattern: bool = False  # it leaves the op as it is, so it can't help one that a tool lacks
    prepares: bool = False  # it is worth making even if the failure stays, since further rewrites then apply


def require(condition: object) -> None:
    if not condition:
        raise DoesNotApply


def opset_of(proto: ModelProto, domain: str = "") -> int:
    names = ("", "ai.onnx") if domain in ("", "ai.onnx") else (domain,)
    return next((each.version for each in proto.opset_import if each.domain in names), 0)


class Site:
    """One node of a model with inferred types, and the nodes that are to take its place."""

    def __init__(self, model: Model, node: NodeProto, helpers: Helpers, taken: set[str]) -> None:
        self.model, self.node, self.helpers, self._taken = model, node, helpers, taken
        self.opset, self.nodes, self.new_outputs = opset_of(model.proto), list[NodeProto](), list[str]()

    def input(self, position: int) -> str:
        """Empty for an optional one that is left out."""
        return self.node.input[position] if position < len(self.node.input) else ""

    @property
    def attributes(self) -> dict[str, Any]:
        return {each.name: helper.get_attribute_value(each) for each in self.node.attribute}

    def type(self, name: str) -> TypeProto:
        require((found := self.model.type_of(name)) and found.tensor_type.elem_type)
        assert found
        return found

    def element(self, name: str) -> int:
        return self.type(name).tensor_type.elem_type

    def dtype(self, name: str) -> np.dtype[Any]:
        return np.dtype(helper.tensor_dtype_to_np_dtype(self.element(name)))

    def rank(self, name: str) -> int:
        require(graphs.is_typed(self.type(name)))
        return len(graphs.dims(self.type(name)))

    def shape(self, name: str) -> list[int]:
        sizes = [size for size in graphs.dims(self.type(name)) if size is not None]
        require(len(sizes) == self.rank(name))
        return sizes

    def is_constant(self, name: str) -> bool:
        return name in slices.constants(self.model)

    def value(self, name: str) -> Array:
        """Of a constant, which may have to be computed."""
        require(self.is_constant(name))
        if (tensor := self.model.constants.get(name)) is not None:
            found = storage.array(self.model, tensor)
        else:
            found = (self.helpers.evaluate(slices.between(self.model, {}, [name]), {}) or {}).get(name)
        require(found is not None)
        return np.asarray(found)

    def fresh(self, stem: str) -> str:
        return graphs.fresh_name(f"{graphs.key(self.node)}_{stem}", self._taken)

    def ops(self, count: int, op_type: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [self.fresh(op_type) for _ in range(count)]
        self.nodes.append(helper.make_node(op_type, inputs, outputs, outputs[0], **attributes))
        return outputs

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(1, op_type, *inputs, **attributes)[0]

    def again(self, inputs: Sequence[str] | None = None, **changed: Any) -> list[str]:
        """The node itself, with other inputs or attributes. None drops an attribute."""
        old = self.node
        outputs = [name and self.fresh("out") for name in old.output]
        node = helper.make_node(old.op_type, old.input if inputs is None else inputs, outputs, old.name, **changed)
        node.domain = old.domain
        node.attribute.extend(each for each in old.attribute if each.name not in changed)
        self.nodes.append(node)
        return outputs

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(values).astype(dtype)))

    def cast(self, name: str, element: int) -> str:
        return self.op("Cast", name, to=element)

    def reshape(self, name: str, shape: Sequence[int]) -> str:
        return self.op("Reshape", name, self.constant(shape))

    def inline(self, body: graphs.Body, arguments: Sequence[str]) -> list[str]:
        """Adds a copy of a subgraph or a function, and gives its results."""
        names = {name: self.fresh(name) for each in graphs.bodies(body) for name in graphs.defined(each)}
        formal = graphs.input_names(body)
        names |= zip(formal, [*arguments, *[""] * len(formal)], strict=False)
        copy = GraphProto(node=body.node)
        graphs.rename(copy, names)
        for tensor in body.initializer if isinstance(body, GraphProto) else ():
            self.nodes.append(helper.make_node("Constant", [], [names[tensor.name]], value=tensor))
        for node in graphs.nodes(copy):
            node.name = graphs.key(node)
        self.nodes += copy.node
        return [names.get(name, name) for name in graphs.output_names(body)]
