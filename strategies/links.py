"""What a program is made of, as a set. A cut of it gives a subset, and any other edit adds something."""

import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from strategies.view import K, View, Wire

_MOST_PAIRED = 6
_MOST_NEAR = 4096


class Links(NamedTuple):
    """Without types, attributes and names."""

    ops: frozenset[Hashable]  # each with its place
    values: frozenset[Hashable]

    def is_part_of(self, other: "Links") -> bool:
        return self.ops <= other.ops and self.values <= other.values


def of(view: View[K]) -> Links:
    return Links(frozenset(view.places()), frozenset(link for wire in view.wires() for link in _of_wire(wire)))


def nearest(view: View[K], start: Iterable[K]) -> list[K]:
    """Ops by their distance from these."""
    found = dict.fromkeys(filter(view.has, start))
    queue = list(found)
    for op in queue:
        if len(queue) > _MOST_NEAR:
            break
        for other in view.neighbours(op):
            if other not in found:
                found[other] = None
                queue.append(other)
    return queue


def _of_wire(wire: Wire) -> Iterator[Hashable]:
    """A cut makes inputs and results, so only their absence is a link."""
    producer, is_constant, uses, times_returned = wire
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
