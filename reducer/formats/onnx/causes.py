"""Finds the nodes of an ONNX model that a failure blames, and cuts them out to check that they are its cause."""

from collections.abc import Callable
from functools import cached_property

from onnx import TensorProto, TypeProto

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids, reachable
from reducer.formats.onnx import pin
from strategies.cause import Cut
from strategies.onnx import cause, graphs
from strategies.onnx.model import Context, Model
from strategies.onnx.view import OnnxView


class OnnxCauses(Causes):
    """Two nodes count as alike only if their inferred types are too, so this compares them in the prepared model."""

    view_of = OnnxView

    def __init__(self, original: Model, prepared: Callable[[], Model], context: Context) -> None:
        super().__init__(original, prepared)
        self._context = context

    @cached_property
    def _with_forms(self) -> OnnxView:
        return OnnxView(self._prepared())

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids | None:
        model: Model = candidate.program
        op_type = (failure.source or failure.op).removeprefix("onnx.")
        of_type = [node for node in model.nodes.values() if node.op_type == op_type]
        if failure.source:
            # The tool has imported the model as MLIR, and the failure says which op of its type it is about. That
            # count is off for constants, which become other ops, and with functions, whose order is not kept.
            is_counted = op_type != "Constant" and not model.proto.functions
            nodes = of_type[failure.ordinal : failure.ordinal + 1] if is_counted else []
        else:
            named = [node for node in pin.named_nodes(model, failure) if op_type in ("", node.op_type)]
            nodes = named[-1:] or (of_type if len(of_type) == 1 else [])
        ids = frozenset(map(model.origin_of, nodes))
        return None if "" in ids else ids

    def cut(self, ids: Ids) -> Cut[Model]:
        return cause.cut_out(self._prepared(), ids, self._context)

    def runs_on_our_data(self, rest: Model, failure: Failure, ops: Ids) -> bool:
        # Made-up floats of a known shape do no harm, but integers may be indices or sizes.
        own = {value.name for value in self._original.proto.graph.input}
        made_up = [name for name, datum in rest.data.items() if datum.seeded and name not in own]
        risky = [name for name in made_up if not _is_plain_data(rest.type_of(name))]
        users = (rest.origin_of(node) for name in risky for node in rest.users.get(name, ()))
        return failure.stage == "run" and not ops.isdisjoint(reachable(users, self.users()))


def _is_plain_data(type: TypeProto | None) -> bool:
    floats = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
    return bool(type and type.tensor_type.elem_type in floats and None not in graphs.dims(type))
