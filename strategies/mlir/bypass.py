"""Takes an op out by giving its users another value: one of its operands, or any earlier one."""

from collections.abc import Iterator, Sequence

from strategies.mlir import fold, literals
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value
from strategies.mlir.repair import follows_users, repair
from strategies.mlir.symbols import has_implied_body, is_function

SMALL = 80  # ops; the tries for earlier values grow with the program, and pay only at the end
TRIES = 3
Site = tuple[int, Value]  # an op, and what stands in for its result


def operands(module: Module, context: Context) -> list[Site]:
    fixed = fold.parameters(module, context)
    return [
        (op.id, value)
        for op in module.index.ops.values()
        if op.id not in fixed and (result := _only_result(module, op))
        for value in dict.fromkeys(op.operands)
        if _can_stand_for(module, value, result)
    ]


def earlier_values(module: Module, context: Context) -> list[Site]:
    index = module.index
    if len(index.ops) > SMALL:
        return []
    fixed, sites = fold.parameters(module, context), list[Site]()
    for op in index.ops.values():
        if not (result := _only_result(module, op)):
            continue
        fitting = [v for v in _visible(module, op) if v not in op.operands and _can_stand_for(module, v, result)]
        equal = [value for value in fitting if _is_equal(op, index.producer.get(value.id))]
        if op.id in fixed:
            fitting = []
        elif op.id in index.parent and is_function(index.parent[op.id]) and not context.closed:
            fitting = [value for value in fitting if value.id in index.producer]  # a cut has tried an argument
        sites += [(op.id, value) for value in dict.fromkeys(equal + fitting)][: 2 * TRIES if context.closed else TRIES]
    return sites


def _is_equal(op: Op, other: Op | None) -> bool:
    if other is None or not follows_users(op):
        return False
    return (op.name, op.operands, op.attrs) == (other.name, other.operands, other.attrs)


def apply(module: Module, sites: Sequence[Site], context: Context) -> Module | None:
    chosen = dict(reversed(sites))
    results = {id: _only_result(module, module.index.ops[id]) for id in chosen}
    values = {result.id: chosen[id] for id, result in results.items() if result}
    return repair(module, module.without(chosen).redirected(values), context, sweep=True)


def _only_result(module: Module, op: Op) -> Value | None:
    used = list(filter(module.index.is_used, op.results))
    is_implied = op.id in module.index.parent and has_implied_body(module.index.parent[op.id])
    return used[0] if len(used) == 1 and not op.successors and not is_implied else None


def _can_stand_for(module: Module, value: Value, result: Value) -> bool:
    producer = module.index.producer.get(value.id)
    return value.type == result.type and not (producer and literals.is_uninitialised(producer))


def _visible(module: Module, op: Op) -> Iterator[Value]:
    """Values that dominate an op, nearest first."""
    index = module.index
    for inner in (op, *index.ancestors(op)):
        if is_function(inner) or inner.id not in index.block:
            return
        block = index.block[inner.id]
        for earlier in reversed(block.ops[: block.ops.index(inner)]):
            yield from earlier.results
        yield from reversed(block.args)
