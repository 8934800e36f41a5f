"""The lowest level of optimisation that shows a runtime's bug, and the fewest optimisers whose loss ends it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from oracles.outcome import Verdict
from oracles.tools.base import Optimisers
from reducer import copies
from reducer.findings import Workaround
from reducer.locate import change, halving
from reducer.locate.budget import Budget, Fields, Repro, Unavailable

_MOST_TRIED_ALONE = 6
_MOST_LOGS = 8


def applies(budget: Budget) -> bool:
    return budget.oracle.runner.optimisers() is not None


def find(budget: Budget, work: Path) -> Iterator[Fields]:
    optimisers = budget.oracle.runner.optimisers()
    assert optimisers
    search, levels = _Search(optimisers, budget.repro, budget), optimisers.levels
    if not search.cures(levels[0]):
        how = "the bug shows too" if search.verdict(levels[0]) is Verdict.SAME_BUG else "it fails in another way"
        raise Unavailable(f"with optimisation off, {how}")
    _, first = halving.boundary(0, len(levels) - 1, lambda n: search.verdict(levels[n]) is Verdict.SAME_BUG)
    clean = next(n for n in reversed(range(first)) if search.cures(levels[n]))
    yield {"optimization_level": levels[first]}
    # Higher levels may hold the same fusion under another name, and the user runs at the highest.
    guilty = search.fewest(levels[-1])
    if guilty:
        yield {"guilty_optimizers": guilty}
    yield {"workarounds": [_workaround(optimisers, guilty, levels[clean], budget)]}
    if not guilty:
        raise Unavailable("no optimiser that can be turned off by name ends the bug")
    if before := search.saved(levels[first], guilty, work / "before.onnx"):
        yield {"change": change.keep(before, search.saved(levels[first], (), work / "after.onnx"), budget)}


def _workaround(optimisers: Optimisers, guilty: list[str], clean_level: str, budget: Budget) -> Workaround:
    """The mildest that is seen to work on the original, in which other optimisers may meet the same pattern."""
    levels, file = optimisers.levels, budget.file_as_named
    mildest = optimisers.line(file, None if guilty else clean_level, guilty)
    if not (budget.original and budget.has_time):
        return Workaround(mildest)
    search = _Search(optimisers, budget.original, budget)
    if guilty and search.cures(levels[-1], guilty):
        return Workaround(mildest, True)
    # Where the original has a second bug, no level helps, and nor would a search.
    level = next((each for each in dict.fromkeys([clean_level, levels[0]]) if search.cures(each)), None)
    if level and guilty and (more := search.fewest(levels[-1], guilty)):
        return Workaround(optimisers.line(file, None, [*guilty, *more]), True)
    if level:
        return Workaround(optimisers.line(file, level), True)
    return Workaround(mildest, None if search.verdict(clean_level) is Verdict.COULD_NOT_TEST else False)


class _Search:
    """On one file."""

    def __init__(self, optimisers: Optimisers, repro: Repro, budget: Budget) -> None:
        self._optimisers, self._repro, self._budget = optimisers, repro, budget
        self._verdicts: dict[tuple[str, frozenset[str]], Verdict] = {}

    def cures(self, level: str, off: Sequence[str] = ()) -> bool:
        return self.verdict(level, off) is Verdict.NO_BUG

    def verdict(self, level: str, off: Sequence[str] = ()) -> Verdict:
        if (key := (level, frozenset(off))) not in self._verdicts:
            oracle = replace(self._budget.oracle, runner=self._optimisers.runner(level, off))
            self._verdicts[key] = self._budget.check(oracle, self._repro).verdict
        return self._verdicts[key]

    def fewest(self, level: str, given: Sequence[str] = ()) -> list[str]:
        """What has to be off beside `given`. Nothing, if no names will do."""

        def suffice(names: list[str]) -> bool:
            return self.cures(level, [*given, *names])

        found = self._transformers(level, given)
        for name in list(found):
            others = [each for each in found if each != name]
            for parts in self._optimisers.within(name):
                if suffice([*others, *parts]):
                    found = others + halving.fewest(parts, lambda some: suffice([*others, *some]))  # noqa: B023
                    break
        return found if found and suffice(found) else []

    def saved(self, level: str, off: Sequence[str], file: Path) -> Path | None:
        budget = self._budget
        budget.require_time()
        with copies.private(self._repro.file) as copy, budget.oracle.job(copy, None, budget.limits()) as job:
            replace(budget.oracle, runner=self._optimisers.runner(level, off, file)).run(job)
        return file if file.exists() and file.stat().st_size else None

    def _transformers(self, level: str, given: Sequence[str]) -> list[str]:
        """Those that changed the model are tried first, and the last of them before those that prepare its way."""
        off, ran = list[str](), dict[str, bool]()
        for _ in range(_MOST_LOGS):
            ran = self._that_ran(level, [*given, *off])
            acted = [name for name, did in reversed(ran.items()) if did and name not in off]
            for name in () if off else acted[:_MOST_TRIED_ALONE]:
                if self.cures(level, [*given, name]):
                    return [name]
            # With these off, others may take their place.
            off += acted or [name for name in reversed(ran) if name not in off]
            if off and self.cures(level, [*given, *off]):
                return halving.fewest(off, lambda some: self.cures(level, [*given, *some]))
            if not acted:
                break
        return []

    def _that_ran(self, level: str, off: Sequence[str]) -> dict[str, bool]:
        budget = self._budget
        budget.require_time()
        budget.oracle.runs.add()
        with budget.oracle.job(self._repro.file, None, budget.limits_for(self._repro)) as job:
            return self._optimisers.that_ran(job, level, off, budget.start.source.empty())
