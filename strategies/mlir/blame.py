"""Goes straight to the op that the diagnostic blames, then to growing neighbourhoods of it."""

from collections.abc import Iterator, Sequence

from strategies.mlir import functions
from strategies.mlir.context import Context
from strategies.mlir.delete import delete, is_computation
from strategies.mlir.ir import Module, Op, walk
from strategies.mlir.repair import follows_users
from strategies.mlir.symbols import is_container, is_function, symbols

RADII = (0, 1, 8, 4, 2)  # where 8 is not enough, the rest are parts of it and need no run
WORTH_IT = 0.75  # a neighbourhood with more of the ops than this is left to the other strategies
Site = tuple[int, int]


def sites(module: Module, context: Context) -> list[Site]:
    blamed = [id for id in context.blamed if id in module.index.ops and not is_container(module.index.ops[id])]
    return [(id, radius) for id in blamed[:1] for radius in RADII] + [(id, 0) for id in blamed[1:3]]


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    id, radius = chosen[0]
    chain = [module.index.ops[id], *module.index.ancestors(module.index.ops[id])]
    depth = next((n for n, op in enumerate(chain) if is_function(op)), None)
    if depth is None:
        return None
    function = chain[depth]
    doomed = []
    if depth:
        kept = _neighbourhood(module, function, chain[depth - 1], radius)
        body = [op for block in function.blocks for op in block.ops if is_computation(module, op)]
        doomed = [op.id for op in body if op.id not in kept]
        if radius and len(kept) > WORTH_IT * len(body) and len(symbols(module).functions) == 1:
            return None
    # Without its callers first, so that nothing has to be threaded through them.
    alone = functions.as_entry(module, [function.id], context)
    cut = alone and delete(alone, [id for id in doomed if id in alone.index.ops], context)
    return (cut and function.id in cut.index.ops and functions.as_entry(cut, [function.id], context)) or cut


def _neighbourhood(module: Module, function: Op, centre: Op, radius: int) -> set[int]:
    index = module.index

    def neighbours(op: Op) -> Iterator[Op]:
        for inner in walk([op]):
            for producer in filter(None, (index.producer.get(value.id) for value in inner.operands)):
                yield from neighbours(producer) if follows_users(producer) else [producer]
        for user in (user for value in op.results for user in index.users.get(value.id, ())):
            yield next(o for o in (user, *index.ancestors(user)) if index.parent[o.id] is function)

    kept, edge = {centre.id}, [centre]
    for _ in range(radius):
        found = {op.id: op for near in edge for op in neighbours(near) if op.id not in kept}
        edge = [op for op in found.values() if is_computation(module, op)]
        kept.update(op.id for op in edge)
    return kept
