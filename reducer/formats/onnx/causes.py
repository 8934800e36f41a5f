"""The cause check's view of an ONNX model."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property

from onnx import NodeProto, TensorProto, TypeProto

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids, reachable
from reducer.formats.onnx import pin
from strategies.cause import Cut
from strategies.onnx import cause, graphs, guard, origins
from strategies.onnx.model import Context, Model


class OnnxCauses(Causes):
    """`prepared` gives the original with its inferred types, and with the values of a run where it is fed."""

    def __init__(self, original: Model, prepared: Callable[[], Model], context: Context) -> None:
        self._original, self._prepared, self._context = original, cache(prepared), context

    def essential(self, program: Model) -> Ids:
        return origins.essential(program)

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids | None:
        model: Model = candidate.program
        op_type = (failure.source or failure.op).removeprefix("onnx.")
        of_type = [node for node in model.nodes.values() if node.op_type == op_type]
        if failure.source:
            # An importer turns constants into ops of its own, and does not keep the order of functions.
            is_counted = op_type != "Constant" and not model.proto.functions
            nodes = of_type[failure.ordinal : failure.ordinal + 1] if is_counted else []
        else:
            named = [node for node in pin.named_nodes(model, failure) if op_type in ("", node.op_type)]
            nodes = named[-1:] or (of_type if len(of_type) == 1 else [])
        ids = frozenset(map(model.origin_of, nodes))
        return None if "" in ids else ids

    def is_faithful(self, program: Model, ids: Ids | None = None) -> bool:
        return all(id in self._forms and guard.keeps([self._forms[id]], [form]) for id, form in _forms(program, ids))

    def alike(self, ids: Ids) -> Ids:
        return cause.alike(self._prepared(), ids)

    def of_kind(self, ids: Ids) -> Ids:
        types = {self._original.origin_of(node): node.op_type for node in self._original.nodes.values()}
        wanted = {types.get(id) for id in ids}
        return frozenset(id for id, op_type in types.items() if id and op_type in wanted)

    def cut(self, ids: Ids) -> Cut[Model]:
        return cause.cut_out(self._prepared(), ids, self._context)

    def users(self) -> dict[str, list[str]]:
        model = self._original

        def of(node: NodeProto) -> Iterator[NodeProto]:
            yield from (user for name in node.output for user in model.users.get(name, ()))
            yield from (inner for body in graphs.subgraphs(node) for inner in body.node)

        return {model.origin_of(node): list(map(model.origin_of, of(node))) for node in model.nodes.values()}

    def runs_on_our_data(self, rest: Model, failure: Failure, ops: Ids) -> bool:
        """Floats of a known shape do no harm. Integers may be indices or sizes."""
        own = {value.name for value in self._original.proto.graph.input}
        made_up = [name for name, datum in rest.data.items() if datum.seeded and name not in own]
        risky = [name for name in made_up if not _is_plain_data(rest.type_of(name))]
        users = (rest.origin_of(node) for name in risky for node in rest.users.get(name, ()))
        return failure.stage == "run" and not ops.isdisjoint(reachable(users, self.users()))

    @cached_property
    def _forms(self) -> dict[str, guard.Form]:
        return dict(_forms(self._prepared(), None))


def _forms(model: Model, ids: Ids | None) -> Iterator[tuple[str, guard.Form]]:
    """Not of the nodes that only hold a value, or hand it on."""
    nodes = [node for node in model.nodes.values() if ids is None or model.origin_of(node) in ids]
    for op_type in {node.op_type for node in nodes} - {"Constant", "Identity"}:
        of_type = (model.origin_of(node) for node in model.nodes.values() if node.op_type == op_type)
        pairs = zip(of_type, guard.forms(model, op_type), strict=True)
        yield from ((id, form) for id, form in pairs if ids is None or id in ids)


def _is_plain_data(type: TypeProto | None) -> bool:
    floats = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
    return bool(type and type.tensor_type.elem_type in floats and None not in graphs.dims(type))
