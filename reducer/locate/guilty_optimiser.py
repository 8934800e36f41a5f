"""The lowest level of optimisation that shows a runtime's bug, and the fewest optimisers whose loss ends it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles.outcome import Answer
from oracles.tools.base import Optimisers
from reducer.locate import change
from reducer.locate.finished import Fields, FinishedReduction, Repro, Unavailable
from reducer.reports.findings import Workaround
from strategies import halving

_MOST_TRIED_ALONE = 6
_MOST_LOGS = 8


def find(reduction: FinishedReduction, work: Path) -> Iterator[Fields]:
    optimisers = reduction.oracle.runner.optimisers()
    assert optimisers
    search, levels = _OptimiserSearch(optimisers, reduction.repro, reduction), optimisers.levels
    # Higher levels may hold the same fusion under another name, and the user runs at the highest.
    fewest = reduction.runs.start(partial(search.fewest, levels[-1]))
    if not search.cures(levels[0]):
        how = "the bug shows too" if search.answer(levels[0]) is Answer.SHOWS else "it fails in another way"
        raise Unavailable(f"with optimisation off, {how}")
    # A level that fails in other words is not free of the bug, so only one that passes is a lower bound.
    clean, first = halving.boundary(0, len(levels) - 1, lambda n: not search.cures(levels[n]))
    yield {"optimization_level": levels[first]}
    guilty = fewest.result()
    if guilty:
        yield {"guilty_optimizers": guilty}
    yield {"workarounds": [_workaround(optimisers, guilty, levels[clean], reduction)]}
    if not guilty:
        raise Unavailable("no optimiser that can be turned off by name ends the bug")
    if before := search.saved(levels[first], guilty, work / "before.onnx"):
        yield {"change": change.keep(before, search.saved(levels[first], (), work / "after.onnx"), reduction)}


def _workaround(
    optimisers: Optimisers, guilty: list[str], clean_level: str, reduction: FinishedReduction
) -> Workaround:
    """The mildest that is seen to work on the original, in which other optimisers may meet the same pattern."""
    levels, file = optimisers.levels, reduction.file_as_named
    mildest = optimisers.line(file, None if guilty else clean_level, guilty)
    if not (original := reduction.original.result()) or reduction.runs.seconds_left <= 0:
        return Workaround(mildest)
    search = _OptimiserSearch(optimisers, original, reduction)
    if guilty and search.cures(levels[-1], guilty):
        return Workaround(mildest, True)
    # Where the original has a second bug, no level helps, and nor would a search.
    level = next((each for each in dict.fromkeys([clean_level, levels[0]]) if search.cures(each)), None)
    if level and guilty and (more := search.fewest(levels[-1], guilty)):
        return Workaround(optimisers.line(file, None, [*guilty, *more]), True)
    if level:
        return Workaround(optimisers.line(file, level), True)
    return Workaround(mildest, None if search.answer(clean_level) is Answer.CANT_TELL else False)


class _OptimiserSearch:
    """On one file."""

    def __init__(self, optimisers: Optimisers, repro: Repro, reduction: FinishedReduction) -> None:
        self._optimisers, self._repro, self._reduction = optimisers, repro, reduction

    def cures(self, level: str, off: Sequence[str] = ()) -> bool:
        return self.answer(level, off) is Answer.PASSES

    def answer(self, level: str, off: Sequence[str] = ()) -> Answer:
        reduction = self._reduction
        oracle = replace(reduction.oracle, runner=self._optimisers.runner(level, off))
        return reduction.runs.once(
            (self, level, frozenset(off)), lambda: reduction.ask("optimisers", oracle, self._repro)
        ).answer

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
        saving = replace(self._reduction.oracle, runner=self._optimisers.runner(level, off, file))
        self._reduction.probe("optimisers", replace(self._repro, inputs=None), saving.run)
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
        reduction, blank = self._reduction, self._reduction.start.source.empty_program
        reduction.oracle.runs.add()
        return reduction.probe("optimisers", self._repro, lambda job: self._optimisers.that_ran(job, level, off, blank))
