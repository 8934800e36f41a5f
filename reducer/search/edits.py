"""Turns a strategy's sites into candidates, and leaves out those whose run would tell nothing new."""

from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.search.faults import StrategyFaults
from strategies.base import Strategy
from strategies.links import Links
from strategies.search import Plan

_FEW_OPS = 12
_MOST_COMPARED = 400  # ops; links pay at the end, and would cost memory before
_MOST_REMEMBERED = 200


@dataclass(frozen=True, eq=False)
class Place:
    """Where a strategy's search stands."""

    strategy: Strategy[Any, Any]
    base: Candidate
    context: Any
    plan: Plan[Any]
    faults: StrategyFaults

    @staticmethod
    def first(strategy: Strategy[Any, Any], base: Candidate, context: Any, faults: StrategyFaults) -> "Place":
        sites = _sites(strategy, base, context, faults)
        return Place(strategy, base, context, Plan.of(strategy.search, sites), faults)

    def after_miss(self) -> "Place":
        if self.strategy.nearest:
            with self.faults.contained(self.strategy):
                nearest = partial(self.strategy.nearest, self.base.program)
                return replace(self, plan=self.plan.after_miss(nearest))
        return replace(self, plan=self.plan.after_miss())

    def after_gain(self, base: Candidate, context: Any) -> "Place":
        sites = _sites(self.strategy, base, context, self.faults)
        return replace(self, base=base, context=context, plan=self.plan.after_gain(sites))


def _sites(strategy: Strategy[Any, Any], base: Candidate, context: Any, faults: StrategyFaults) -> Sequence[Any]:
    with faults.contained(strategy):
        return strategy.sites(base.program, context)
    return ()


@dataclass(frozen=True, eq=False)
class Edit:
    """The candidate for a place's next chunk."""

    place: Place
    candidate: Candidate
    links: Links | None
    is_joined: bool = False  # it is run together with untried edits before it, so a miss may be theirs

    def is_answered_by(self, other: "Edit") -> bool:
        """Whether its run is needless once the other has passed."""
        is_part = self.links and other.links and self.links != other.links and self.links.is_part_of(other.links)
        return bool(is_part) or self.candidate.key == other.candidate.key


class Edits:
    """Remembers what has failed."""

    def __init__(self, format: Format, missed: set[str]) -> None:
        self._format, self._missed = format, missed  # candidates, by key
        self._spent: set[Hashable] = set()  # edits, each with its surroundings at the time
        self._refused: set[Hashable] = set()  # kinds of site
        self._healthy: deque[Links] = deque(maxlen=_MOST_REMEMBERED)  # the links of those that passed
        self._tried, self._settled = set[Hashable](), set[Hashable]()  # by strategy, the ops that each edit left
        self._base_links: tuple[str, Links | None] = "", None

    def next(self, place: Place) -> Edit | None:
        """The first edit from here on that is worth a run."""
        while place.plan.chunk:
            with place.faults.contained(place.strategy):
                if not self._is_spent(place):
                    edit = self._build(place)
                    if edit and not self._is_healthy(edit):
                        return edit
                    self._spend(place, was_run=False)
            place = place.after_miss()
        return None

    def failed(self, edit: Edit, *, was_run: bool = True, passed: bool = False) -> None:
        self._missed.add(edit.candidate.key)
        if not edit.is_joined:
            self._spend(edit.place, was_run)
        if not was_run and not edit.is_joined and (kind := self._kind(edit.place)):
            self._refused.add(kind)
        if edit.links and was_run:
            self._tried.add((edit.place.strategy.name, edit.links.ops))
        if edit.links and passed:
            self._healthy.append(edit.links)

    def settle(self) -> None:
        """The clean-up changes names, sizes and values. It opens new cuts, but seldom saves one that has failed."""
        self._settled |= self._tried

    def _build(self, place: Place) -> Edit | None:
        program = place.strategy.apply(place.base.program, place.plan.chunk, place.context)
        candidate = None if program is None else self._format.candidate(program)
        if candidate and candidate.size < place.base.size and candidate.key not in self._missed:
            return Edit(place, candidate, _links(place.strategy, candidate)) if self._format.admits(candidate) else None
        return None

    def _is_healthy(self, edit: Edit) -> bool:
        """A part of a program that passed would pass too. Not so if the best, which fails, is such a part."""
        if not edit.links or (edit.place.strategy.name, edit.links.ops) in self._settled:
            return bool(edit.links)
        wholes = [whole for whole in self._healthy if edit.links.is_part_of(whole)]
        if wholes and self._base_links[0] != edit.place.base.key:
            self._base_links = edit.place.base.key, _links(edit.place.strategy, edit.place.base)
        base = self._base_links[1]
        return any(base is None or not base.is_part_of(whole) for whole in wholes)

    def _spend(self, place: Place, was_run: bool) -> None:
        """An edit is worth another try once something near it has changed. At the end, one that costs no run is
        worth it after any change."""
        exact, near = self._names(place)
        self._spent.add((near, was_run) if near and (was_run or place.base.ops > _FEW_OPS) else exact)

    def _is_spent(self, place: Place) -> bool:
        exact, near = self._names(place)
        if exact in self._spent or (near, True) in self._spent or self._kind(place) in self._refused:
            return True
        return place.base.ops > _FEW_OPS and (near, False) in self._spent

    def _names(self, place: Place) -> tuple[Hashable, Hashable]:
        name, chunk = place.strategy.name, place.plan.chunk
        near = self._format.surroundings(place.base, chunk[0]) if len(chunk) == 1 else None
        exact = name, len(chunk), hash(tuple(chunk)), place.base.skeleton
        return exact, None if near is None else (name, chunk[0], near)

    def _kind(self, place: Place) -> Hashable:
        kind = place.strategy.kind
        return kind and (place.strategy.name, kind(place.base.program, place.plan.chunk[0]))


def _links(strategy: Strategy[Any, Any], candidate: Candidate) -> Links | None:
    return strategy.links(candidate.program) if strategy.links and candidate.ops <= _MOST_COMPARED else None
