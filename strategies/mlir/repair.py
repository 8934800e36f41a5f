"""Makes a roughly edited program whole again, which is what keeps every strategy's candidates valid.

Values that lost their producer become arguments or constants. Values that lost their users are returned,
or swept away with all that served only them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from strategies.mlir import literals, ports, types
from strategies.mlir.context import Context
from strategies.mlir.ir import SCAFFOLD, Block, Module, Op, Value, fresh_id, map_blocks, rewrite, walk
from strategies.mlir.signature_change import SignatureChange
from strategies.mlir.symbols import callee, is_function, is_private, is_terminator, name_of, returns, symbols


def follows_users(op: Op) -> bool:
    """Constants, empty tensors and list builders mean nothing alone: they stay or go with their users."""
    if op.regions or not op.results:
        return False
    if op.name in literals.EMPTY_VALUES.values():
        return True
    if not all(types.may_cross(value.type) for value in op.results):
        return True
    return not op.operands and (literals.is_constant(op) or literals.is_uninitialised(op))


def repair(
    old: Module, new: Module, context: Context, *, sweep: bool = False, returned: Iterable[Value] = ()
) -> Module | None:
    """`new` is an edit of `old`. None if some lost value can't be stood in for. `returned` count as orphans."""
    sweep = sweep or context.closed
    if not context.keeps_unused:
        new = _without_lost_functions(old, _swept(old, new, sweep), context, sweep)
    index = new.index
    lost = {
        value.id: value
        for op in index.ops.values()
        for value in op.operands
        if value.id not in index.producer and value.id not in index.owner
    }
    orphans = set() if sweep else _orphans(old, new) | {value.id for value in returned}
    repairer = _Repairer(old, new, context, lost, orphans)
    functions = {function.id: repairer.function(function) for function in _callees_first(new)}
    if repairer.failed:
        return None
    top = _replaced(new.ops, functions)
    if lost:  # outside functions: in an initializer, or at the top of the file
        constants = [literals.stand_in(value, old, context.is_run) for value in lost.values()]
        if not all(constants):
            return None
        top = _with_constants(top, old, [op for op in constants if op], None)
        if not lost.keys() <= {value.id for op in walk(top) for value in op.results}:
            return None
    return replace(new, ops=top)


def _swept(old: Module, new: Module, everything: bool) -> Module:
    index, had_users = new.index, old.index.is_used
    uses = Counter({id: len(users) for id, users in index.users.items()})
    dead: set[int] = set()
    stack = list(index.ops.values())
    while stack:
        op = stack.pop()
        if op.id in dead or not op.results or any(uses[value.id] for value in op.results):
            continue
        if any(map(had_users, op.results)) and (everything or follows_users(op)) and not op.successors:
            for inner in walk([op]):
                if inner.id not in dead:
                    dead.add(inner.id)
                    uses.subtract(value.id for value in inner.operands)
                    stack += [index.producer[v.id] for v in inner.operands if v.id in index.producer]
    return new.without(dead)


def _orphans(old: Module, new: Module) -> set[int]:
    """The results whose op has just lost its last user."""
    return {
        value.id
        for op in new.index.ops.values()
        if not any(map(new.index.is_used, op.results))
        for value in op.results
        if old.index.is_used(value) and types.may_cross(value.type)
    }


def _without_lost_functions(old: Module, new: Module, context: Context, sweep: bool) -> Module:
    """A symbol that lost its last user goes, unless it is a function with work in it: that turns public."""
    before = symbols(old)
    while True:
        table, changed = symbols(new), dict[int, Op | None]()
        for name, op in table.definitions.items():
            if before.is_referenced(op) and not table.is_referenced(op) and not context.must_keep(name):
                has_work = is_function(op) and not all(is_terminator(o, new) for b in op.blocks for o in b.ops)
                if sweep or context.is_run or not has_work:
                    changed[op.id] = None
                elif is_private(op):
                    changed[op.id] = op.set("sym_visibility", None)
        if not changed:
            return new
        new = new.replacing({id: op or () for id, op in changed.items()})


def _replaced(ops: tuple[Op, ...], new: Mapping[int, Op]) -> tuple[Op, ...]:
    """Replace ops that stand outside all functions, without a walk through the functions."""
    result = []
    for op in ops:
        if op.id not in new and not is_function(op):
            op = map_blocks(op, lambda block: replace(block, ops=_replaced(block.ops, new)))
        result.append(new.get(op.id, op))
    return tuple(result)


def _callees_first(module: Module) -> list[Op]:
    table = symbols(module)
    calls = defaultdict(list)
    for function in table.functions:
        for user in table.users.get(name_of(function) or "", ()):
            if caller := next(filter(is_function, module.index.ancestors(user)), None):
                calls[caller.id].append(function)
    order: dict[int, Op] = {}
    seen: set[int] = set()
    stack = [(function, False) for function in reversed(table.functions)]
    while stack:
        function, callees_done = stack.pop()
        if callees_done:
            order[function.id] = function
        elif function.id not in seen:
            seen.add(function.id)
            stack += [(function, True), *((target, False) for target in calls[function.id])]
    return [f for f in order.values() if not any(map(is_function, module.index.ancestors(f)))]


class _Repairer:
    def __init__(self, old: Module, new: Module, context: Context, lost: dict[int, Value], orphans: set[int]):
        self.old, self.new, self.context, self.lost, self.orphans = old, new, context, lost, orphans
        self.grown: dict[str, tuple[list[Value], list[Value]]] = {}  # callees' new arguments and results
        self.done: set[int] = set()
        self.failed = False

    def function(self, function: Op) -> Op:
        table = symbols(self.new)
        if self.grown:
            (function,) = rewrite((function,), self.call)
        is_called = bool(table.calls(function))
        is_fixed = self.context.closed or name_of(function) in self.context.fixed_signature
        is_open = table.can_change_signature(function) and not is_fixed and self.callers_pending(function)
        self.done.add(function.id)
        exits = returns(function)
        if is_open and not is_called and len(exits) == 1:
            gone = [n for n, value in enumerate(exits[0].operands) if value.id in self.lost]
            for value in {exits[0].operands[n] for n in gone}:
                if all(user.id == exits[0].id for user in self.new.index.users[value.id]):
                    del self.lost[value.id]
            function = SignatureChange(drop_results=gone).on_function(function)
        used = {value.id: value for op in walk([function]) for value in op.operands}
        lost = [value for id, value in used.items() if self.lost.pop(id, None)]
        if not is_open:
            constants = [literals.stand_in(value, self.old, self.context.is_run) for value in lost]
            self.failed |= not all(constants)
            return _with_constants((function,), self.old, filter(None, constants), function)[0] if lost else function
        args = function.regions[0][0].args
        unused = [n for n, value in enumerate(args) if value.id not in used and self.old.index.is_used(value)]
        # Other dialects' functions may have one result at most, or a return that takes none.
        may_return = function.name in SCAFFOLD or ports.has_ports(function)
        results = self.returnable(function) if exits and may_return else []
        if is_called and (lost or results):
            self.grown[name_of(function) or ""] = lost, results
        return SignatureChange(() if is_called else unused, lost, (), results).on_function(function)

    def callers_pending(self, function: Op) -> bool:
        """Whether all calls are in functions that we have yet to repair. Not so in a recursion."""
        for call in symbols(self.new).calls(function):
            callers = [op.id for op in self.new.index.ancestors(call) if is_function(op)]
            if not callers or callers[-1] in self.done or callers[-1] == function.id:
                return False
        return True

    def returnable(self, function: Op) -> list[Value]:
        """The orphans that reach every return."""
        (entry, *others), exits = function.regions[0], returns(function)
        blocks = [entry, *(block for block in others if [*block.ops[-1:]] == exits)]
        values = (value for block in blocks for op in block.ops for value in op.results)
        return [value for value in values if value.id in self.orphans and ports.may_be_output(value.type)]

    def call(self, op: Op) -> Op:
        if (name := callee(op)) not in self.grown:
            return op
        args, results = ([Value(fresh_id(), value.type) for value in side] for side in self.grown[name])
        self.lost.update((value.id, value) for value in args)
        self.orphans.update(value.id for value in results)
        return SignatureChange(new_args=args, new_results=results).on_call(op)


def _with_constants(ops: tuple[Op, ...], old: Module, constants: Iterable[Op], function: Op | None) -> tuple[Op, ...]:
    """Put each constant at the start of the block that held its value, or else of the function."""
    blocks = {block.id for op in walk(ops) for block in op.blocks}
    wanted = defaultdict(list)
    for constant in constants:
        id = constant.results[0].id
        producer = old.index.producer.get(id)
        home = old.index.block.get(producer.id) if producer else old.index.owner.get(id)
        fallback = function.regions[0][0].id if function else None
        wanted[home.id if home and home.id in blocks else fallback].append(constant)

    def filled(block: Block) -> Block:
        return replace(block, ops=(*wanted[block.id], *block.ops)) if block.id in wanted else block

    return rewrite(ops, lambda op: map_blocks(op, filled))
