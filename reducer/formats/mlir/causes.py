"""Finds the op of an MLIR module that a failure blames, and cuts ops out to check that they are its cause."""

from collections.abc import Callable

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids
from reducer.formats.mlir.pin import ops_at
from strategies.cause import Cut
from strategies.mlir import cause, origins
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op
from strategies.mlir.symbols import is_container, is_function
from strategies.mlir.view import MlirView


class MlirCauses(Causes):
    """`with_flows` gives the original with the values of a run, which become the inputs of what is left after a cut."""

    view_of = MlirView

    def __init__(self, original: Module, with_flows: Callable[[], Module], context: Context) -> None:
        super().__init__(original, with_flows)
        self._context = context

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids | None:
        module: Module = candidate.program
        op = next(ops_at(candidate, failure), None)
        if op and _is_terminator(module, op):
            # A failure at a terminator is about the op whose region it ends.
            op = module.index.parent.get(op.id)
        if op is None or origins.is_frame(module, op):
            return frozenset()
        return frozenset([op.origin]) if op.origin else None

    def cut(self, ids: Ids) -> Cut[Module]:
        return cause.cut_out(self._prepared(), ids, self._context)

    def runs_on_our_data(self, rest: Module, failure: Failure, ops: Ids) -> bool:
        is_unplaced = not (failure.is_before_data or failure.frames or failure.stuck_at or failure.op)
        may_be_at_run_time = failure.stage == "run" or (is_unplaced and not failure.stage)
        return self._context.is_run and may_be_at_run_time


def _is_terminator(module: Module, op: Op) -> bool:
    """The ops that only frame a program's work are its modules, its functions and its terminators."""
    return origins.is_frame(module, op) and not (is_function(op) or is_container(op))
