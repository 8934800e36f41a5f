"""Drops a function's unused arguments and its results, at its calls too, and an op's spare operands."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op
from strategies.mlir.repair import repair
from strategies.mlir.signature_change import SignatureChange
from strategies.mlir.symbols import (
    callee,
    drop_operands,
    is_terminator,
    name_of,
    result_types,
    returns,
    segment_sizes,
    symbols,
)

Site = tuple[int, int, int]  # an op, a value in its list, and how often that value came before


def arguments(module: Module, context: Context) -> list[Site]:
    return [
        (function.id, value.id, 0)
        for function in _open_functions(module, context)
        for value in function.regions[0][0].args
        if not module.index.is_used(value)
    ]


def results(module: Module, context: Context) -> list[Site]:
    return [site for function in _open_functions(module, context) for site in _result_sites(function)]


def drop(module: Module, sites: Sequence[Site], context: Context) -> Module | None:
    chosen, changes = set(sites), dict[int, SignatureChange]()
    for function in (module.index.ops[id] for id in {site[0] for site in sites}):
        args = [n for n, v in enumerate(function.regions[0][0].args) if (function.id, v.id, 0) in chosen]
        unused = [n for n in args if not module.index.is_used(function.regions[0][0].args[n])]
        changes[function.id] = SignatureChange(
            unused, (), [n for n, s in enumerate(_result_sites(function)) if s in chosen]
        )
    by_name = {name_of(module.index.ops[id]): change for id, change in changes.items()}

    def change(op: Op) -> Op:
        if op.id in changes:
            return changes[op.id].on_function(op)
        return by_name[name].on_call(op) if (name := callee(op)) and name in by_name else op

    return repair(module, module.rewritten(change), context, sweep=True)


def operands(module: Module, _: Context) -> list[Site]:
    """Operands of ops that seem to take any number of them: lists, concatenations, and three of a kind."""
    return [
        site
        for op in module.index.ops.values()
        if len(op.operands) > 1 and not op.regions and not callee(op) and not is_terminator(op, module)
        if not segment_sizes(op)  # those are left to `groups`
        if "concat" in op.kind.lower() or len(op.operands) > 2 * len({v.type for v in op.operands})
        if not any(value.type == "!torch.list<int>" for value in op.results)
        for site in _numbered(op.id, [value.id for value in op.operands])
    ]


def kind_of_operand(module: Module, site: Site) -> Hashable:
    op = module.index.ops[site[0]]
    return op.kind, len(op.operands), next(value.type for value in op.operands if value.id == site[1])


def drop_operand(module: Module, sites: Sequence[Site], context: Context) -> Module | None:
    op = module.index.ops[sites[0][0]]
    shorter = drop_operands(op, [_numbered(op.id, [value.id for value in op.operands]).index(sites[0])])
    return repair(module, module.replacing({op.id: shorter}), context, sweep=True)


def _open_functions(module: Module, context: Context) -> list[Op]:
    table = symbols(module)
    return [
        f
        for f in table.functions
        if table.can_change_signature(f) and (table.is_referenced(f) or not context.closed)
        if name_of(f) not in context.fixed_signature
    ]


def _result_sites(function: Op) -> list[Site]:
    exits = returns(function)
    ids = [value.id for value in exits[0].operands] if exits else [0] * len(result_types(function))
    return _numbered(function.id, ids)


def _numbered(owner: int, ids: list[int]) -> list[Site]:
    seen, sites = defaultdict[int, int](int), []
    for id in ids:
        sites.append((owner, id, seen[id]))
        seen[id] += 1
    return sites
