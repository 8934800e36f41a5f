"""Delta debugging over ops. Any set of them can go: `repair` closes the cuts."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from strategies.mlir import feeds, fold, literals, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value, walk
from strategies.mlir.repair import follows_users, repair
from strategies.mlir.symbols import (
    has_implied_body,
    inner_symbols,
    is_container,
    is_function,
    is_terminator,
    name_of,
    references,
    symbols,
)


def delete(
    module: Module, ids: Collection[int], context: Context, *, keep_constants: bool = True, sweep: bool = False
) -> Module | None:
    """Without `keep_constants`, constants and their like go even where they are still in use."""
    index, table = module.index, symbols(module)
    doomed: set[int] = set()
    stack = [index.ops[id] for id in ids]
    while stack:
        for op in walk([stack.pop()]):
            if op.id not in doomed:
                doomed.add(op.id)
                if (op.properties or op.attributes) and table.definitions.get(name_of(op) or "") is op:
                    stack += table.users.get(name_of(op) or "", [])
                stack += (path for name in inner_symbols(op) for path in table.users.get(name, ()))
    if any(table.definitions[name].id in doomed for name in context.fixed_signature & table.definitions.keys()):
        return None
    if any(is_terminator(index.ops[id], module) and index.parent[id].id not in doomed for id in doomed):
        return None
    stack = [op for op in index.ops.values() if op.id not in doomed] if keep_constants else []
    while stack:
        user = stack.pop()
        for producer in (index.producer.get(value.id) for value in user.operands):
            if producer and producer.id in doomed and follows_users(producer) and not _names_symbol(producer):
                doomed.remove(producer.id)
                stack.append(producer)
    repaired = repair(module, module.without(doomed).redirected(_stand_ins(module, doomed)), context, sweep=sweep)
    return repaired and _without_emptied_functions(module, repaired, context)


def _names_symbol(op: Op) -> bool:
    return any(value.startswith("@") for _, value in op.attrs)


def _stand_ins(module: Module, doomed: set[int]) -> dict[int, Value]:
    """Inside a region nothing can be returned, so an operand takes the place of a lost value, and stays alive."""
    index = module.index
    return {
        result.id: operand
        for op in (index.ops[id] for id in doomed)
        if op.id in index.parent and index.parent[op.id].id not in doomed and _is_nested(module, op)
        for result in op.results
        if (operand := next((value for value in op.operands if value.type == result.type), None))
    }


def _without_emptied_functions(old: Module, module: Module, context: Context) -> Module:
    def is_empty(function: Op) -> bool:
        return len(function.regions[0]) == len(function.regions[0][0].ops) == 1

    table = symbols(module)
    emptied = {
        function.id
        for function in table.functions
        if is_empty(function) and function.id in old.index.ops and not is_empty(old.index.ops[function.id])
        if not table.is_referenced(function) and not context.must_keep(name_of(function))
    }
    if len(emptied) == len(table.functions) and emptied:
        emptied.remove(table.functions[0].id)
    return module.without(emptied)


def _is_nested(module: Module, op: Op) -> bool:
    parent = module.index.parent.get(op.id)
    return parent is not None and not is_function(parent) and not is_container(parent)


def is_computation(module: Module, op: Op) -> bool:
    return not (is_terminator(op, module) or op.name == "builtin.module" or op.get("sym_name"))


def _sites(module: Module, nested: bool) -> list[int]:
    index = module.index
    parents = {
        op.id: None if has_implied_body(op) else not is_function(op) and not is_container(op)
        for op in index.ops.values()
        if op.regions
    }
    return [
        op.id
        for op in index.ops.values()
        if (op.id in index.parent and parents[index.parent[op.id].id]) == nested
        if is_computation(module, op) and not (follows_users(op) and any(map(index.is_used, op.results)))
    ]


def outer_ops(module: Module, _: Context) -> list[int]:
    return _sites(module, nested=False)


def nested_ops(module: Module, _: Context) -> list[int]:
    return _sites(module, nested=True)


def last_users(module: Module, context: Context) -> list[int]:
    """Ops that take a constant or a symbol with them when they go, though that may be the cause itself."""
    index, table = module.index, symbols(module)
    blamed = [index.ops[id] for id in context.blamed if id in index.ops]
    if context.closed or any(is_computation(module, op) and not follows_users(op) for op in blamed):
        return []

    def takes_along(op: Op) -> bool:
        producers = (index.producer.get(value.id) for value in op.operands)
        return any(each and follows_users(each) for each in producers) or any(
            name in table.definitions for inner in walk([op]) for name in references(inner)
        )

    found = [id for id in (*_sites(module, False), *_sites(module, True)) if takes_along(index.ops[id])]
    functions = [f for f in table.functions if not table.is_referenced(f) and not context.must_keep(name_of(f))]
    return found + [function.id for function in functions if takes_along(function)]


def delete_alone(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    return repair(module, module.without(ids), replace(context, keeps_unused=True))


def replaceable_ops(module: Module, context: Context) -> list[int]:
    """Ops whose results a constant can stand for."""
    fixed = fold.parameters(module, context)
    return [
        op.id
        for op in module.index.ops.values()
        if op.results and not follows_users(op) and not op.successors and op.id not in fixed
        if all(literals.constant(value, module) for value in op.results)
        if context.closed or any(value.id in module.index.producer for value in op.operands)
    ]


def to_constants(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    def constants(op: Op) -> list[Op]:
        used = filter(module.index.is_used, op.results)
        return list(filter(None, (literals.constant(value, module) for value in used)))

    return repair(module, module.replacing({id: constants(module.index.ops[id]) for id in ids}), context, sweep=True)


def constant_ops(module: Module, context: Context) -> list[int]:
    """Not a `!torch.int` or its like: most lowerings need it constant, so the repro would gain a second cause."""

    def may_become_argument(op: Op) -> bool:
        return all(types.may_cross(value.type) for value in op.results)

    if context.closed or context.fixed_signature or context.keeps_constants:
        return []
    return [op.id for op in module.index.ops.values() if follows_users(op) and may_become_argument(op)]


def to_arguments(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    if context.is_run:
        module = feeds.with_constants_as_data(module, ids)
    return delete(module, ids, context, keep_constants=False, sweep=True)
