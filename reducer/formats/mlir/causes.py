"""The cause check's view of an MLIR module."""

from collections.abc import Callable

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids
from reducer.formats.mlir.pin import ops_at
from strategies.cause import Cut
from strategies.mlir import cause, origins
from strategies.mlir.context import Context
from strategies.mlir.ir import Module
from strategies.mlir.symbols import is_container, is_function
from strategies.mlir.view import MlirView


class MlirCauses(Causes):
    """`with_flows` gives the original with the values of a run, which feed a cut."""

    view_of = MlirView

    def __init__(self, original: Module, with_flows: Callable[[], Module], context: Context) -> None:
        super().__init__(original, with_flows)
        self._context = context

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids | None:
        module: Module = candidate.program
        op = next(ops_at(candidate, failure), None)
        if op and origins.is_frame(module, op) and not (is_function(op) or is_container(op)):
            op = module.index.parent.get(op.id)  # a terminator speaks for the op that it ends
        if op is None or origins.is_frame(module, op):
            return frozenset()
        return frozenset([op.origin]) if op.origin else None

    def cut(self, ids: Ids) -> Cut[Module]:
        return cause.cut_out(self._prepared(), ids, self._context)

    def runs_on_our_data(self, rest: Module, failure: Failure, ops: Ids) -> bool:
        is_unplaced = not (failure.is_before_data or failure.frames or failure.stuck_at or failure.op)
        return self._context.is_run and (failure.stage == "run" or (is_unplaced and not failure.stage))
