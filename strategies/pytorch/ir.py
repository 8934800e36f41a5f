"""An exported program, as values that never change.

Its inputs and results are flat lists. A body reads the values around it by their names, as a closure does.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from strategies.pytorch.tensors import Data

# These pass their last argument on to their bodies: as a list, or spread out.
TAKES_LIST = ("higher_order.cond", "higher_order.while_loop", "higher_order.map_impl", "higher_order.scan")
TAKES_REST = ("higher_order.wrap_with_set_grad_enabled", "higher_order.wrap_with_autocast")
OUR_MESSAGE = "A check failed."  # stands in a clean copy for the text of each assertion


@dataclass(frozen=True)
class Type:
    """Of a tensor, with the sizes of the example. A number has no dtype."""

    dtype: str = ""
    shape: tuple[int, ...] = ()
    dynamic: frozenset[int] = frozenset()  # axes
    strides: tuple[int, ...] = field(default=(), compare=False)  # in a run
    requires_grad: bool = field(default=False, compare=False)  # in a run that is followed by a backward pass


@dataclass(frozen=True)
class Ref:
    """An argument that is a value. Any other is a `Named`, a `Body`, a Python literal, or a tuple of arguments."""

    name: str


@dataclass(frozen=True)
class Named:
    """A dtype, layout or memory format, as Python spells it."""

    text: str


@dataclass(frozen=True, eq=False)
class Body:
    """The program's own graph, a branch, or a part of a loop."""

    inputs: tuple[str, ...]
    ops: tuple["Op", ...]
    outputs: tuple[Any, ...]
    is_single: bool = False  # it returns its one value bare


@dataclass(frozen=True, eq=False)
class Op:
    """A call. Taking one of its results is no op of its own."""

    id: int  # its position in the file that was read, from 1
    origin: int  # the same in the user's file
    target: str  # such as aten.roll.default, or operator.mul
    args: tuple[tuple[str, Any], ...]  # by name
    positional: int  # how many of them go by position
    results: tuple[str, ...]  # "" for one that is None
    is_unpacked: bool = False  # it returns a tuple or a list
    where: str = ""  # in the user's Python

    @property
    def kind(self) -> str:
        return ".".join(self.target.split(".")[:2])

    @property
    def bodies(self) -> list[Body]:
        return [value for _, value in self.args if isinstance(value, Body)]

    @property
    def has_effect(self) -> bool:
        """It writes to an operand, or only checks something."""
        is_in_place = self.kind.startswith("aten.") and self.kind.endswith("_") and "__" not in self.kind
        return is_in_place or self.kind.startswith("aten.__i") or "out" in dict(self.args) or not any(self.results)

    @cached_property
    def operands(self) -> list[str]:
        return list(refs(tuple(value for _, value in self.args)))

    @cached_property
    def captures(self) -> list[str]:
        """What its bodies read of the values around it."""
        found: dict[str, None] = {}
        for body in self.bodies:
            own = {*body.inputs, *(name for op in body.ops for name in op.results)}
            read = (*(name for op in body.ops for name in op.reads), *refs(body.outputs))
            found.update((name, None) for name in read if name not in own)
        return list(found)

    @property
    def reads(self) -> list[str]:
        return [*self.operands, *self.captures]

    def with_args(self, change: Callable[[str, Any], Any]) -> "Op":
        return replace(self, args=tuple((name, change(name, value)) for name, value in self.args))


@dataclass(frozen=True)
class Input:
    """A tensor that the program is given, or holds."""

    name: str
    role: Literal["input", "parameter", "buffer", "constant"]
    data: Data
    order: tuple[int, ...] = ()  # its axes as they lie in memory, where it is not contiguous
    requires_grad: bool = False


@dataclass(frozen=True, eq=False)
class Program:
    """`types` and `flows` may know of values that are gone."""

    inputs: tuple[Input, ...]
    body: Body
    types: Mapping[str, Type]
    flows: Mapping[str, Any] = field(default_factory=dict)  # the `Data`, or the number, of each value in a run
    is_functional: bool = False  # it was saved with its mutations as further results

    @cached_property
    def ops(self) -> dict[int, Op]:
        return {op.id: op for op in walk(self.body.ops)}

    @cached_property
    def producer(self) -> dict[str, Op]:
        return {name: op for op in self.ops.values() for name in op.results if name}

    @cached_property
    def users(self) -> dict[str, list[Op]]:
        """An op uses what its bodies read or return."""
        found: dict[str, list[Op]] = {}
        for op in self.ops.values():
            for name in dict.fromkeys((*op.reads, *(name for body in op.bodies for name in refs(body.outputs)))):
                found.setdefault(name, []).append(op)
        return found

    @cached_property
    def returned(self) -> list[str]:
        return list(refs(self.body.outputs))

    def is_tensor(self, name: str) -> bool:
        return bool(name and self.types[name].dtype)

    def is_helper(self, op: Op) -> bool:
        """It computes a size or another number."""
        return any(op.results) and not any(map(self.is_tensor, op.results))

    def with_ops(self, change: Callable[[Op], Iterable[Op]]) -> "Program":
        """`change` gives what takes each op's place."""
        return replace(self, body=_with_ops(self.body, change))


def walk(ops: Iterable[Op]) -> Iterator[Op]:
    for op in ops:
        yield op
        yield from (inner for body in op.bodies for inner in walk(body.ops))


def refs(value: Any) -> Iterator[str]:
    if isinstance(value, Ref):
        yield value.name
    elif isinstance(value, tuple):
        yield from (name for each in value for name in refs(each))


def substituted(value: Any, new: Mapping[str, Any]) -> Any:
    """An argument or a body, with other arguments in place of some values."""
    if isinstance(value, Ref):
        return substituted(new[value.name], new) if value.name in new else value
    if isinstance(value, Body):
        ops = (
            op.with_args(lambda _, a: substituted(a, new)) if op.bodies or new.keys() & op.reads else op
            for op in value.ops
        )
        return replace(value, ops=tuple(ops), outputs=substituted(value.outputs, new))
    return tuple(substituted(each, new) for each in value) if isinstance(value, tuple) else value


def _with_ops(body: Body, change: Callable[[Op], Iterable[Op]]) -> Body:
    def inner(op: Op) -> Op:
        return op.with_args(lambda _, a: _with_ops(a, change) if isinstance(a, Body) else a) if op.bodies else op

    return replace(body, ops=tuple(new for op in body.ops for new in change(inner(op))))
