"""The cause check's view of an MLIR module."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids
from reducer.formats.mlir.pin import ops_at
from strategies.cause import Cut
from strategies.mlir import cause, guard, literals, origins
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op
from strategies.mlir.repair import follows_users
from strategies.mlir.symbols import is_container, is_function, name_of


class MlirCauses(Causes):
    """`with_flows` gives the original with the values of a run, which feed a cut."""

    def __init__(self, original: Module, with_flows: Callable[[], Module], context: Context) -> None:
        self._original, self._with_flows, self._context = original, cache(with_flows), context

    def essential(self, program: Module) -> Ids:
        return origins.essential(program)

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids | None:
        module: Module = candidate.program
        op = next(ops_at(candidate, failure), None)
        if op and origins.is_frame(module, op) and not (is_function(op) or is_container(op)):
            op = module.index.parent.get(op.id)  # a terminator speaks for the op that it ends
        if op is None or origins.is_frame(module, op):
            return frozenset()
        return frozenset([op.origin]) if op.origin else None

    def is_faithful(self, program: Module, ids: Ids | None = None) -> bool:
        for op in program.index.ops.values():
            if origins.is_frame(program, op) or (ids is not None and op.origin not in ids):
                continue
            if ids is None and (follows_users(op) or literals.is_uninitialised(op) or name_of(op)):
                continue
            if not (old := self._by_origin.get(op.origin)) or guard.form(self._original, old) != guard.form(
                program, op
            ):
                return False
            if not guard.keeps(guard.constant_operands(self._original, old), guard.constant_operands(program, op)):
                return False
        return True

    def alike(self, ids: Ids) -> Ids:
        return cause.alike(self._original, ids)

    def of_kind(self, ids: Ids) -> Ids:
        kinds = {op.kind for id, op in self._by_origin.items() if id in ids}
        return frozenset(id for id, op in self._by_origin.items() if op.kind in kinds)

    def cut(self, ids: Ids) -> Cut[Module]:
        return cause.cut_out(self._with_flows(), ids, self._context)

    def users(self) -> dict[int, list[int]]:
        index = self._original.index

        def of(op: Op) -> Iterator[Op]:
            for user in (user for value in op.results for user in index.users.get(value.id, ())):
                yield from of(user) if follows_users(user) else [user]
            yield from (inner for block in op.blocks for inner in block.ops)

        return {id: [user.origin for user in of(op)] for id, op in self._by_origin.items()}

    def runs_on_our_data(self, rest: Module, failure: Failure, ops: Ids) -> bool:
        is_unplaced = not (failure.is_before_data or failure.frames or failure.stuck_at or failure.op)
        return self._context.is_run and (failure.stage == "run" or (is_unplaced and not failure.stage))

    @cached_property
    def _by_origin(self) -> dict[int, Op]:
        return {op.origin: op for op in self._original.index.ops.values() if op.origin}
