"""An immutable MLIR program. Types and attributes stay text, so no dialect has to be known."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from strategies.data import Datum

Attrs = tuple[tuple[str, str], ...]  # a unit attribute has an empty value
SCAFFOLD = {"builtin.module", "func.func", "func.return", "util.func", "util.return"}
fresh_id = itertools.count(1).__next__


class Value(NamedTuple):
    """An SSA value."""

    id: int
    type: str


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """A basic block."""

    args: tuple[Value, ...] = ()
    ops: tuple["Op", ...] = ()
    locations: tuple[tuple[int, str], ...] = ()  # of arguments, by value id
    id: int = field(default_factory=fresh_id)


Region = tuple[Block, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Op:
    """An operation. Its id outlasts edits."""

    name: str
    results: tuple[Value, ...] = ()
    operands: tuple[Value, ...] = ()
    properties: Attrs = ()
    attributes: Attrs = ()
    regions: tuple[Region, ...] = ()
    successors: tuple[int, ...] = ()
    location: str = ""
    origin: int = 0  # its position among the ops of the file that was read, from 1. An op of our making has 0
    folded_from: tuple[int, ...] = ()  # the origins of the ops that were computed to give it
    id: int = field(default_factory=fresh_id)

    @property
    def attrs(self) -> Attrs:
        return self.properties + self.attributes

    def get(self, key: str) -> str | None:
        return next((value for name, value in self.attrs if name == key), None)

    def set(self, key: str, value: str | None) -> "Op":
        """Change a property or attribute where it stands, or drop it. A new one becomes an attribute."""
        if self.get(key) is None:
            return self if value is None else replace(self, attributes=(*self.attributes, (key, value)))
        return self.map_attrs(lambda name, old: value if name == key else old)

    def map_attrs(self, change: Callable[[str, str], str | None]) -> "Op":
        def mapped(attrs: Attrs) -> Attrs:
            return tuple((key, new) for key, old in attrs if (new := change(key, old)) is not None)

        properties, attributes = mapped(self.properties), mapped(self.attributes)
        if (properties, attributes) == (self.properties, self.attributes):
            return self
        return replace(self, properties=properties, attributes=attributes)

    @property
    def blocks(self) -> Iterator[Block]:
        return (block for region in self.regions for block in region)

    @property
    def kind(self) -> str:
        """The op's name or, for `torch.operator`, the name of the op that it stands for."""
        return (self.get("name") or "").strip('"') if self.name == "torch.operator" else self.name


class Resource(NamedTuple):
    """An entry of the `{-# #-}` section."""

    section: str  # dialect_resources or external_resources
    group: str
    key: str
    value: str


@dataclass(frozen=True, eq=False)
class Module:
    """A whole file. Long hex strings stay in the mapped file: the text has `\\0<n>\\0` for `blobs[n]`."""

    ops: tuple[Op, ...]
    aliases: Attrs = ()
    resources: tuple[Resource, ...] = ()
    blobs: Sequence[memoryview] = ()
    data: "Mapping[int, Datum]" = field(default_factory=dict)  # by value id

    @cached_property
    def index(self) -> "Index":
        return Index(self.ops)

    @cached_property
    def resource_values(self) -> dict[str, str]:
        return {resource.key: resource.value for resource in self.resources}

    def map_texts(self, type: Callable[[str], str], attribute: Callable[[str, str], str]) -> "Module":
        """Change every type, and every attribute and alias, which are given with their names."""

        def values(old: Iterable[Value]) -> tuple[Value, ...]:
            return tuple(Value(value.id, type(value.type)) for value in old)

        def changed(op: Op) -> Op:
            op = replace(op, operands=values(op.operands), results=values(op.results)).map_attrs(attribute)
            return map_blocks(op, lambda block: replace(block, args=values(block.args)))

        aliases = tuple((name, attribute(name, text)) for name, text in self.aliases)
        return replace(self.rewritten(changed), aliases=aliases)

    def rewritten(self, change: Callable[[Op], Op | Iterable[Op]]) -> "Module":
        return replace(self, ops=rewrite(self.ops, change))

    def replacing(self, ops: Mapping[int, Op | Iterable[Op]]) -> "Module":
        return self.rewritten(lambda op: ops.get(op.id, op)) if ops else self

    def without(self, ids: Iterable[int]) -> "Module":
        return self.replacing(dict.fromkeys(ids, ()))

    def redirected(self, values: Mapping[int, Value]) -> "Module":
        """Point the users of some values at others, following chains of replacements."""
        final: dict[int, Value] = {}

        def resolved(value: Value) -> Value:
            path: dict[int, None] = {}
            while value.id in values and value.id not in path and value.id not in final:
                path[value.id], value = None, values[value.id]
            value = final.get(value.id, value)
            final.update(dict.fromkeys(path, value))
            return value

        def change(op: Op) -> Op:
            if any(value.id in values for value in op.operands):
                return replace(op, operands=tuple(map(resolved, op.operands)))
            return op

        return self.rewritten(change) if values else self


class Index:
    """Who holds, defines and uses what."""

    def __init__(self, top: Sequence[Op]) -> None:
        self.ops: dict[int, Op] = {}  # in the order of the text
        self.parent: dict[int, Op] = {}
        self.block: dict[int, Block] = {}
        self.producer: dict[int, Op] = {}
        self.owner: dict[int, Block] = {}  # of a block argument
        self.users: defaultdict[int, list[Op]] = defaultdict(list)
        for op in walk(top):
            self.ops[op.id] = op
            for value in op.results:
                self.producer[value.id] = op
            for value in op.operands:
                self.users[value.id].append(op)
            for block in op.blocks if op.regions else ():
                self.owner.update((value.id, block) for value in block.args)
                for inner in block.ops:
                    self.parent[inner.id], self.block[inner.id] = op, block

    def is_used(self, value: Value) -> bool:
        return bool(self.users.get(value.id))

    def ancestors(self, op: Op) -> Iterator[Op]:
        while parent := self.parent.get(op.id):
            yield (op := parent)


def walk(ops: Sequence[Op]) -> Iterator[Op]:
    """Every op at every depth, in the order of the text."""
    stack = list(reversed(ops))
    while stack:
        yield (op := stack.pop())
        for region in reversed(op.regions):
            for block in reversed(region):
                stack.extend(reversed(block.ops))


def rewrite(ops: tuple[Op, ...], change: Callable[[Op], Op | Iterable[Op]]) -> tuple[Op, ...]:
    """Replace each op, innermost first, with any number of ops. What does not change is shared."""
    result: list[Op] = []
    for op in ops:
        if op.regions:
            op = map_blocks(op, lambda block: with_ops(block, rewrite(block.ops, change)))
        new = change(op)
        if isinstance(new, Op):
            result.append(new)
        else:
            result.extend(new)
    return tuple(result)


def map_blocks(op: Op, change: Callable[[Block], Block]) -> Op:
    regions = tuple(tuple(map(change, region)) for region in op.regions)
    return op if regions == op.regions else replace(op, regions=regions)


def with_ops(block: Block, ops: tuple[Op, ...]) -> Block:
    return block if ops == block.ops else replace(block, ops=ops)


def count_ops(ops: Sequence[Op]) -> int:
    """Nested ops count; modules, functions and their returns don't."""
    return sum(op.name not in SCAFFOLD for op in walk(ops))
