"""Relates the candidates of a search to the program that it started from. An id is an op of the user's file."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from strategies.cause import Cut

Ids = frozenset[Any]


class Causes:
    """What a format has to offer for the cause check and for `--all`."""

    def essential(self, program: Any) -> Ids:
        """The ops that do a program's work: no constants, functions or terminators."""
        raise NotImplementedError

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids | None:
        """Where a failure points to. Empty if it names no op, and None if it names one of our making."""
        raise NotImplementedError

    def is_faithful(self, program: Any, ids: Ids | None = None) -> bool:
        """Whether these ops, or all, stand in `program` in the form that they have in the original."""
        raise NotImplementedError

    def alike(self, ids: Ids) -> Ids:
        """These, and all ops of the same form."""
        raise NotImplementedError

    def of_kind(self, ids: Ids) -> Ids:
        """All ops that have the name of one of these."""
        raise NotImplementedError

    def users(self) -> Mapping[Any, Collection[Any]]:
        """For each op, those that use its results or stand in its body."""
        raise NotImplementedError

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
