"""Relates the candidates of a search to the program that it started from. An id is an op of the user's file."""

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
    """For the cause check and `--all`. A format gives its view, and writes `blamed`, `cut` and `runs_on_our_data`."""

    view_of: Callable[[Any], View[Any]]

    def __init__(self, original: Any, prepared: Callable[[], Any]) -> None:
        """`prepared` gives the original with what a cut needs: its types, and the values of a run."""
        self._original, self._prepared = original, cache(prepared)

    @cached_property
    def _with_forms(self) -> View[Any]:
        return self.view_of(self._original)

    def essential(self, program: Any) -> Ids:
        """The ops that do a program's work: no constants, functions or terminators."""
        return origins.essential(self.view_of(program))

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids | None:
        """Where a failure points to. Empty if it names no op, and None if it names one of our making."""
        raise NotImplementedError

    def is_faithful(self, program: Any, ids: Ids | None = None) -> bool:
        """Whether these ops, or all, stand in `program` in the form that they have in the original."""
        return origins.is_faithful(self._with_forms, self.view_of(program), ids)

    def alike(self, ids: Ids) -> Ids:
        return origins.alike(self._with_forms, ids)

    def of_kind(self, ids: Ids) -> Ids:
        return origins.of_kind(self.view_of(self._original), ids)

    def users(self) -> Mapping[Any, Collection[Any]]:
        return origins.users(self.view_of(self._original))

    def cut(self, ids: Ids) -> Cut[Any]:
        """The original without these ops, whose results become inputs."""
        raise NotImplementedError

    def runs_on_our_data(self, rest: Any, failure: Failure, ops: Ids) -> bool:
        """Whether the failure of these ops may come at run time, from values that we made up for a cut."""
        raise NotImplementedError

    def places(self, ids: Ids) -> tuple[Ids, int]:
        """These ops and each joined group of ops that have their forms, and how often the group so occurs."""
        forms = Counter(self.alike(frozenset([id])) for id in ids)
        members = frozenset[Any]().union(*forms)
        near: defaultdict[Any, set[Any]] = defaultdict(set)
        for id, users in self.users().items():
            for user in members.intersection(users) if id in members else ():
                near[id].add(user)
                near[user].add(id)
        found, count, seen = set(ids), 0, set[Any]()
        for id in members:
            if id not in seen:
                seen |= (group := reachable([id], near))
                if times := min(len(form & group) // needed for form, needed in forms.items()):
                    found |= group
                    count += times
        return frozenset(found), max(count, 1)


def reachable(ids: Iterable[Any], edges: Mapping[Any, Collection[Any]]) -> set[Any]:
    stack = list(found := set(ids))
    while stack:
        stack += (new := set(edges.get(stack.pop(), ())) - found)
        found |= new
    return found
