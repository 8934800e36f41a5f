"""Simplifies control flow between blocks: takes one way of a branch, joins blocks, drops their arguments."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from strategies.mlir.context import Context
from strategies.mlir.ir import Block, Module, Op, Region, Value, fresh_id, map_blocks
from strategies.mlir.repair import repair
from strategies.mlir.symbols import drop_operands, is_function, result_types, without

_JUMPS = {"llvm": "llvm.br", "spirv": "spirv.Branch"}
Way = tuple[int, int]  # a branch, and the block that it always goes to; 0 is a return


def ways(module: Module, _: Context) -> list[Way]:
    branches = [op for op in module.index.ops.values() if len(op.successors) > 1]
    return [(op.id, target) for side in (slice(1, None), slice(1)) for op in branches for target in op.successors[side]]


def exits(module: Module, _: Context) -> list[Way]:
    index = module.index
    ends = (op for op in index.ops.values() if op.successors or op.name.endswith(".unreachable"))
    return [(op.id, 0) for op in ends if op.id in index.parent and is_function(index.parent[op.id])]


def kind_of_exit(module: Module, way: Way) -> Hashable:
    """Its function's dialect may have no op of the name that a return is given."""
    function = module.index.parent[way[0]]
    return function.name, function.get("function_type")


def take(module: Module, chosen: Sequence[Way], context: Context) -> Module | None:
    targets, blocks = dict(chosen), _blocks(module)

    def change(op: Op) -> Op:
        if op.id not in targets:
            return op
        if not targets[op.id]:
            function = module.index.parent[op.id]
            results = tuple(Value(fresh_id(), type) for type in result_types(function))
            return Op(f"{function.name.partition('.')[0]}.return", operands=results)
        span = spans(op, blocks)[op.successors.index(targets[op.id])]
        return _jump(op, targets[op.id], op.operands[span])

    return repair(module, _map_regions(module.rewritten(change), _reachable), context)


def blocks(module: Module, _: Context) -> list[int]:
    """Blocks that end in a plain jump, and blocks that nothing reaches."""
    regions = [region for op in module.index.ops.values() for region in op.regions if len(region) > 1]
    live = {block.id for region in regions for block in _reachable(region)}
    return [b.id for region in regions for b in region if b.id not in live or len(_successors(b)) == 1]


def join(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    chosen, values = set(ids), dict[int, Value]()

    def change(region: Region) -> Region:
        for id in [block.id for block in region if block.id in chosen]:
            region = _joined(_reachable(region), id, values)
        return region

    return repair(module, _map_regions(module, change).redirected(values), context, sweep=True)


def _joined(region: Region, id: int, values: dict[int, Value]) -> Region:
    """The block swallows its successor where it is the only way there. An empty block is jumped over."""
    by_id = {block.id: block for block in region}
    if id not in by_id or len(_successors(block := by_id[id])) != 1:
        return region
    jump = block.ops[-1]
    target = by_id[jump.successors[0]]
    if target is block or len(jump.operands) != len(target.args):
        return region
    if Counter(s for b in region for s in _successors(b))[target.id] == 1:
        values.update(zip((value.id for value in target.args), jump.operands, strict=True))
        whole = replace(block, ops=block.ops[:-1] + target.ops)
        return tuple(whole if other is block else other for other in region if other is not target)
    if len(block.ops) > 1 or block is region[0] or jump.operands != block.args:
        return region
    values.update(zip((value.id for value in block.args), target.args, strict=True))

    def redirected(other: Block) -> Block:
        if id not in _successors(other):
            return other
        last = replace(other.ops[-1], successors=tuple(target.id if s == id else s for s in _successors(other)))
        return replace(other, ops=(*other.ops[:-1], last))

    return tuple(redirected(other) for other in region if other is not block)


def arguments(module: Module, _: Context) -> list[int]:
    regions = (region for op in module.index.ops.values() for region in op.regions)
    return [value.id for region in regions for block in region[1:] for value in block.args]


def drop_arguments(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    chosen, blocks = set(ids), _blocks(module)

    def positions(block: Block) -> list[int]:
        return [n for n, value in enumerate(block.args) if value.id in chosen]

    def change(op: Op) -> Op:
        if op.successors:
            targets = zip(spans(op, blocks), op.successors, strict=True)
            op = drop_operands(op, [span.start + n for span, id in targets for n in positions(blocks[id])])
            if op.get("case_operand_segments"):
                counts = (len(blocks[id].args) - len(positions(blocks[id])) for id in op.successors[1:])
                op = op.set("case_operand_segments", f"array<i32: {', '.join(map(str, counts))}>")
        return map_blocks(op, lambda block: replace(block, args=tuple(without(block.args, positions(block)))))

    return repair(module, module.rewritten(change), context, sweep=True)


def _blocks(module: Module) -> dict[int, Block]:
    return {block.id: block for op in module.index.ops.values() for block in op.blocks}


def _successors(block: Block) -> tuple[int, ...]:
    return block.ops[-1].successors if block.ops else ()


def spans(branch: Op, blocks: dict[int, Block]) -> list[slice]:
    """The operands for each successor. They come last, in the successors' order."""
    start, found = len(branch.operands) - sum(len(blocks[id].args) for id in branch.successors), []
    for id in branch.successors:
        found.append(slice(start, start := start + len(blocks[id].args)))
    return found


def _jump(like: Op, target: int, operands: tuple[Value, ...]) -> Op:
    name = _JUMPS.get(like.name.partition(".")[0], "cf.br")
    return Op(name, operands=operands, successors=(target,), folded_from=(like.origin,))


def _reachable(region: Region) -> Region:
    by_id, seen, stack = {block.id: block for block in region}, set[int](), [b.id for b in region[:1]]
    while stack:
        if (id := stack.pop()) not in seen:
            seen.add(id)
            stack += _successors(by_id[id])
    return tuple(block for block in region if block.id in seen)


def _map_regions(module: Module, change: Callable[[Region], Region]) -> Module:
    def mapped(op: Op) -> Op:
        if not any(len(region) > 1 for region in op.regions):
            return op
        return replace(op, regions=tuple(map(change, op.regions)))

    return module.rewritten(mapped)
