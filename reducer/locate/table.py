"""The steps that say where a bug arises, in the order in which they are tried."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from reducer.locate import (
    bad_dispatch,
    failing_stage,
    first_bad_pass,
    guilty_optimiser,
    precision,
    switches,
    third_opinion,
    threshold,
)
from reducer.locate.budget import Budget, Fields


@dataclass(frozen=True)
class Locator:
    """`find` gets an empty folder, and yields each field once a run has shown it. It may end in `Unavailable`."""

    label: str  # under which the user is told why it gave nothing
    applies: Callable[[Budget], bool]
    find: Callable[[Budget, Path], Iterator[Fields]]
    shrinks_file: bool = False  # and so runs even with --file-only


LOCATORS = (
    Locator("Size", threshold.applies, threshold.find, shrinks_file=True),
    Locator("Stage", failing_stage.applies, failing_stage.find),
    Locator("Pass", first_bad_pass.applies, first_bad_pass.find),
    Locator("Guilty", guilty_optimiser.applies, guilty_optimiser.find),
    Locator("Dispatch", bad_dispatch.applies, bad_dispatch.find),
    Locator("Others", third_opinion.applies, third_opinion.find),
    Locator("Float64", precision.applies, precision.find),
    Locator("Switch", bad_dispatch.applies, switches.find),
)
