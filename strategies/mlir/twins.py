"""Edits blocks that must stay alike all at once, such as functions that a pass merges."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from strategies.mlir.context import Context
from strategies.mlir.ir import Block, Module
from strategies.mlir.repair import repair
from strategies.mlir.symbols import has_implied_body

_SMALL = 80  # ops
Site = tuple[tuple[int, ...], int]  # an op in each block, and which operand stands in for its result


def sites(module: Module, _: Context) -> list[Site]:
    """Ops are paired from the ends of their blocks, as far as they have the same names."""
    groups = defaultdict[Hashable, list[Block]](list)
    for holder in module.index.ops.values() if len(module.index.ops) <= _SMALL else ():
        for block in () if has_implied_body(holder) else holder.blocks:
            ending = tuple(op.name for op in block.ops[-2:])
            groups[holder.name, tuple(value.type for value in block.args), ending].append(block)
    found = []
    for blocks in (blocks for blocks in groups.values() if blocks[1:]):
        for ops in zip(*(block.ops[-2::-1] for block in blocks), strict=False):
            if len({(op.name, len(op.operands), len(op.results)) for op in ops}) > 1:
                break
            fitting = (n for n, v in enumerate(ops[0].operands) if [v.type] == [each.type for each in ops[0].results])
            found += [(tuple(op.id for op in ops), n) for n in fitting]
    return found


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    ids, position = chosen[0]
    values = {(op := module.index.ops[id]).results[0].id: op.operands[position] for id in ids}
    return repair(module, module.without(ids).redirected(values), context, sweep=True)
