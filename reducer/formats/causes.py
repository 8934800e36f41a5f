"""Relates the candidates of a search to the program that it started from.

This serves the cause check, which cuts the blamed ops out of the original to see whether the failure goes away, and
`--all`, which cuts out one bug to find the next. An *id* names an op of the user's file. An op's *form* is its kind,
attributes and types, without its names and sizes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property
from typing import Any

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from strategies import origins
from strategies.cause import Cut
from strategies.origins import Ids
from strategies.view import View

__all__ = ["Causes", "Ids", "reachable"]


class Causes:
    """The ops of one original program. A format sets `view_of`, and writes `blamed`, `cut` and `runs_on_our_data`."""

    view_of: Callable[[Any], View[Any]]

    def __init__(self, original: Any, prepared: Callable[[], Any]) -> None:
        """`prepared` gives the original with what a cut needs: its types, and the values of a run."""
        self._original = original
        self._prepared = cache(prepared)

    @cached_property
    def _with_forms(self) -> View[Any]:
        return self.view_of(self._original)

    def essential(self, program: Any) -> Ids:
        """The ops that do a program's work: no constants, functions or terminators."""
        return origins.essential(self.view_of(program))

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids | None:
        """The ops that a failure points to. Empty if it names no op, and None if it names one that we added."""
        raise NotImplementedError

    def is_faithful(self, program: Any, ids: Ids | None = None) -> bool:
        """Whether these ops, or all, stand in `program` in the form that they have in the original."""
        return origins.is_faithful(self._with_forms, self.view_of(program), ids)

    def alike(self, ids: Ids) -> Ids:
        """The ops of the original that have the same form as one of these."""
        return origins.alike(self._with_forms, ids)

    def of_kind(self, ids: Ids) -> Ids:
        """The ops of the original that are of the same kind as one of these, whatever their form."""
        return origins.of_kind(self.view_of(self._original), ids)

    def users(self) -> Mapping[Any, Collection[Any]]:
        """For each op of the original, the ops that use its results."""
        return origins.users(self.view_of(self._original))

    def cut(self, ids: Ids) -> Cut[Any]:
        """The original without these ops, whose results become inputs."""
        raise NotImplementedError

    def runs_on_our_data(self, rest: Any, failure: Failure, ops: Ids) -> bool:
        """Whether the failure of these ops may come at run time, from values that we made up for a cut."""
        raise NotImplementedError

    def places(self, ids: Ids) -> tuple[Ids, int]:
        """Finds the other places in the original where this group of ops occurs.

        A place is a connected group that has an op of the same form for each of `ids`. Returns the ops of all places,
        with `ids` among them, and the number of places.
        """
        # Each key holds all the ops of one form, and its count says how many of them a place needs.
        needed = Counter(self.alike(frozenset([id])) for id in ids)
        members = frozenset[Any]().union(*needed)
        neighbours = self._neighbours_among(members)
        found = set(ids)
        count = 0
        seen: set[Any] = set()
        for id in members:
            if id in seen:
                continue
            group = reachable([id], neighbours)
            seen |= group
            occurrences = min(len(of_form & group) // times for of_form, times in needed.items())
            if occurrences:
                found |= group
                count += occurrences
        return frozenset(found), max(count, 1)

    def _neighbours_among(self, members: Ids) -> Mapping[Any, set[Any]]:
        """For each of these ops, the others among them that it uses or is used by."""
        neighbours: defaultdict[Any, set[Any]] = defaultdict(set)
        for id, users in self.users().items():
            if id not in members:
                continue
            for user in members.intersection(users):
                neighbours[id].add(user)
                neighbours[user].add(id)
        return neighbours


def reachable(ids: Iterable[Any], edges: Mapping[Any, Collection[Any]]) -> set[Any]:
    """These ids, and all that can be reached from them along the edges."""
    found = set(ids)
    stack = list(found)
    while stack:
        new = set(edges.get(stack.pop(), ())) - found
        stack += new
        found |= new
    return found
