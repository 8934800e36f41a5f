"""What a program is made of, as a set. A cut of it gives a subset, and any other edit adds something."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T", bound=Hashable)
Use = tuple[Hashable, int]  # an op, and the position of an operand
_MOST_PAIRED = 6


class Links(NamedTuple):
    """Without types, attributes and names."""

    ops: frozenset[Hashable]  # each with its place
    values: frozenset[Hashable]

    def is_part_of(self, other: "Links") -> bool:
        return self.ops <= other.ops and self.values <= other.values


def of_value(producer: Hashable, is_constant: bool, uses: Sequence[Use], times_returned: int) -> Iterator[Hashable]:
    """`producer` is None for an input. A cut makes inputs and results, so only their absence is a link."""
    for use in uses:
        yield "constant" if is_constant else "variable", use
        if producer is not None:
            yield "from", producer, use
    if len(uses) <= _MOST_PAIRED:
        yield from (("shared", frozenset(pair)) for pair in itertools.combinations(uses, 2))
    if producer is not None:
        if uses or times_returned:
            yield "alive", producer
        if not times_returned:
            yield "inner", producer  # a result can block a fusion
        if times_returned > 1:
            yield "returned twice", producer


def by_distance(start: Iterable[T], neighbours: Callable[[T], Iterable[T]], most: int = 4096) -> list[T]:
    found = dict.fromkeys(start)
    queue = list(found)
    for item in queue:
        if len(queue) > most:
            break
        for other in neighbours(item):
            if other not in found:
                found[other] = None
                queue.append(other)
    return queue
