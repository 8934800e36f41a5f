"""An MLIR module as a graph of ops. An op goes by its id."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from strategies import links
from strategies.guard import Form
from strategies.mlir import guard, literals, origins
from strategies.mlir.delete import is_computation
from strategies.mlir.ir import Module, Op, Value, walk
from strategies.mlir.repair import follows_users
from strategies.mlir.symbols import callee, is_function, is_return, name_of, symbols
from strategies.view import Role, Use, View, Wire


class MlirView(View[int]):
    """The outermost ops are those of a function's own blocks."""

    def __init__(self, module: Module) -> None:
        self._module, self._index = module, module.index

    def ops(self) -> Iterable[int]:
        return self._index.ops

    def has(self, op: int) -> bool:
        return op in self._index.ops

    def kind(self, op: int) -> str:
        return self._index.ops[op].kind

    def role(self, op: int) -> Role:
        if origins.is_frame(self._module, found := self._index.ops[op]):
            return Role.FRAME
        return Role.HELPER if follows_users(found) or found.successors or name_of(found) else Role.WORK

    def origin(self, op: int) -> int:
        return self._index.ops[op].origin

    def form(self, op: int) -> Form:
        return guard.form_with_constants(self._module, self._index.ops[op])

    def looks(self, op: int) -> Hashable:
        """A loop or a `linalg.generic` is told from others by what its body does."""
        return tuple(inner.kind for inner in walk([self._index.ops[op]]))

    def is_plumbing(self, op: int) -> bool:
        found = self._index.ops[op]
        return bool(
            self.role(op) is Role.FRAME or follows_users(found) or literals.is_uninitialised(found) or name_of(found)
        )

    def users(self, op: int) -> Iterator[int]:
        found = self._index.ops[op]
        for user in self._direct_users(found):
            yield from self.users(user.id) if follows_users(user) else [user.id]
        yield from (inner.id for block in found.blocks for inner in block.ops)

    def neighbours(self, op: int) -> Iterator[int]:
        return (each.id for each in self._neighbours(self._index.ops[op]))

    def _neighbours(self, op: Op) -> Iterator[Op]:
        index, table = self._index, symbols(self._module)
        for value in (value for inner in walk([op] if not is_function(op) else []) for value in inner.operands):
            if producer := index.producer.get(value.id):
                yield producer
            elif (block := index.owner[value.id]).ops and is_function(holder := index.parent[block.ops[0].id]):
                yield from table.users.get((holder.get("sym_name") or "")[1:-1], ())
        if op.operands or not follows_users(op):
            for user in self._direct_users(op):
                yield from (
                    each for each in (user, *index.ancestors(user)) if not is_function(each) and each.id in index.parent
                )
        if target := table.definitions.get(callee(op) or ""):
            yield from (block.ops[-1] for block in target.blocks if block.ops)
        if is_return(op) and op.id in index.parent:
            yield from table.users.get((index.parent[op.id].get("sym_name") or "")[1:-1], ())

    def beside(self, op: int) -> Iterator[int]:
        return (each.id for each in self._beside(self._index.ops[op]) if is_computation(self._module, each))

    def _beside(self, op: Op) -> Iterator[Op]:
        index = self._index
        for inner in walk([op]):
            for producer in filter(None, (index.producer.get(value.id) for value in inner.operands)):
                yield from self._beside(producer) if follows_users(producer) else [producer]
        for user in self._direct_users(op):
            holders = (each for each in (user, *index.ancestors(user)) if each.id in index.parent)
            yield next((each for each in holders if is_function(index.parent[each.id])), user)

    def _direct_users(self, op: Op) -> Iterator[Op]:
        return (user for value in op.results for user in self._index.users.get(value.id, ()))

    def places(self) -> Iterator[Hashable]:
        index = self._index
        for op in index.ops.values():
            if op.origin or not literals.is_constant(op):
                yield op.id, op.successors, index.block[op.id].id if op.id in index.parent else 0

    def wires(self) -> Iterator[Wire]:
        index, table = self._index, symbols(self._module)
        uses, returned = defaultdict[int, list[Use]](list), Counter[int]()
        values: dict[int, Value] = {}
        for op in index.ops.values():
            parent = index.parent.get(op.id)
            leaves = parent and is_return(op) and is_function(parent) and not table.is_referenced(parent)
            if is_function(op) and not table.is_referenced(op):  # it is called from outside
                yield Wire(None, False, [(("entry", op.id), -1)], 0)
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
            is_entry = holder and is_function(holder) and not table.is_referenced(holder)
            is_input = holder and is_entry and owner is holder.regions[0][0]
            is_ours = producer and is_constant and not producer.origin
            if is_input and returned[id] and any(is_computation(self._module, op) for op in index.ops.values()):
                uses[id].append(("returned", -1))  # no cut gives that, and the bug may need some result beside its ops
            yield Wire(None if is_input or is_ours else id, is_constant, uses[id], returned[id])


def links_of(module: Module) -> links.Links:
    return links.of(MlirView(module))


def nearest(module: Module, ids: Sequence[int]) -> list[int]:
    return links.nearest(MlirView(module), ids)
