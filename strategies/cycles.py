"""Finds cycles, and sums up loops, in both formats."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

N = TypeVar("N", bound=Hashable)


class LoopControls(NamedTuple):
    """A program's loops, and all that decides how often they run. Names have no part in it."""

    loops: frozenset[Hashable]
    deciders: frozenset[Hashable]


def cycles(successors: Mapping[N, Sequence[N]]) -> list[set[N]]:
    """The strongly connected components that hold a cycle, by Kosaraju's method."""
    predecessors: dict[N, list[N]] = {node: [] for node in successors}
    finished, seen = [], set[N]()
    stack = [(node, False) for node in successors]
    while stack:
        node, is_done = stack.pop()
        if is_done:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((target, False) for target in successors[node])]
            for target in successors[node]:
                predecessors[target].append(node)
    found = []
    for root in reversed(finished):
        component, open = set(), [root]
        while open:
            if (node := open.pop()) in seen:
                seen.remove(node)
                component.add(node)
                open += predecessors[node]
        if len(component) > 1 or (component and root in successors[root]):
            found.append(component)
    return found
