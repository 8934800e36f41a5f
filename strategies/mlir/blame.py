"""Cuts out the neighbourhood of the op that a diagnostic blames."""

from collections.abc import Sequence

from strategies import blame
from strategies.mlir import functions
from strategies.mlir.context import Context
from strategies.mlir.delete import delete, is_computation
from strategies.mlir.ir import Module
from strategies.mlir.symbols import is_container, is_function, symbols
from strategies.mlir.view import MlirView

Site = tuple[int, int]


def sites(module: Module, context: Context) -> list[Site]:
    return blame.sites(
        [id for id in context.blamed if id in module.index.ops and not is_container(module.index.ops[id])]
    )


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    id, radius = chosen[0]
    chain = [module.index.ops[id], *module.index.ancestors(module.index.ops[id])]
    depth = next((n for n, op in enumerate(chain) if is_function(op)), None)
    if depth is None:
        return None
    function = chain[depth]
    doomed = []
    if depth:
        kept = blame.neighbourhood(MlirView(module), chain[depth - 1].id, radius)
        body = [op for block in function.blocks for op in block.ops if is_computation(module, op)]
        doomed = [op.id for op in body if op.id not in kept]
        if blame.is_too_wide(len(kept), len(body), radius) and len(symbols(module).functions) == 1:
            return None
    # Without its callers first, so that nothing has to be threaded through them.
    alone = functions.as_entry(module, [function.id], context)
    cut = alone and delete(alone, [id for id in doomed if id in alone.index.ops], context)
    return (cut and function.id in cut.index.ops and functions.as_entry(cut, [function.id], context)) or cut
