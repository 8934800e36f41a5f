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
    found = []
    for name, function in _functions_by_name(module).items():
        users = table.users.get(name, [])
        if context.must_keep(name) or len(users) != 1:
            continue
        call = users[0]
        is_one_block = len(function.regions[0]) == 1 and bool(returns(function))
        if callee(call) != name or not is_one_block or len(call.operands) != len(function.regions[0][0].args):
            continue
        reached = table.reachable([function])
        is_recursive = table.definitions[name].id in reached or any(op is call for op in walk([function]))
        if not is_recursive:
            found.append(call.id)
    return found


def _functions_by_name(module: Module) -> dict[str, Op]:
    """Those with a body. A name may also belong to a declaration or a comdat in another symbol table."""
    return {name_of(function) or "": function for function in symbols(module).functions}


def inline(module: Module, ids: Sequence[int], _: Context) -> Module | None:
    functions = _functions_by_name(module)
    bodies = {id: functions[callee(module.index.ops[id]) or ""] for id in ids}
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
