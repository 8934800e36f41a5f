"""An ONNX model without its weights, which stay on disk, and what its strategies are told."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto, NodeProto, TensorProto, TypeProto

from strategies.data import Array, Datum
from strategies.onnx import graphs


@dataclass(frozen=True)
class Blob:
    """Where a large tensor's bytes lie."""

    path: Path
    offset: int
    length: int


class Origin(NamedTuple):
    """Where in the original a value comes from."""

    node: str  # by its key there
    op_type: str
    folded_from: tuple[str, ...] = ()  # for an initializer, the nodes that were computed to give it


@dataclass(frozen=True, eq=False)
class Model:
    """`proto` is never changed. A large tensor in it has the number of its blob as its external location."""

    proto: ModelProto
    blobs: Sequence[Blob] = ()
    types: Mapping[str, TypeProto] = field(default_factory=dict)  # known, though perhaps not declared
    data: Mapping[str, Datum] = field(default_factory=dict)
    generated: frozenset[str] = frozenset()  # tensors whose values are ours
    inherited: Mapping[str, Origin] | None = None  # by value name. None for an original
    external_files: frozenset[Path] = frozenset()  # in which the file that it was loaded from keeps tensors

    def copy(self) -> ModelProto:
        proto = ModelProto()
        proto.CopyFrom(self.proto)
        return proto

    def with_proto(self, proto: ModelProto) -> "Model":
        # Protobuf frees nothing of a message until all of it goes, so an edited one is packed anew.
        return replace(self, proto=ModelProto.FromString(proto.SerializeToString()), inherited=self.origins)

    def with_renamed_origins(self, names: Mapping[str, str]) -> "Model":
        """After these values got new names. A value that had such a name before has lost it."""
        if not names:
            return self
        origins, unknown = dict(self.origins), Origin("", "")
        origins.update((new, self.origins.get(old, unknown)) for old, new in names.items())
        return replace(self, inherited=origins)

    def origin_of(self, node: NodeProto) -> str:
        """Empty for a node of our making, which may give a value of the name that a lost node gave."""
        origin = self.origins.get(graphs.key(node), Origin("", ""))
        return "" if node.op_type != origin.op_type and node.op_type in ("Identity", "ConstantOfShape") else origin.node

    def type_of(self, name: str) -> TypeProto | None:
        return self.types.get(name, self.declared.get(name))

    def blob_of(self, tensor: TensorProto) -> Blob | None:
        return self.blobs[int(tensor.external_data[0].value)] if tensor.data_location == tensor.EXTERNAL else None

    @cached_property
    def origins(self) -> Mapping[str, Origin]:
        if self.inherited is not None:
            return self.inherited
        return {
            name: Origin(id, node.op_type) for id, node in self.nodes.items() for name in (id, *node.output) if name
        }

    @cached_property
    def declared(self) -> dict[str, TypeProto]:
        return graphs.declared_types(self.proto)

    @cached_property
    def constants(self) -> dict[str, TensorProto]:
        return graphs.constants(self.proto)

    @cached_property
    def uses(self) -> Counter[str]:
        return graphs.uses(self.proto)

    @cached_property
    def nodes(self) -> dict[str, NodeProto]:
        return {graphs.key(node): node for node in graphs.all_nodes(self.proto)}

    @cached_property
    def producer(self) -> dict[str, NodeProto]:
        return {name: node for node in self.nodes.values() for name in node.output if name}

    @cached_property
    def users(self) -> dict[str, list[NodeProto]]:
        users: dict[str, list[NodeProto]] = {}
        for node in self.nodes.values():
            for name in node.input:
                users.setdefault(name, []).append(node)
        return users


@dataclass(frozen=True)
class Context:
    """What is known of the bug, and the help to be had from tools."""

    blamed: tuple[str, ...] = ()  # nodes that the failure points to
    seen_dims: Sequence[Sequence[int | None]] = ()  # of the blamed node's inputs, as the tool has worked them out
    is_run: bool = False  # on data that we feed
    compares: bool = False
    dims: Mapping[str, int] = field(default_factory=dict)
    type_from_run: Callable[[str], TypeProto | None] = lambda _: None
    infer: Callable[[ModelProto], ModelProto | None] = lambda _: None
    is_valid: Callable[[Model], bool] = lambda _: True
    evaluate: Callable[[Model], dict[str, Array] | None] = lambda _: None  # on seeded data, if it has inputs

    def is_as_sound(self, model: Model, old: Model) -> bool:
        """It checks, and runs if `old` did. The checker alone lets nonsense through: a Reshape that loses elements."""
        runs = self.is_run or self.evaluate(model) is not None or self.evaluate(old) is None
        return runs and self.is_valid(model)
