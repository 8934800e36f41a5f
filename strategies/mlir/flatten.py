"""Drops control flow, and keeps the ops of all its blocks in one straight line.

That helps where a bug needs ops from several blocks or regions, but not the branches or the loop around them.
"""

from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op
from strategies.mlir.repair import repair
from strategies.mlir.symbols import is_container, is_function, is_return, is_terminator

_MOST_OPS = 20


def sites(module: Module, _: Context) -> list[int]:
    """The functions that return and have several blocks, and the ops within functions that have several."""
    index = module.index
    if len(index.ops) > _MOST_OPS:
        return []

    def may_go(op: Op) -> bool:
        if is_function(op):
            return _last_return(op) is not None
        is_in_function = any(map(is_function, index.ancestors(op)))
        return is_in_function and not (is_container(op) or is_terminator(op, module))

    return [op.id for op in index.ops.values() if len(list(op.blocks)) > 1 and may_go(op)]


def apply(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    """`repair` stands in for the arguments of the blocks, and for the results of the op, which are all lost."""
    op = module.index.ops[ids[0]]
    body = tuple(inner for block in op.blocks for inner in block.ops if not is_terminator(inner, module))
    end = _last_return(op) if is_function(op) else None
    if end:
        entry = replace(op.regions[0][0], ops=(*body, end))
        body = (replace(op, regions=((entry,),)),)
    return repair(module, module.replacing({op.id: body}), context)


def _last_return(function: Op) -> Op | None:
    returns = [op for block in function.blocks for op in block.ops[-1:] if is_return(op)]
    return returns[-1] if returns else None
