"""Empties regions, and deletes what stands last in a block. Only the verifier knows which of them are required."""

import re
from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op
from strategies.mlir.repair import repair
from strategies.mlir.symbols import is_function, is_terminator

Site = tuple[int, int]  # an op and its region
# Saves the verifier a run where the answer is plain.
_SURELY_A_TERMINATOR = re.compile(r"(?:yield|return|terminator|condition|unreachable)$", re.IGNORECASE)


def optional(module: Module, _: Context) -> list[Site]:
    """An op with results needs its regions to give them."""
    return [
        (op.id, n)
        for op in module.index.ops.values()
        if len(op.regions) > 1 and not op.results
        for n, region in reversed(list(enumerate(op.regions)))
        if region
    ]


def empty(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    id, n = chosen[0]
    op = module.index.ops[id]
    emptied = replace(op, regions=(*op.regions[:n], (), *op.regions[n + 1 :]))
    return repair(module, module.replacing({id: emptied}), context, sweep=True)


def last_ops(module: Module, _: Context) -> list[int]:
    return [op.id for op in module.index.ops.values() if is_doubtful_terminator(op, module)]


def delete_last(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    return repair(module, module.without(ids), replace(context, keeps_unused=True))


def is_doubtful_terminator(op: Op, module: Module) -> bool:
    """It stands where a terminator would, but its region may be one that needs none."""
    if op.successors or not is_terminator(op, module) or _SURELY_A_TERMINATOR.search(op.name):
        return False
    parent = module.index.parent[op.id]
    return not is_function(parent) and not parent.results
