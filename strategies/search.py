"""The list search: which sites to try next.

A plan never changes. It gives the plan that follows a miss and the one that follows a gain, so the engine can look
ahead along either: along misses to run tries side by side, and along gains to try many edits as one.

To take chunks, it halves its way to one site that must stay, at a run a halving. Such sites seldom lie far apart, so
it then keeps the 0, 2, 4, 8... nearest ones, until that is enough.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

from strategies.base import Search

S = TypeVar("S", bound=Hashable)
Nearest = Callable[[Sequence[S]], Sequence[S]]  # sites in the order of their distance from these
_WORTH_A_WINDOW = 16  # sites


@dataclass(frozen=True)
class Plan(Generic[S]):
    """The next chunk is the last `take` of the open sites. Users go before what they use."""

    search: Search
    sites: Sequence[S]  # all that the program has now
    open: Sequence[S]
    take: int
    needed: tuple[S, ...] = ()  # each failed alone
    taken: frozenset[S] = frozenset()  # each was in a gain, and is still there
    suspect: int = 0  # the last so many are thought to hold one that must stay
    gap: int = 0  # sites that went since the last needed one
    by_distance: bool = False  # the open sites are in the order of their distance, and ever more of them are kept
    # While the first needed site is looked for, what lies far before the suspects goes too, which keeps runs cheap.
    # A miss then leaves a doubt: this holds `suspect` as it was before each.
    doubts: tuple[int, ...] | None = None

    @staticmethod
    def of(search: Search, sites: Sequence[S]) -> "Plan[S]":
        if search is Search.EACH:
            return Plan(search, sites, sites[::-1], 1)
        if search is Search.GROWING:
            return Plan(search, sites, sites, 1)
        plan = Plan(search, sites, sites, len(sites), doubts=())
        return plan._halved(len(sites)) if search is Search.HALVES else plan

    @cached_property
    def chunk(self) -> list[S]:
        """Empty at the end."""
        tail = self.open[len(self.open) - self.take :] if self.open and not self._must_clear_doubts else ()
        return [*self.open[: self._far], *tail]

    def after_miss(self, nearest: Nearest[S] | None = None) -> "Plan[S]":
        if self.search is Search.WHOLE:
            return replace(self, open=())
        if self.search is Search.EACH:
            return replace(self, open=self.open[:-1], needed=(*self.needed, self.open[-1]))
        if self.doubts and self._must_clear_doubts:
            return replace(self, doubts=None)._halved(self.doubts[0])
        if self.doubts is not None and self._far:
            return replace(self, doubts=(*self.doubts, self.suspect))._halved(self.take)
        if self.take == 1:
            return self._with_needed(nearest)
        kept = max(2, 2 * (len(self.open) - self.take))
        if self.by_distance and 2 * kept <= len(self.open):
            return replace(self, suspect=self.take, take=len(self.open) - kept)
        return self._halved(self.take)

    def after_gain(self, sites: Sequence[S]) -> "Plan[S]":
        """`sites` are those of the new program."""
        if self.search is Search.WHOLE:
            return replace(self, open=())
        alive = set(sites)
        taken = frozenset(alive.intersection((*self.taken, *self.chunk)))
        known = taken.union(self.open, self.needed)
        new = [site for site in sites if site not in known]
        left = [site for site in self.open if site in alive and site not in taken]
        plan = replace(self, sites=sites, taken=taken, gap=self.gap + len(self.chunk), doubts=self.doubts and ())
        if self.search is Search.EACH:
            untried = {*left, *new}
            return replace(plan, open=[site for site in reversed(sites) if site in untried])
        plan = replace(plan, open=new + left)
        if suspect := len(set(left).intersection(self.open[len(self.open) - self.suspect :])):
            return plan._halved(suspect)
        take = min(plan.gap, len(plan.open)) if self.needed or self.search is Search.GROWING else len(plan.open)
        return replace(plan, suspect=0, take=take, by_distance=False)

    def misses(self) -> Iterator[list[S]]:
        """The chunks that are tried if none is a gain."""
        plan = self
        while plan.chunk:
            yield plan.chunk
            plan = plan.after_miss()

    @property
    def _far(self) -> int:
        before = len(self.open) - self.suspect
        if self.doubts is None or not self.suspect or len(self.open) <= _WORTH_A_WINDOW:
            return 0
        return max(0, before - max(self.suspect // 4, _WORTH_A_WINDOW // 2))

    @property
    def _must_clear_doubts(self) -> bool:
        return bool(self.doubts and (len(self.doubts) > 1 or self.suspect == 1))

    def _halved(self, suspect: int) -> "Plan[S]":
        return replace(self, suspect=suspect, take=max(1, suspect // 2), by_distance=False)

    def _with_needed(self, nearest: Nearest[S] | None) -> "Plan[S]":
        needed, left = (*self.needed, self.open[-1]), self.open[:-1]
        plan = Plan(self.search, self.sites, left, 1, needed, self.taken)
        lie_close = len(needed) > 1 and (not self.gap or len(left) < 3 * len(needed))
        if lie_close or self.search is Search.GROWING:
            return plan
        order = nearest(needed) if nearest else _by_position(self.sites, needed[-1])
        rank = {site: n for n, site in enumerate(order)}
        left = sorted(left, key=lambda site: -rank.get(site, len(rank)))[::-1]
        return replace(plan, open=left, take=len(left), by_distance=True)


def _by_position(sites: Sequence[S], centre: S) -> list[S]:
    at = sites.index(centre)
    return [sites[n] for n in sorted(range(len(sites)), key=lambda n: abs(n - at))]
