"""Finds which graph optimisers of an ONNX runtime cause a bug.

It reports the lowest optimisation level that fails, the *guilty* optimisers (the fewest that have to be off for the
bug to go), a workaround, and the model before and after those optimisers.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles.job import Job
from oracles.outcome import Answer
from oracles.tools.base import Optimisers
from reducer.diagnose.locate import change
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction, as_stored
from reducer.diagnose.workarounds.optimisers import OptimiserLog, OptimiserSearch
from reducer.stored.findings import Workaround
from strategies import halving


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    search = _search_on(reduction.repro, reduction)
    levels = search.levels
    # The user runs at the highest level, which may hold the same fusion as a lower one under another name.
    guilty_search = reduction.runs.start(partial(search.fewest, levels[-1]))
    all_off = search.attempt(levels[0])
    if all_off.answer is Answer.SHOWS:
        raise CannotLocate("with optimisation off, the bug shows too")
    if all_off.answer is Answer.CANT_TELL:
        raise CannotLocate(f"the run with optimisation off tells nothing, since {all_off.reason}")

    # A level that fails with another message may still have the bug, so only a level that passes is a lower bound.
    last_passing, first_failing = halving.boundary(0, len(levels) - 1, lambda n: not search.works(levels[n]))
    yield {"optimization_level": levels[first_failing]}
    guilty = guilty_search.result()
    if guilty:
        yield {"guilty_optimizers": guilty}
    yield {"workarounds": [_workaround(search, guilty, levels[last_passing], reduction)]}
    if not guilty:
        raise CannotLocate("we found no optimisers that end the bug when they are turned off by name")

    before = _optimised_model(search.optimisers, levels[first_failing], guilty, work / "before.onnx", reduction)
    if before:
        after = _optimised_model(search.optimisers, levels[first_failing], (), work / "after.onnx", reduction)
        yield {"change": change.save(before, after, reduction)}


def _workaround(
    on_repro: OptimiserSearch, guilty: list[str], passing_level: str, reduction: FinishedReduction
) -> Workaround:
    """The mildest setting that is seen to work on the original, or else the mildest for the repro.

    The original may need more than the repro, since other optimisers may meet the same pattern in it.
    """
    lowest = on_repro.levels[0]
    highest = on_repro.levels[-1]
    mildest_level = highest if guilty else passing_level
    mildest_line = on_repro.line(mildest_level, guilty)
    original = reduction.original.result()
    if original is None or reduction.runs.seconds_left <= 0:
        return Workaround(mildest_line)

    search = _search_on(original, reduction)
    if search.works(mildest_level, guilty):
        return Workaround(mildest_line, works_on_original=True)
    level = next((each for each in (passing_level, lowest) if search.works(each)), None)
    if level is None:
        # The original may have a second bug. No level helps then, and a search for more names would not either.
        return Workaround(mildest_line, as_stored(search.answer(mildest_level, guilty)))
    more = search.fewest(highest, guilty) if guilty else []
    line = search.line(highest, [*guilty, *more]) if more else search.line(level)
    return Workaround(line, works_on_original=True)


def _search_on(file: FailingFile, reduction: FinishedReduction) -> OptimiserSearch:
    def run_for_log(action: Callable[[Job], OptimiserLog]) -> OptimiserLog:
        reduction.oracle.runs.add()
        return reduction.probe("optimisers", file, action)

    return OptimiserSearch(reduction.workaround_case("optimisers", file), run_for_log)


def _optimised_model(
    optimisers: Optimisers, level: str, off: Sequence[str], target: Path, reduction: FinishedReduction
) -> Path | None:
    """Has the runtime write the repro as it optimises it. None if it fails before it has written anything."""
    saving = replace(reduction.oracle, runner=optimisers.runner(level, off, target))
    reduction.probe("optimisers", replace(reduction.repro, inputs=None), saving.run)
    return target if target.exists() and target.stat().st_size else None
