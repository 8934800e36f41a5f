"""The lowest level of optimisation that shows a runtime's bug, and the fewest optimisers whose loss ends it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles.outcome import Answer
from oracles.tools.base import Optimisers, Runner
from reducer.diagnose.locate import change
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, Fields, FinishedReduction
from reducer.diagnose.locate.optimiser_search import OptimiserSearch
from reducer.stored.findings import Workaround
from strategies import halving


def find(reduction: FinishedReduction, work: Path) -> Iterator[Fields]:
    optimisers = reduction.oracle.runner.optimisers()
    assert optimisers
    search, levels = _search_on(optimisers, reduction.repro, reduction), optimisers.levels
    # Higher levels may hold the same fusion under another name, and the user runs at the highest.
    fewest = reduction.runs.start(partial(search.fewest, levels[-1]))
    if not search.cures(levels[0]):
        how = "the bug shows too" if search.answer(levels[0]) is Answer.SHOWS else "it fails in another way"
        raise CannotLocate(f"with optimisation off, {how}")
    # A level that fails in other words is not free of the bug, so only one that passes is a lower bound.
    clean, first = halving.boundary(0, len(levels) - 1, lambda n: not search.cures(levels[n]))
    yield {"optimization_level": levels[first]}
    guilty = fewest.result()
    if guilty:
        yield {"guilty_optimizers": guilty}
    yield {"workarounds": [_workaround(optimisers, guilty, levels[clean], reduction)]}
    if not guilty:
        raise CannotLocate("no optimiser that can be turned off by name ends the bug")
    if before := _saved(optimisers, levels[first], guilty, work / "before.onnx", reduction):
        after = _saved(optimisers, levels[first], (), work / "after.onnx", reduction)
        yield {"change": change.keep(before, after, reduction)}


def _workaround(
    optimisers: Optimisers, guilty: list[str], clean_level: str, reduction: FinishedReduction
) -> Workaround:
    """The mildest that is seen to work on the original, in which other optimisers may meet the same pattern."""
    levels, file = optimisers.levels, str(reduction.file)
    mildest = optimisers.line(file, None if guilty else clean_level, guilty)
    if not (original := reduction.original.result()) or reduction.runs.seconds_left <= 0:
        return Workaround(mildest)
    search = _search_on(optimisers, original, reduction)
    if guilty and search.cures(levels[-1], guilty):
        return Workaround(mildest, True)
    # Where the original has a second bug, no level helps, and nor would a search.
    level = next((each for each in dict.fromkeys([clean_level, levels[0]]) if search.cures(each)), None)
    if level and guilty and (more := search.fewest(levels[-1], guilty)):
        return Workaround(optimisers.line(file, None, [*guilty, *more]), True)
    if level:
        return Workaround(optimisers.line(file, level), True)
    return Workaround(mildest, None if search.answer(clean_level) is Answer.CANT_TELL else False)


def _search_on(optimisers: Optimisers, repro: FailingFile, reduction: FinishedReduction) -> OptimiserSearch:
    def ask(runner: Runner) -> Answer:
        return reduction.ask("optimisers", replace(reduction.oracle, runner=runner), repro).answer

    def that_ran(level: str, off: Sequence[str]) -> dict[str, bool]:
        reduction.oracle.runs.add()
        blank = reduction.start.source.empty_program
        return reduction.probe("optimisers", repro, lambda job: optimisers.that_ran(job, level, off, blank))

    return OptimiserSearch(optimisers, reduction.runs, ask, that_ran)


def _saved(
    optimisers: Optimisers, level: str, off: Sequence[str], to: Path, reduction: FinishedReduction
) -> Path | None:
    saving = replace(reduction.oracle, runner=optimisers.runner(level, off, to))
    reduction.probe("optimisers", replace(reduction.repro, inputs=None), saving.run)
    return to if to.exists() and to.stat().st_size else None
