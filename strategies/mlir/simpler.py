"""Swaps an op that is needed only as some producer for a simple one that the original has."""

from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir import types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value, fresh_id
from strategies.mlir.repair import follows_users, repair

_SMALL = 30  # ops


def simple_ops(original: Module) -> dict[str, Op]:
    """By the kind of their type: the op with the fewest operands among those that keep one type throughout."""
    found: dict[str, Op] = {}
    for op in original.index.ops.values():
        if 0 < len(op.operands) <= 2 and len(op.results) == 1 and not op.regions and "@" not in str(op.attrs):
            best = found.get(kind := _kind(op.results[0].type), op)
            if {value.type for value in op.operands} == {op.results[0].type} and len(op.operands) <= len(best.operands):
                found[kind] = op
    return found


def sites(module: Module, context: Context) -> list[int]:
    """Only those that bring other ops along which no cut takes: a body, or constants that can't be arguments."""
    index = module.index

    def brings_others(op: Op) -> bool:
        producers = filter(None, (index.producer.get(value.id) for value in op.operands))
        return bool(op.regions) or any(follows_users(p) and not types.may_cross(p.results[0].type) for p in producers)

    def feeds_another(op: Op) -> bool:
        return any(user.results for value in op.results for user in index.users.get(value.id, ()))

    ops = () if context.closed or context.keeps_constants or len(index.ops) > _SMALL else index.ops.values()
    return [
        op.id
        for op in ops
        if len(op.results) == 1 and _kind(op.results[0].type) in context.simple_ops() and op.id not in context.blamed
        if feeds_another(op) and brings_others(op)
    ]


def apply(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    old = module.index.ops[ids[0]]
    simple, given = context.simple_ops()[_kind(old.results[0].type)], Value(fresh_id(), old.results[0].type)
    new = replace(simple, id=fresh_id(), origin=0, results=old.results, operands=(given,) * len(simple.operands))
    return repair(module, module.replacing({old.id: replace(new, location="")}), context, sweep=True)


def _kind(type: str) -> str:
    return types.map_dims(type, lambda _: ())
