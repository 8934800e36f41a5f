"""Replaces the ops that set up a buffer or a tensor, such as an allocation, a fill and a view, with one allocation.

A cut would make the buffer an argument. This edit is for a bug that needs it to be allocated in the function.
"""

from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir import literals, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, fresh_id
from strategies.mlir.repair import repair

_MOST_OPS = 30


def sites(module: Module, context: Context) -> list[int]:
    """The ops that give a new form of an allocation."""
    index = module.index
    # A program that is run would read memory that nothing has written.
    if context.is_run or len(index.ops) > _MOST_OPS:
        return []
    return [
        op.id
        for op in index.ops.values()
        if op.operands and op.id not in context.blamed and _has_one_static_result(op)
        if index.is_used(op.results[0]) and _allocation_behind(module, op)
    ]


def apply(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    op = module.index.ops[ids[0]]
    allocation = _allocation_behind(module, op)
    assert allocation
    # The sizes are in the type now, so the allocation needs no operands.
    new = replace(allocation, id=fresh_id(), results=op.results, operands=())
    if new.get("operandSegmentSizes"):
        groups = (new.get("operandSegmentSizes") or "").count(",") + 1
        new = new.set("operandSegmentSizes", f"array<i32: {', '.join('0' * groups)}>")
    return repair(module, module.replacing({op.id: new}), context, sweep=True)


def _has_one_static_result(op: Op) -> bool:
    shape = types.shaped(op.results[0].type) if len(op.results) == 1 else None
    return shape is not None and shape.size is not None


def _allocation_behind(module: Module, op: Op) -> Op | None:
    """Follows the op's shaped operands back to an allocation of the same kind of value, a memref or a tensor."""
    kind = op.results[0].type.partition("<")[0]
    producer_of = module.index.producer
    chain = [op]
    for each in chain:
        if each is not op and _allocates(each):
            return each
        same_kind = (value for value in each.operands if value.type.partition("<")[0] == kind)
        producers = (producer_of[value.id] for value in same_kind if value.id in producer_of)
        chain += [producer for producer in producers if producer not in chain]
    return None


def _allocates(op: Op) -> bool:
    return literals.is_uninitialised(op) or op.name.endswith((".alloc", ".alloca"))
