"""What the cause check gets from each format."""

from typing import Generic, NamedTuple, TypeVar

P = TypeVar("P")
MOST_FOLDED_FROM = 64  # ops that a folded constant remembers. With no limit, shared subgraphs would cost n squared


class Cut(NamedTuple, Generic[P]):
    """A program without some of its ops, or the reason why there is none."""

    program: P | None
    reason: str = ""
