"""What a rewrite is.

A rewrite is exact: by the op's definition it gives the same results, up to rounding, for every input on which the
original has any. Where it can't promise that, it does not apply. Runs are only the second check.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper

from strategies.data import Array
from strategies.onnx import graphs, storage
from strategies.onnx.model import Model
from strategies.rewrites import slices

HALF_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
LARGEST_TABLE = 1 << 20  # elements of the constants that one node's rewrite may add to the model
_DEFAULT_OPSET = 17  # for a model that has used no standard op so far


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
        """With the types that it declares or implies. A rewrite relies only on those of `facts.confirmed`."""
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
    op_types: Collection[str] = ()  # as `slices.op_name` gives them. By default, any op
    caveat: str = ""
    breaks_pattern: bool = False  # it leaves the op as it is, so it can't help one that a tool lacks
    since: int = 7  # the oldest opset whose ops it can be spelled in. Before 7, they did not broadcast as they do now


def require(condition: object) -> None:
    if not condition:
        raise DoesNotApply


def opset_of(proto: ModelProto, domain: str = "") -> int:
    names = ("", "ai.onnx") if domain in ("", "ai.onnx") else (domain,)
    return next((each.version for each in proto.opset_import if each.domain in names), 0)


class Site:
    """One node of a model with confirmed types, and the nodes that are to take its place."""

    def __init__(self, model: Model, node: NodeProto, helpers: Helpers, taken: set[str]) -> None:
        self.model = model
        self.node = node
        self.helpers = helpers
        self.opset = opset_of(model.proto) or _DEFAULT_OPSET
        self.nodes: list[NodeProto] = []
        self.new_outputs: list[str] = []
        self._taken = taken

    def input(self, position: int) -> str:
        """Empty for an optional one that is left out."""
        return self.node.input[position] if position < len(self.node.input) else ""

    def is_used(self, position: int) -> bool:
        """Whether the node has that output, and anything reads it."""
        return position < len(self.node.output) and self.model.uses[self.node.output[position]] > 0

    @property
    def attributes(self) -> dict[str, Any]:
        return {each.name: helper.get_attribute_value(each) for each in self.node.attribute}

    def type(self, name: str) -> TypeProto:
        found = self.model.type_of(name)
        if found is None or not found.tensor_type.elem_type:
            raise DoesNotApply
        return found

    def element(self, name: str) -> int:
        return self.type(name).tensor_type.elem_type

    def dtype(self, name: str) -> np.dtype[Any]:
        return np.dtype(helper.tensor_dtype_to_np_dtype(self.element(name)))

    def rank(self, name: str) -> int:
        require(graphs.is_typed(self.type(name)))
        return len(graphs.dims(self.type(name)))

    def size(self, name: str, axis: int) -> int:
        """Of one axis, which has to be static."""
        require(-self.rank(name) <= axis < self.rank(name))
        size = graphs.dims(self.type(name))[axis]
        if size is None:
            raise DoesNotApply
        return size

    def shape(self, name: str) -> list[int]:
        return [self.size(name, axis) for axis in range(self.rank(name))]

    def is_constant(self, name: str) -> bool:
        return name in slices.constants(self.model)

    def value(self, name: str) -> Array:
        """Of a constant, which may have to be computed."""
        require(self.is_constant(name))
        tensor = self.model.constants.get(name)
        if tensor is not None:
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
        if 0 not in shape:
            return self.op("Reshape", name, self.constant(shape))
        # Without `allowzero`, a 0 stands for the operand's size on that axis.
        return self.op("Reshape", name, self.constant(shape), allowzero=1)

    def working_element(self, name: str) -> int:
        """The type to compute in. Runtimes compute an op on 16-bit floats in float32, and round once at its end."""
        return TensorProto.FLOAT if self.element(name) in HALF_FLOATS else self.element(name)

    def widened(self, name: str) -> str:
        """An operand of the node, in the type to compute in."""
        return self.cast(name, TensorProto.FLOAT) if name and self.element(name) in HALF_FLOATS else name

    def narrowed(self, value: str, like: str) -> str:
        """A result that was computed from `widened(like)`, in the type of `like`."""
        return self.cast(value, self.element(like)) if self.element(like) in HALF_FLOATS else value

    def number(self, values: Any, like: str) -> str:
        """A constant to compute with `widened(like)`."""
        return self.constant(values, helper.tensor_dtype_to_np_dtype(self.working_element(like)))

    def over_axes(self, op_type: str, name: str, axes: Sequence[int], **attributes: Any) -> str:
        """A reduction, Squeeze or Unsqueeze. Their axes were an attribute before they became an operand."""
        operand_since = 13 if op_type in ("ReduceSum", "Squeeze", "Unsqueeze") else 18
        if self.opset < operand_since:
            return self.op(op_type, name, axes=list(axes), **attributes)
        return self.op(op_type, name, self.constant(axes), **attributes)

    def inline(self, body: graphs.Body, arguments: Sequence[str]) -> list[str]:
        """Adds a copy of a subgraph or a function, and gives its results."""
        require(not (isinstance(body, GraphProto) and body.sparse_initializer))
        names = {name: self.fresh(name) for each in graphs.bodies(body) for name in graphs.defined(each)}
        formal = graphs.input_names(body)
        names |= zip(formal, [*arguments, *[""] * len(formal)], strict=False)
        copy = GraphProto(node=body.node)
        graphs.rename(copy, names)
        for tensor in body.initializer if isinstance(body, GraphProto) else ():
            if tensor.name not in formal:
                self.nodes.append(helper.make_node("Constant", [], [names[tensor.name]], value=tensor))
        for node in graphs.nodes(copy):
            node.name = graphs.key(node)
        self.nodes += copy.node
        return [names.get(name, name) for name in graphs.output_names(body)]
