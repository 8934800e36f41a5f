"""Replaces an op with the body of one of its regions."""

from collections.abc import Sequence

from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Value
from strategies.mlir.regions import is_doubtful_terminator
from strategies.mlir.repair import repair
from strategies.mlir.symbols import is_container, is_function, is_terminator

Site = tuple[int, int, bool]  # an op, its region, and whether the last op there is kept, as no terminator


def sites(module: Module, _: Context) -> list[Site]:
    return [
        (op.id, n, keeps_last)
        for op in module.index.ops.values()
        if op.regions and not is_function(op) and not op.successors
        if not is_container(op) or (op.name == "builtin.module" and op.id in module.index.parent)
        for n, region in enumerate(op.regions)
        if len(region) == 1 and region[0].ops and not is_terminator(op, module)
        for keeps_last in ((True, False) if is_doubtful_terminator(region[0].ops[-1], module) else (False,))
    ]


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    id, n, keeps_last = chosen[0]
    op = module.index.ops[id]
    (block,) = op.regions[n]
    last = block.ops[-1]
    body, yielded = (
        (block.ops[:-1], last.operands) if is_terminator(last, module) and not keeps_last else (block.ops, ())
    )
    values = _paired(block.args, op.operands) | _paired(op.results, yielded)
    return repair(module, module.replacing({id: body}).redirected(values), context)


def _paired(lost: Sequence[Value], offered: Sequence[Value]) -> dict[int, Value]:
    """Loops list their carried values last, so the two lists are matched from their ends."""
    pairs = zip(reversed(lost), reversed(offered), strict=False)
    return {value.id: other for value, other in pairs if value.type == other.type}
