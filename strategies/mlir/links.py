"""How an MLIR program's ops hang together."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from strategies import links
from strategies.mlir import literals
from strategies.mlir.ir import Module, Op, Value, walk
from strategies.mlir.repair import follows_users
from strategies.mlir.symbols import callee, is_function, is_return, symbols


def of(module: Module) -> links.Links:
    index, table, ops, found = module.index, symbols(module), set[Hashable](), set[Hashable]()
    uses, returned = defaultdict[int, list[links.Use]](list), Counter[int]()
    values: dict[int, Value] = {}
    for op in index.ops.values():
        parent = index.parent.get(op.id)
        leaves = parent and is_return(op) and is_function(parent) and not table.is_referenced(parent)
        if op.origin or not literals.is_constant(op):
            ops.add((op.id, op.successors, index.block[op.id].id if parent else 0))
        if is_function(op) and not table.is_referenced(op):
            found.add(("entry", op.id))
        for n, value in enumerate(op.operands):
            values[value.id] = value
            if leaves:
                returned[value.id] += 1
            else:  # the lists of calls and of regions lose entries, which moves the others
                uses[value.id].append((op.id, -1 if callee(op) or is_return(op) else n))
    for id in values:
        producer, owner = index.producer.get(id), index.owner.get(id)
        is_constant = bool(producer and literals.is_constant(producer))
        holder = index.parent[owner.ops[0].id] if owner and owner.ops else None
        is_input = holder and is_function(holder) and owner is holder.regions[0][0] and not table.is_referenced(holder)
        is_ours = producer and is_constant and not producer.origin
        found.update(links.of_value(None if is_input or is_ours else id, is_constant, uses[id], returned[id]))
    return links.Links(frozenset(ops), frozenset(found))


def nearest(module: Module, ids: Sequence[int]) -> list[int]:
    """Ops by their distance along values and calls. Producers come before users."""
    index, table = module.index, symbols(module)

    def neighbours(id: int) -> Iterator[Op]:
        op = index.ops[id]
        for value in (value for inner in walk([op] if not is_function(op) else []) for value in inner.operands):
            if producer := index.producer.get(value.id):
                yield producer
            elif (block := index.owner[value.id]).ops and is_function(holder := index.parent[block.ops[0].id]):
                yield from table.users.get((holder.get("sym_name") or "")[1:-1], ())
        if op.operands or not follows_users(op):
            for user in (user for value in op.results for user in index.users.get(value.id, ())):
                yield from (
                    each for each in (user, *index.ancestors(user)) if not is_function(each) and each.id in index.parent
                )
        if target := table.definitions.get(callee(op) or ""):
            yield from (block.ops[-1] for block in target.blocks if block.ops)
        if is_return(op) and id in index.parent:
            yield from table.users.get((index.parent[id].get("sym_name") or "")[1:-1], ())

    return links.by_distance((id for id in ids if id in index.ops), lambda id: (op.id for op in neighbours(id)))
