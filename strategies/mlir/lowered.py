"""Goes on from the IR that the failing pass is given. Ops that only served to get there can go from that.

The user's whole pipeline still runs on it, and its first passes then find little to do.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from strategies.mlir import attributes, delete
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, count_ops

_FEW = 12  # ops
_MARK = re.compile(r'"origin (\d+)"')
Site = int  # the id of an op to delete from it, or 0


def sites(module: Module, context: Context) -> list[Site]:
    """Lowering seldom makes a program smaller by itself, so each of its ops is offered to go too."""
    is_worth_it = not context.is_run and not context.keeps_constants and 1 < count_ops(module.ops) <= _FEW
    if not (is_worth_it and (found := _lowered(module, context.lowered))):
        return []
    ops = delete.outer_ops(found, context)
    return [0, *reversed(ops)] if len(ops) <= _FEW else []


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    found = _lowered(module, context.lowered)
    if found and chosen[0]:
        found = delete.delete(found, chosen, context) if chosen[0] in found.index.ops else None
    return found if found and count_ops(found.ops) < count_ops(module.ops) else None


@lru_cache(maxsize=1)
def _lowered(module: Module, lower: Callable[[Module], Module | None]) -> Module | None:
    """Origins travel through the passes as locations."""
    by_origin = {op.origin: op for op in module.index.ops.values() if op.origin}

    def restored(op: Op) -> Op:
        sources = [by_origin[n] for n in map(int, _MARK.findall(op.location)) if n in by_origin]
        others = tuple(n for each in sources for n in (each.origin, *each.folded_from))
        return replace(op, origin=others[0] if others else 0, folded_from=others[1:])

    found = lower(module.rewritten(lambda op: replace(op, location=f'loc("origin {op.origin}")')))
    if not found:
        return None
    found = found.rewritten(restored)
    return attributes.drop_locations(found, list(found.index.ops), Context())
