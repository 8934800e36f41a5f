"""A read-only view of a program of any format, as a graph of ops.

Blame, origins, the guard, the cause check and the links are written once, over this. Editing stays with each format.
"""

from collections.abc import Hashable, Iterable, Sequence
from enum import Enum
from typing import Any, Generic, NamedTuple, TypeVar

from strategies.guard import Form

K = TypeVar("K", bound=Hashable)  # names an op within one program, as a site does
Use = tuple[Hashable, int]  # an op, and the position of an operand


class Role(Enum):
    """What an op is there for."""

    WORK = "it computes"
    HELPER = "it only holds a constant, names something or branches"
    FRAME = "it is a module, a function, or the end of a region"


class Wire(NamedTuple):
    """A value, between ops that go by names which outlast edits."""

    producer: Hashable  # None for an input
    is_constant: bool
    uses: Sequence[Use]
    times_returned: int


class View(Generic[K]):
    """Of one program. Making one costs nothing."""

    def ops(self) -> Iterable[K]:
        """All of them, those in bodies too."""
        raise NotImplementedError

    def has(self, op: K) -> bool:
        raise NotImplementedError

    def kind(self, op: K) -> str:
        raise NotImplementedError

    def role(self, op: K) -> Role:
        raise NotImplementedError

    def origin(self, op: K) -> Any:
        """Its id in the user's file. An op of our making has a false one, such as 0."""
        raise NotImplementedError

    def form(self, op: K) -> Form:
        raise NotImplementedError

    def looks(self, op: K) -> Hashable:
        """What else tells it from others of its form, such as what its body does."""
        raise NotImplementedError

    def is_plumbing(self, op: K) -> bool:
        """Whether repairs make and change ops like it, so that its form says nothing."""
        return self.role(op) is not Role.WORK

    def users(self, op: K) -> Iterable[K]:
        """The ops that use its results, or stand in its body."""
        raise NotImplementedError

    def neighbours(self, op: K) -> Iterable[K]:
        """The ops one step away along values and calls, its producers first."""
        raise NotImplementedError

    def beside(self, op: K) -> Iterable[K]:
        """Of an outermost op: the outermost ones that compute its operands, or use its results."""
        raise NotImplementedError

    def places(self) -> Iterable[Hashable]:
        """Each op with where it stands, by names that outlast edits."""
        raise NotImplementedError

    def wires(self) -> Iterable[Wire]:
        raise NotImplementedError
