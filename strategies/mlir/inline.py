"""Inlines calls, and globals that never change."""

from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir import literals
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value, walk
from strategies.mlir.repair import repair
from strategies.mlir.symbols import callee, is_function, name_of, references, returns, symbols


def calls(module: Module, context: Context) -> list[int]:
    """Only a function's one call: a copy of its body would make the program larger."""
    table = symbols(module)
    return [
        users[0].id
        for function in table.functions
        if (name := name_of(function)) and not context.must_keep(name) and len(users := table.users.get(name, [])) == 1
        if callee(users[0]) == name and len(function.regions[0]) == 1 and returns(function)
        if len(users[0].operands) == len(function.regions[0][0].args)
        if function.id not in table.reachable([function])
    ]


def inline(module: Module, ids: Sequence[int], _: Context) -> Module | None:
    table = symbols(module)
    bodies = {id: table.definitions[callee(module.index.ops[id]) or ""] for id in ids}
    gone = {function.id for function in bodies.values()}
    values: dict[int, Value] = {}

    def change(op: Op) -> Op | Sequence[Op]:
        if op.id in gone:
            return ()
        if op.id not in bodies:
            return op
        block = bodies[op.id].regions[0][0]
        values.update(zip((value.id for value in block.args), op.operands, strict=True))
        values.update(zip((value.id for value in op.results), block.ops[-1].operands, strict=False))
        return block.ops[:-1]

    # A body may hold further chosen calls. Each round brings them one level out.
    while any(op.id in bodies for op in walk(module.ops)):
        module = module.rewritten(change)
    return module.redirected(values)


def loads(module: Module, _: Context) -> list[int]:
    return [op.id for op in module.index.ops.values() if _as_constant(module, op)]


def to_constants(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    ops = (module.index.ops[id] for id in ids)
    constants = {op.id: replace(new, folded_from=(op.origin,)) for op in ops if (new := _as_constant(module, op))}
    return repair(module, module.replacing(constants), context)


def _as_constant(module: Module, op: Op) -> Op | None:
    if len(op.results) != 1 or op.operands or "load" not in op.name or len(names := references(op)) != 1:
        return None
    target = symbols(module).definitions.get(names[0])
    if not target or is_function(target) or target.get("is_mutable") is not None:
        return None
    value = target.get("initial_value") or target.get("value") or ""
    return literals.constant(op.results[0], module, value) if value.endswith(op.results[0].type) else None
