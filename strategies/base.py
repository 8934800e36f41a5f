"""What a strategy is. It says what could go; the search says in which order, and the engine decides."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any, Generic, TypeVar

from strategies.links import Links

P = TypeVar("P")  # a program
C = TypeVar("C")  # what the format tells its strategies
_MOST_IN_TURN = 32


class ReadError(Exception):
    """The text is not a program that we can take apart."""


class TooLarge(ReadError):
    """The program is past one of our stated limits."""


class Search(Enum):
    """How many sites one try takes."""

    WHOLE = "all sites at once, and no more"
    CHUNKS = "all sites, then ever fewer"
    HALVES = "the same, but from half of them: without any, there is seldom a bug"
    GROWING = "one site, and more with each gain"
    EACH = "one site at a time"


@dataclass(frozen=True)
class Strategy(Generic[P, C]):
    """`sites` names what could go, by keys that outlast other edits. `apply` takes some of them away."""

    name: str
    summary: str
    sites: Callable[[P, C], Sequence[Any]]
    apply: Callable[[P, Sequence[Any], C], P | None]
    search: Search = Search.CHUNKS
    _: KW_ONLY
    polish: bool = False  # it waits until the others have no more to take
    # Set where it is part of the clean-up, whose edits are tried many at once: how often its first try is a gain.
    odds: float | None = None
    nearest: Callable[[P, Sequence[Any]], Sequence[Any]] | None = None  # sites by their distance from some of them
    # Set where it cuts and joins: what a program is made of. A part of one that passed is not run.
    links: Callable[[P], Links] | None = None
    kind: Callable[[P, Any], Hashable] | None = None  # of a site. Once the verifier refuses one, all of it are left
    only_renames: bool = False  # the program stays the same, so what changes in a message is only the bug's place
    opening: bool = False  # it runs before the failing phase is looked for, and makes that cheap
    fine_tuning: bool = False  # it costs many runs, so IR derived from a finished repro goes without it
    needs_types: bool = False  # inferred for the current program
    needs_flows: bool = False  # the values of a run, which feed its cuts
    follows_blame: bool = False  # it starts from the ops that the failure points to


def in_turn(
    sites: Callable[[P, C], Sequence[Any]], apply: Callable[[P, Sequence[Any], C], P | None]
) -> Callable[[P, Sequence[Any], C], P | None]:
    """Lets an edit that takes one site take many."""

    def apply_all(program: P, chosen: Sequence[Any], context: C) -> P | None:
        for site in reversed(chosen[-_MOST_IN_TURN:]):
            if site in sites(program, context):
                if (edited := apply(program, [site], context)) is None:
                    return None
                program = edited
        return program

    return apply_all
