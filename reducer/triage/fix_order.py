"""The order of fixes that frees the most models soonest. A model is free once all of its bugs are fixed.

The best order has the least sum, over models, of the fixes that each waits for. That is NP-hard, so it is exact
for the last few bugs, and before that takes the set of bugs that frees the most models for each fix.
"""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import cache, lru_cache

EXACT_BUGS = 12
Bugs = frozenset[int]


def best(models: Iterable[Bugs]) -> list[int]:
    """Of bugs that are as good, the lower number goes first."""
    return list(_best(frozenset(Counter(filter(None, models)).items())))


@lru_cache(maxsize=1)  # a triage's page is written again and again
def _best(models: frozenset[tuple[Bugs, int]]) -> tuple[int, ...]:
    waiting, order = Counter(dict(models)), list[int]()
    while len(bugs := sorted(frozenset[int]().union(*waiting))) > EXACT_BUGS:
        order += sorted(fixed := _densest(waiting))
        left: Counter[Bugs] = Counter()
        for needs, count in waiting.items():
            if needs - fixed:
                left[needs - fixed] += count
        waiting = left
    return (*order, *_exact(bugs, waiting))


def _densest(waiting: Counter[Bugs]) -> Bugs:
    by_lowest: dict[int, list[Bugs]] = {}
    for needs in waiting:
        by_lowest.setdefault(min(needs), []).append(needs)

    def rank(fixed: Bugs) -> tuple[Fraction, int, list[int]]:
        freed = sum(waiting[needs] for bug in fixed for needs in by_lowest.get(bug, ()) if needs <= fixed)
        return -Fraction(freed, len(fixed)), len(fixed), sorted(fixed)

    return min(waiting, key=rank)


def _exact(bugs: list[int], waiting: Counter[Bugs]) -> tuple[int, ...]:
    bits = {bug: 1 << n for n, bug in enumerate(bugs)}
    freed = [0] * (1 << len(bugs))  # by the set of bugs that are fixed
    for needs, count in waiting.items():
        freed[sum(bits[bug] for bug in needs)] += count
    for bit in bits.values():
        for fixed in range(len(freed)):
            freed[fixed] += freed[fixed ^ bit] if fixed & bit else 0

    @cache
    def after(fixed: int) -> tuple[int, tuple[int, ...]]:
        """Minus the sum of the models that are free after each further fix, and those fixes."""
        choices = ((bug, fixed | bit, *after(fixed | bit)) for bug, bit in bits.items() if not fixed & bit)
        return min(((cost - freed[then], (bug, *rest)) for bug, then, cost, rest in choices), default=(0, ()))

    return after(0)[1]
