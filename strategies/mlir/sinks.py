"""Returns a value in place of an op that is only there to use it, such as a call or a store.

A plain cut returns only a value that reaches every return of its function. This edit is for the other blocks.
"""

from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir import types
from strategies.mlir.context import Context
from strategies.mlir.ir import Block, Module, Op, Value, fresh_id, map_blocks
from strategies.mlir.repair import repair
from strategies.mlir.signature_change import SignatureChange
from strategies.mlir.symbols import is_return, is_terminator, result_types, symbols

_MOST_OPS = 30
Site = tuple[int, Value]  # An op, and the operand to return in its place.


def sites(module: Module, context: Context) -> list[Site]:
    index = module.index
    if context.is_run or len(index.ops) > _MOST_OPS:
        return []
    return [
        (op.id, value)
        for function in symbols(module).functions
        if _may_gain_result(module, function)
        for block in function.regions[0][1:]
        for op in block.ops
        if _is_sink(module, op) and op.id not in context.blamed
        for value in dict.fromkeys(op.operands)
        if value.id in index.producer and types.may_cross(value.type)
    ]


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    """The sink's block returns the value. Every other return gives a new argument of the same type."""
    id, value = chosen[0]
    function = module.index.parent[id]
    home = module.index.block[id]
    other = Value(fresh_id(), value.type)

    def with_return(block: Block) -> Block:
        if block.id != home.id:
            return block
        kept = [op for op in block.ops[:-1] if op.id != id]
        return replace(block, ops=(*kept, Op("func.return", operands=(value,))))

    has_other_returns = any(block is not home and is_return(block.ops[-1]) for block in function.blocks)
    change = SignatureChange(new_args=[other] if has_other_returns else [], new_results=[other])
    changed = map_blocks(change.on_function(function), with_return)
    return repair(module, module.replacing({function.id: changed}), context)


def _may_gain_result(module: Module, function: Op) -> bool:
    is_called = symbols(module).is_referenced(function)
    return function.name == "func.func" and not is_called and not any(result_types(function))


def _is_sink(module: Module, op: Op) -> bool:
    has_used_result = any(map(module.index.is_used, op.results))
    return not (has_used_result or op.regions or is_terminator(op, module))
