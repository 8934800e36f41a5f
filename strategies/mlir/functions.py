"""Removes functions, globals and other symbols, and makes an inner function the entry."""

from collections.abc import Sequence

from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, walk
from strategies.mlir.symbols import is_container, is_function, is_private, is_terminator, name_of, references, symbols

FEW = 8


def _members(module: Module) -> list[Op]:
    """What stands directly in a module, without the outermost one."""
    containers = [op for op in module.index.ops.values() if op.regions and is_container(op)]
    inner = [op for container in containers for block in container.blocks for op in block.ops]
    return [
        op
        for op in (*module.ops, *inner)
        if (not is_terminator(op, module) and [op] != [*module.ops]) or is_function(op)
    ]


def sites(module: Module, context: Context) -> list[int]:
    members = [op for op in _members(module) if not op.results and not context.must_keep(name_of(op))]
    return [op.id for op in members] if len(members) > 1 or context.entry or context.fixed_signature else []


def unused_symbols(module: Module, context: Context) -> list[int]:
    """Of any kind and at any depth. A public function with a body is used from outside, and is left to `sites`."""
    table = symbols(module)
    return [
        op.id
        for op in module.index.ops.values()
        if name_of(op) and not table.is_referenced(op) and not context.must_keep(name_of(op))
        if not op.results and not is_container(op) and (is_private(op) or not is_function(op))
    ]


def entries(module: Module, context: Context) -> list[int]:
    table = symbols(module)
    if context.closed or context.fixed_signature or not 1 < len(table.functions) <= FEW:
        return []
    return [function.id for function in table.functions]


def as_entry(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    """Only this function, made public, and what it needs."""
    index, table, function = module.index, symbols(module), module.index.ops[ids[0]]
    roots = [function, *(f for f in table.functions if name_of(f) in context.fixed_signature)]
    needed = table.reachable(roots) | {root.id for root in roots}
    members = _members(module)
    # An initializer has no name. It is needed where it sets a global that is.
    names = {name_of(index.ops[id]) for id in needed}
    nameless = [op for op in members if not name_of(op) and not is_container(op)]
    setters = [op for op in nameless if any(names.intersection(references(o)) for o in walk([op]))]
    needed |= table.reachable(setters) | {op.id for op in setters}
    needed |= {parent.id for id in needed for parent in index.ancestors(index.ops[id])}
    doomed = {op.id for op in members if op.id not in needed and not op.results}
    if context.fixed_signature:
        return module.without(doomed)
    if context.entry and name_of(function) != context.entry:
        if table.definitions[context.entry].id in needed or function.id in table.reachable([function]):
            return None
        function = function.set("sym_name", f'"{context.entry}"')
    function = function.set("sym_visibility", '"public"' if function.name == "util.func" else None)
    return module.replacing({function.id: function}).without(doomed)
