"""Drops a value that an op passes through its regions: operand, block argument, yield and result at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from strategies.mlir import syntax
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value
from strategies.mlir.repair import repair
from strategies.mlir.symbols import drop_operands, has_implied_body, is_function, without


@dataclass(frozen=True)
class Lane:
    """The positions of one carried value in an op's lists."""

    operand: int | None
    result: int | None
    args: dict[int, int]  # by region
    yields: dict[int, int]


Site = tuple[int, int]  # an op, and the id of a value in the lane


def sites(module: Module, _: Context) -> list[Site]:
    return [(op.id, key) for op in module.index.ops.values() if op.regions for key in lanes(op)]


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    id, key = chosen[0]
    op = module.index.ops[id]
    lane = lanes(op)[key]
    gone = [op.regions[n][0].args[position] for n, position in lane.args.items()]
    if lane.result is not None:
        gone.append(op.results[lane.result])
        op = replace(op, results=tuple(without(op.results, [lane.result])))
    regions = []
    for n, (block,) in enumerate(op.regions):
        last = drop_operands(block.ops[-1], [lane.yields[n]] if n in lane.yields else [])
        args = without(block.args, [lane.args[n]] if n in lane.args else [])
        regions.append((replace(block, args=tuple(args), ops=(*block.ops[:-1], last)),))
    op = replace(op, regions=tuple(regions))
    values = {}
    if lane.operand is not None:
        start = op.operands[lane.operand]
        values = {value.id: start for value in gone if value.type == start.type}
        op = drop_operands(op, [lane.operand])
        if maps := op.get("indexing_maps"):
            op = op.set("indexing_maps", f"[{', '.join(without(syntax.split(maps[1:-1]), [lane.operand]))}]")
    is_used = module.index.is_used
    if op.results and any(map(is_used, module.index.ops[id].results)) and not any(map(is_used, op.results)):
        # It loses the one result that kept it alive, so another is returned.
        return repair(module, module.replacing({id: op}).redirected(values), context, returned=op.results[:1])
    return repair(module, module.replacing({id: op}).redirected(values), context, sweep=True)


def lanes(op: Op) -> dict[int, Lane]:
    if is_function(op) or has_implied_body(op) or not all(len(region) == 1 and region[0].ops for region in op.regions):
        return {}
    args = [region[0].args for region in op.regions]
    yields = [region[0].ops[-1].operands for region in op.regions]
    if op.name == "scf.while":
        entering = {value.id: Lane(n, None, {0: n}, {1: n}) for n, value in enumerate(args[0])}
        return entering | {value.id: Lane(None, n, {1: n}, {0: n + 1}) for n, value in enumerate(op.results)}
    if op.get("indexing_maps") and len(args) == 1 and len(args[0]) == len(op.operands):
        inputs = len(op.operands) - len(yields[0])
        return {
            value.id: Lane(n, None, {0: n}, {})
            if n < inputs
            else Lane(n, n - inputs if op.results else None, {0: n}, {0: n - inputs})
            for n, value in enumerate(args[0])
            if n < inputs or len(yields[0]) > 1
        }

    def position(values: Sequence[Value], n: int) -> int | None:
        """Where result `n` stands in a list that ends with the results' types."""
        offset = len(values) - len(op.results)
        fits = offset >= 0 and [v.type for v in values[offset:]] == [v.type for v in op.results]
        return offset + n if fits else None

    def positions(lists: list[tuple[Value, ...]], n: int) -> dict[int, int]:
        return {r: at for r, values in enumerate(lists) if (at := position(values, n)) is not None}

    found = {}
    for n, result in enumerate(op.results):
        carried = positions(args, n)
        if carried or positions(yields, n):
            found[result.id] = Lane(position(op.operands, n) if carried else None, n, carried, positions(yields, n))
    return found
