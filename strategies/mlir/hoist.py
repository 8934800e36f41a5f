"""Replaces an op with the body of one of its regions."""

import itertools
from collections.abc import Sequence

from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value
from strategies.mlir.regions import is_doubtful_terminator
from strategies.mlir.repair import repair
from strategies.mlir.symbols import has_implied_body, is_container, is_function, is_terminator, name_of

_SMALL = 30  # ops
Nest = tuple[int, int, int]  # an op, one within it, and a region of that
Site = tuple[int, int, bool]  # an op, its region, and whether the last op there is kept, as no terminator


def sites(module: Module, _: Context) -> list[Site]:
    return [
        (op.id, n, keeps_last)
        for op in module.index.ops.values()
        if op.regions and _is_movable(module, op)
        for n, region in enumerate(op.regions)
        if len(region) == 1 and region[0].ops and not is_terminator(op, module)
        for keeps_last in ((True, False) if is_doubtful_terminator(region[0].ops[-1], module) else (False,))
    ]


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    id, n, keeps_last = chosen[0]
    body, values = _opened(module, module.index.ops[id], n, keeps_last)
    return repair(module, module.replacing({id: body}).redirected(values), context)


def wrappers(module: Module, _: Context) -> list[Nest]:
    """Bodies that lie two or more ops deep. Each op around one may need the next, as `omp.wsloop` and its nest do."""
    index, found = module.index, list[Nest]()
    for inner in (op for op in index.ops.values() if op.regions and not has_implied_body(op)):
        holders = list(
            itertools.takewhile(lambda op: _is_movable(module, op) and not is_container(op), index.ancestors(inner))
        )
        if len(index.ops) > _SMALL:  # only an op that holds nothing else
            holders = [op for op in holders[:1] if not op.results and [b.ops for b in op.blocks] == [(inner,)]]
        for n, region in enumerate(inner.regions):
            if len(region) == 1 and not all(is_terminator(op, module) for op in region[0].ops):
                found += [(holder.id, inner.id, n) for holder in reversed(holders)]
    return found


def unwrap(module: Module, chosen: Sequence[Nest], context: Context) -> Module | None:
    outer, inner = (module.index.ops[id] for id in chosen[0][:2])
    body, values = _opened(module, inner, chosen[0][2], keeps_last=False)
    for block in outer.blocks:
        values |= _paired(block.args, outer.operands)
    return repair(module, module.replacing({outer.id: body}).redirected(values), context)


def _is_movable(module: Module, op: Op) -> bool:
    """The body of a global is left to `housing`: outside a function, no operand can become an argument."""
    parent = module.index.parent.get(op.id)
    if is_container(op):
        return op.name == "builtin.module" and parent is not None
    return not (is_function(op) or op.successors or (name_of(op) and parent and is_container(parent)))


def _opened(module: Module, op: Op, region: int, keeps_last: bool) -> tuple[tuple[Op, ...], dict[int, Value]]:
    """The body, and what stands for its arguments and for the op's results."""
    (block,) = op.regions[region]
    last, values = block.ops[-1], _paired(block.args, op.operands)
    if keeps_last or not is_terminator(last, module):
        return block.ops, values
    # A terminator may hold ops of its own, as the clean-up of an `hlfir.yield` does.
    held = (inner for each in last.blocks for inner in each.ops if not is_terminator(inner, module))
    return (*block.ops[:-1], *held), values | _paired(op.results, last.operands)


def _paired(lost: Sequence[Value], offered: Sequence[Value]) -> dict[int, Value]:
    """Loops list their carried values last, so the two lists are matched from their ends."""
    pairs = zip(reversed(lost), reversed(offered), strict=False)
    return {value.id: other for value, other in pairs if value.type == other.type}
