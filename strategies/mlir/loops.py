"""What decides how often a program's loops run. With another condition, a hang at run time is of our making."""

import re
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator
from typing import NamedTuple

from strategies.cycles import LoopControls, cycles
from strategies.mlir import branches, carried
from strategies.mlir.ir import Module, Op, Value, walk
from strategies.mlir.symbols import callee, is_function, is_terminator, name_of, references, returns, symbols

_LOOP = re.compile(r"\.(?:\w*_)?(?:while|for|forall|parallel|loop|loop_nest)$", re.IGNORECASE)
_MEMORY = re.compile(r"memref<|![\w.]*(?:ptr|ref|buffer)")


class _Loop(NamedTuple):
    members: frozenset[int]  # a loop op, the blocks of a cycle, or the functions of a recursion
    deciders: list[Op]
    conditions: list[Value]


def loop_controls(module: Module, only: Container[Hashable] | None = None) -> LoopControls:
    """With `only`, of the loops that have a member in it."""
    loops = [loop for loop in _loops(module) if only is None or any(id in only for id in loop.members)]
    facts = _Slice(module).behind([value for loop in loops for value in loop.conditions]) if loops else set()
    facts.update(op.id for loop in loops for op in loop.deciders)
    return LoopControls(frozenset(id for loop in loops for id in loop.members), frozenset(facts))


def changes_loop_control(before: Module, after: Module) -> bool:
    """Whether `after`, an edit of `before`, has a new loop, or one that may run a different number of times."""
    now = loop_controls(after)
    if not now.loops:
        return False
    then = loop_controls(before, only=now.loops)
    return not now.loops <= then.loops or now.deciders != then.deciders


def _loops(module: Module) -> Iterator[_Loop]:
    table = symbols(module)
    for op in module.index.ops.values():
        if op.regions and _LOOP.search(op.name):
            yield _Loop(frozenset([op.id]), [], _control_operands(op))
        for region in (region for region in op.regions if len(region) > 1):
            ends = {block.id: block.ops[-1] for block in region if block.ops}
            for cycle in cycles({block.id: ends[block.id].successors if block.ops else () for block in region}):
                forks = [ends[id] for id in cycle if len(ends[id].successors) > 1]
                yield _Loop(frozenset(cycle), forks, [value for fork in forks for value in fork.operands[:1]])
    functions = {name_of(function): function for function in table.functions}
    calls = {name: [callee(op) for op in walk([f]) if callee(op) in functions] for name, f in functions.items() if name}
    for names in cycles({name: [target for target in targets if target] for name, targets in calls.items()}):
        inner = [op for name in names for op in walk([functions[name]])]
        forks = [op for op in inner if len(op.successors) > 1 or len(op.regions) > 1]
        yield _Loop(
            frozenset(functions[name].id for name in names), forks, [v for op in forks for v in op.operands[:1]]
        )


def _control_operands(op: Op) -> list[Value]:
    """What an op and its terminators take besides the values that they carry: bounds, steps and conditions."""
    lanes = carried.lanes(op).values()
    passed = {lane.operand for lane in lanes}
    found = [value for n, value in enumerate(op.operands) if n not in passed]
    for r, region in enumerate(op.regions):
        yielded = {lane.yields.get(r) for lane in lanes}
        ends = (block.ops[-1] for block in region if block.ops)
        found += [value for end in ends for n, value in enumerate(end.operands) if n not in yielded]
    return found


class _Slice:
    """Follows values back through regions, blocks, calls and memory."""

    def __init__(self, module: Module) -> None:
        self.module, self.table = module, symbols(module)
        self.sources: defaultdict[int, list[Value]] = defaultdict(list)  # of values that are only handed on
        self.holder: dict[int, Op] = {}  # the op with regions that decides which source it is
        blocks = {block.id: block for op in module.index.ops.values() for block in op.blocks}
        for op in module.index.ops.values():
            if op.successors:
                for span, target in zip(branches.spans(op, blocks), op.successors, strict=True):
                    self._hand_on(blocks[target].args, op.operands[span])
            elif (function := self.table.definitions.get(callee(op) or "")) and is_function(function):
                self._hand_on(function.regions[0][0].args, op.operands)
                for end in returns(function):
                    self._hand_on(op.results, end.operands)
            elif op.regions and not is_function(op):
                self._read_lanes(op)

    def behind(self, values: list[Value]) -> set[Hashable]:
        index, stack = self.module.index, list[Value | Op](values)
        facts, seen, globals = set[Hashable](), set[int](), set[str]()
        while stack:
            if (item := stack.pop()).id in seen:
                continue
            seen.add(item.id)
            if isinstance(item, Op) and item.regions:
                facts.add(item.id)
                stack += _control_operands(item)
            elif isinstance(item, Op):
                settings = tuple(text for key, text in item.properties if "@" not in text and key != "sym_name")
                facts.add((item.id, settings, item.get("value")))
                stack += item.operands
                for name in set(references(item)) - globals:
                    globals.add(name)
                    stack += (op for op in self.table.users[name] if "load" not in op.name)
                    stack += (op for op in [self.table.definitions.get(name)] if op and not is_function(op))
            else:
                sources, producer = self.sources.get(item.id, []), index.producer.get(item.id)
                if len(sources) > 1 or not (sources or producer):
                    datum = None if sources else self.module.data.get(item.id)
                    facts.add((item.id, datum and hash(datum.array.tobytes())))
                stack += sources
                if decider := self.holder.get(item.id) or (None if sources else producer):
                    stack.append(decider)
                if _MEMORY.match(item.type):
                    stack += self._writers(item)
        return facts

    def _writers(self, memory: Value) -> Iterator[Value | Op]:
        for user in self.module.index.users.get(memory.id, ()):
            if "load" not in user.name and not is_terminator(user, self.module):
                yield user
                yield from (value for value in user.results if _MEMORY.match(value.type))

    def _hand_on(self, targets: tuple[Value, ...], sources: tuple[Value, ...]) -> None:
        for target, source in zip(targets, sources, strict=False):
            self.sources[target.id].append(source)

    def _read_lanes(self, op: Op) -> None:
        entering = (value for region in op.regions for block in region[:1] for value in block.args)
        self.holder.update((value.id, op) for value in (*entering, *op.results))
        for lane in carried.lanes(op).values():
            sources = [op.regions[r][0].ops[-1].operands[n] for r, n in lane.yields.items()]
            targets = [op.regions[r][0].args[n] for r, n in lane.args.items()]
            sources += [] if lane.operand is None else [op.operands[lane.operand]]
            for target in targets if lane.result is None else (*targets, op.results[lane.result]):
                self.sources[target.id] += sources
