"""Moves a function or a global's body out of the modules that hold it, and makes it a plain `func.func`, or none."""

from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir import syntax
from strategies.mlir.context import Context
from strategies.mlir.ir import SCAFFOLD, Block, Module, Op, map_blocks, walk
from strategies.mlir.repair import repair
from strategies.mlir.symbols import is_container, is_function, is_return, is_terminator, name_of, symbols

Site = tuple[int, str]  # an op, and what it becomes: "plain", "moved" or "dissolved"
_FEW = 3


def sites(module: Module, context: Context) -> list[Site]:
    """A function of another dialect, or an initializer, may restrict what its body can be cut to."""
    index = module.index
    bodies = [
        op
        for op in index.ops.values()
        if len(op.regions) == 1 and op.regions[0] and not (op.results or op.operands or is_container(op))
        if all(map(is_container, index.ancestors(op))) and op.id in index.parent
    ]
    if context.is_run or len(bodies) > _FEW:
        return []
    plain = [(op.id, "plain") for op in bodies if op.name not in SCAFFOLD and not symbols(module).is_referenced(op)]
    moved = [(op.id, "moved") for op in bodies if index.parent[op.id].id in index.parent]
    # A tool may know no `func.func`. Its own function and return are then two ops that the body may do without.
    dissolved = [(id, "dissolved") for id, _ in plain if _needs_no_arguments(index.ops[id])]
    return plain + moved + dissolved


def _needs_no_arguments(op: Op) -> bool:
    entry, *others = op.regions[0]
    used = {value.id for inner in walk(_body(op)) for value in inner.operands}
    return not others and used.isdisjoint(value.id for value in entry.args)


def _body(op: Op) -> tuple[Op, ...]:
    ops = op.regions[0][0].ops
    return ops[:-1] if ops and (is_return(ops[-1]) or (ops[-1].operands and not ops[-1].results)) else ops


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    id, becomes = chosen[0]
    op, (*holders, _) = module.index.ops[id], module.index.ancestors(module.index.ops[id])
    if becomes == "dissolved":
        return module.replacing({id: _body(op)})
    moved = _plain(module, op) if becomes == "plain" else op
    if not holders:
        return repair(module, module.replacing({id: moved}), context)
    # What it names comes along. The rest of its holder goes.
    needed = [module.index.ops[each] for each in sorted(symbols(module).reachable([op]) - {id})]
    inner = [each for each in needed if holders[-1] in module.index.ancestors(each) and each not in holders]
    return repair(module, module.replacing({holders[-1].id: [*inner, moved]}), context)


def _plain(module: Module, op: Op) -> Op:
    exits = [block.ops[-1] for block in op.blocks if block.ops and _leaves(module, block.ops[-1])]
    results = [value.type for value in exits[0].operands] if exits and is_function(op) else []

    def returning(block: Block) -> Block:
        if block.ops and block.ops[-1] in exits:
            end = Op("func.return", operands=block.ops[-1].operands[: len(results)])
            return replace(block, ops=(*block.ops[:-1], end))
        return block if block.ops and block.ops[-1].successors else replace(block, ops=(*block.ops, Op("func.return")))

    signature = syntax.function_type([value.type for value in op.regions[0][0].args], results)
    name = name_of(op) or next(f"f{n}" for n in range(op.id + 1) if f"f{n}" not in symbols(module).definitions)
    attributes = ("function_type", signature), ("sym_name", f'"{name}"')
    function = Op("func.func", regions=op.regions, location=op.location, attributes=attributes)
    return map_blocks(function, returning)


def _leaves(module: Module, op: Op) -> bool:
    return is_terminator(op, module) and not op.successors
