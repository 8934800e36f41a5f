"""Replaces an op with the body of one of its regions."""

from collections.abc import Sequence

from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value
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
    body, values = _opened(module, module.index.ops[id], n, keeps_last)
    return repair(module, module.replacing({id: body}).redirected(values), context)


def wrappers(module: Module, _: Context) -> list[Site]:
    """Ops that hold nothing but one op with a body. Each may need the other, as `omp.wsloop` and its nest do."""

    def has_one_body(op: Op) -> bool:
        return len(op.regions) == 1 and len(op.regions[0]) == 1 and bool(op.regions[0][0].ops)

    return [
        (op.id, 0, False)
        for op in module.index.ops.values()
        if has_one_body(op) and not (op.results or is_function(op) or is_container(op))
        if len(inner := op.regions[0][0].ops) == 1 and has_one_body(inner[0])
    ]


def unwrap(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    op = module.index.ops[chosen[0][0]]
    (block,) = op.regions[0]
    body, values = _opened(module, block.ops[0], 0, keeps_last=False)
    return repair(
        module, module.replacing({op.id: body}).redirected(_paired(block.args, op.operands) | values), context
    )


def _opened(module: Module, op: Op, region: int, keeps_last: bool) -> tuple[tuple[Op, ...], dict[int, Value]]:
    """The body, and what stands for its arguments and for the op's results."""
    (block,) = op.regions[region]
    last = block.ops[-1]
    body, yielded = (
        (block.ops[:-1], last.operands) if is_terminator(last, module) and not keeps_last else (block.ops, ())
    )
    return body, _paired(block.args, op.operands) | _paired(op.results, yielded)


def _paired(lost: Sequence[Value], offered: Sequence[Value]) -> dict[int, Value]:
    """Loops list their carried values last, so the two lists are matched from their ends."""
    pairs = zip(reversed(lost), reversed(offered), strict=False)
    return {value.id: other for value, other in pairs if value.type == other.type}
