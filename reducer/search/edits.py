"""Turns a strategy's sites into candidates, and skips the candidates whose run would tell us nothing new.

A *site* is something that a strategy could remove, such as an op. A *chunk* is the sites that one edit removes.
A *miss* is a candidate that lost the bug, and a *gain* is one that kept it.
"""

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

# In a program with at most this many ops, an edit that costs no run is tried again after any change.
_FEW_OPS = 12
# Comparing graphs saves runs near the end of a search. On larger programs it would only cost memory.
_MOST_OPS_COMPARED = 400
_MOST_PASSING_REMEMBERED = 200


@dataclass(frozen=True, eq=False)
class Cursor:
    """How far one strategy has got through its sites. `plan.chunk` is what its next edit removes from `base`."""

    strategy: Strategy[Any, Any]
    base: Candidate
    context: Any
    plan: Plan[Any]
    faults: StrategyFaults

    @staticmethod
    def first(strategy: Strategy[Any, Any], base: Candidate, context: Any, faults: StrategyFaults) -> "Cursor":
        sites = _sites(strategy, base, context, faults)
        return Cursor(strategy, base, context, Plan.of(strategy.search, sites), faults)

    def after_miss(self) -> "Cursor":
        if self.strategy.nearest:
            with self.faults.contained(self.strategy):
                nearest = partial(self.strategy.nearest, self.base.program)
                return replace(self, plan=self.plan.after_miss(nearest))
        return replace(self, plan=self.plan.after_miss())

    def after_gain(self, base: Candidate, context: Any) -> "Cursor":
        sites = _sites(self.strategy, base, context, self.faults)
        return replace(self, base=base, context=context, plan=self.plan.after_gain(sites))


def _sites(strategy: Strategy[Any, Any], base: Candidate, context: Any, faults: StrategyFaults) -> Sequence[Any]:
    with faults.contained(strategy):
        return strategy.sites(base.program, context)
    return ()


@dataclass(frozen=True, eq=False)
class Edit:
    """The candidate that a cursor's next chunk gives."""

    cursor: Cursor
    candidate: Candidate
    # The candidate's ops and edges, where its strategy lets us compare those.
    links: Links | None
    # The candidate also holds earlier edits that have had no run, so a miss may be their fault.
    is_stacked: bool = False

    @property
    def strategy(self) -> Strategy[Any, Any]:
        return self.cursor.strategy

    def is_answered_by(self, other: "Edit") -> bool:
        """Whether this edit needs no run if `other` passes: it is the same program, or a part of that one."""
        if self.candidate.key == other.candidate.key:
            return True
        if not self.links or not other.links:
            return False
        return self.links != other.links and self.links.is_part_of(other.links)


@dataclass(frozen=True)
class _EditKeys:
    """Two ways to recognise an edit that was tried before."""

    # This key changes when the structure of the program does.
    in_program: Hashable
    # This key changes only when the edited op or its neighbours do. It is None unless the edit removes one op.
    in_neighbourhood: Hashable | None


class Edits:
    """Builds edits, and remembers the ones that missed so that they are not tried again without reason."""

    def __init__(self, format: Format, missed_keys: set[str]) -> None:
        self._format = format
        self._missed_keys = missed_keys
        self._tried_edits: set[Hashable] = set()
        self._invalid_site_kinds: set[Hashable] = set()
        self._passing_graphs: deque[Links] = deque(maxlen=_MOST_PASSING_REMEMBERED)
        # Each entry of these two sets is a strategy's name with the ops that one of its misses kept.
        self._missed_op_sets: set[Hashable] = set()
        self._abandoned_op_sets: set[Hashable] = set()
        self._base_key = ""
        self._base_links: Links | None = None

    def next(self, cursor: Cursor) -> Edit | None:
        """The first edit from `cursor` on that is worth a run."""
        while cursor.plan.chunk:
            with cursor.faults.contained(cursor.strategy):
                if not self._was_tried(cursor):
                    edit = self._build(cursor)
                    if edit and not self._is_known_to_miss(edit):
                        return edit
                    self._mark_tried(cursor, was_run=False)
            cursor = cursor.after_miss()
        return None

    def record_miss(self, edit: Edit, *, was_run: bool = True, passed: bool = False) -> None:
        """`was_run` is False where the verifier refused the candidate. `passed` means that the tool succeeded on it."""
        if not edit.is_stacked:
            self._missed_keys.add(edit.candidate.key)
            self._mark_tried(edit.cursor, was_run=was_run)
            site_kind = None if was_run else self._site_kind(edit.cursor)
            if site_kind:
                self._invalid_site_kinds.add(site_kind)
        if edit.links and was_run:
            self._missed_op_sets.add((edit.strategy.name, edit.links.ops))
        if edit.links and passed:
            self._passing_graphs.append(edit.links)

    def abandon_missed_cuts(self) -> None:
        """Called before the clean-up. New names, sizes and values seldom rescue a cut that has already missed."""
        self._abandoned_op_sets |= self._missed_op_sets

    def _build(self, cursor: Cursor) -> Edit | None:
        program = cursor.strategy.apply(cursor.base.program, cursor.plan.chunk, cursor.context)
        candidate = None if program is None else self._format.candidate(program)
        if candidate is None or candidate.size >= cursor.base.size or candidate.key in self._missed_keys:
            return None
        if not self._format.admits(candidate):
            return None
        return Edit(cursor, candidate, _links(cursor.strategy, candidate))

    def _is_known_to_miss(self, edit: Edit) -> bool:
        """A part of a program that passed is expected to pass too."""
        if not edit.links:
            return False
        if (edit.strategy.name, edit.links.ops) in self._abandoned_op_sets:
            return True
        containing = [graph for graph in self._passing_graphs if edit.links.is_part_of(graph)]
        if not containing:
            return False
        # The base has the bug. If it is itself a part of a program that passed, that program proves nothing.
        base = self._links_of_base(edit.cursor)
        return any(base is None or not base.is_part_of(graph) for graph in containing)

    def _links_of_base(self, cursor: Cursor) -> Links | None:
        if self._base_key != cursor.base.key:
            self._base_key = cursor.base.key
            self._base_links = _links(cursor.strategy, cursor.base)
        return self._base_links

    def _mark_tried(self, cursor: Cursor, *, was_run: bool) -> None:
        keys = self._keys(cursor)
        is_free_to_retry = not was_run and cursor.base.ops <= _FEW_OPS
        if keys.in_neighbourhood and not is_free_to_retry:
            self._tried_edits.add((keys.in_neighbourhood, was_run))
        else:
            self._tried_edits.add(keys.in_program)

    def _was_tried(self, cursor: Cursor) -> bool:
        keys = self._keys(cursor)
        if keys.in_program in self._tried_edits or (keys.in_neighbourhood, True) in self._tried_edits:
            return True
        if self._site_kind(cursor) in self._invalid_site_kinds:
            return True
        return cursor.base.ops > _FEW_OPS and (keys.in_neighbourhood, False) in self._tried_edits

    def _keys(self, cursor: Cursor) -> _EditKeys:
        name = cursor.strategy.name
        chunk = cursor.plan.chunk
        neighbourhood = self._format.surroundings(cursor.base, chunk[0]) if len(chunk) == 1 else None
        return _EditKeys(
            in_program=(name, len(chunk), hash(tuple(chunk)), cursor.base.skeleton),
            in_neighbourhood=None if neighbourhood is None else (name, chunk[0], neighbourhood),
        )

    def _site_kind(self, cursor: Cursor) -> Hashable:
        kind_of = cursor.strategy.kind
        if kind_of is None:
            return None
        return cursor.strategy.name, kind_of(cursor.base.program, cursor.plan.chunk[0])


def _links(strategy: Strategy[Any, Any], candidate: Candidate) -> Links | None:
    if strategy.links is None or candidate.ops > _MOST_OPS_COMPARED:
        return None
    return strategy.links(candidate.program)
