"""What a strategy is. It says what could go; the search says in which order, and the engine decides."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any, Generic, TypeVar

P = TypeVar("P")  # a program
C = TypeVar("C")  # what the format tells its strategies


class ReadError(Exception):
    """The text is not a program that we can take apart."""


class TooLarge(ReadError):
    """The program is past one of our stated limits."""


class Search(Enum):
    """How many sites one try takes."""

    WHOLE = "all sites at once, and no more"
    CHUNKS = "all sites, then halves, quarters and so on"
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
    opening: bool = False  # it runs before the failing phase is looked for, and makes that cheap
    fine_tuning: bool = False  # it costs many runs, so IR derived from a finished repro goes without it
    needs_types: bool = False  # inferred for the current program
    needs_flows: bool = False  # the values of a run, which feed its cuts
    follows_blame: bool = False  # it starts from the ops that the failure points to
