"""Drops a broadcast or a splat, and gives every type of its result's shape that of its operand.

A kernel needs its ops from a pointer to a store, and can take no tensor as an argument, so no cut removes the splat.
"""

import re
from collections.abc import Sequence

from strategies.mlir import types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op
from strategies.mlir.repair import repair

_SMALL = 30  # ops


def sites(module: Module, context: Context) -> list[int]:
    """Not where the program is run, since its data would have to change too."""
    ops = () if context.is_run or len(module.index.ops) > _SMALL else module.index.ops.values()
    return [op.id for op in ops if re.search("splat|broadcast", op.name) and _shapes(op) and _feeds_an_op(module, op)]


def apply(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    op = module.index.ops[ids[0]]
    shapes = _shapes(op)
    assert shapes
    edited = module.without([op.id]).redirected({op.results[0].id: op.operands[0]})
    edited = edited.map_texts(lambda type: types.reshaped(type, *shapes), lambda _, text: types.reshaped(text, *shapes))
    return repair(module, edited, context)


def _shapes(op: Op) -> tuple[str, str] | None:
    is_unary = len(op.operands) == len(op.results) == 1
    return types.change_of_shape(op.operands[0].type, op.results[0].type) if is_unary else None


def _feeds_an_op(module: Module, op: Op) -> bool:
    return any(user.operands[1:] or user.results for user in module.index.users.get(op.results[0].id, ()))
