"""The table of workarounds, which locating, `fix` and `reduce --all` share.

Each row names a module of this package. The module has a function `search(case)` that tries the workarounds of its
kind one after another and yields a `WorkaroundResult` for each, whether it works or not. A module is imported only
where its row applies, since some of them import onnx.
"""

import contextlib
import importlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

from oracles.oracle import Oracle
from reducer.diagnose import stages
from reducer.diagnose.workarounds.case import WorkaroundCase, WorkaroundResult


@dataclass(frozen=True)
class WorkaroundKind:
    """A row of the table."""

    module: str
    applies: Callable[[Oracle], bool] = lambda _: True

    def search(self, case: WorkaroundCase) -> Generator[WorkaroundResult, None, None]:
        if self.applies(case.oracle):
            yield from importlib.import_module(f"{__package__}.{self.module}").search(case)

    def first_that_works(self, case: WorkaroundCase) -> WorkaroundResult | None:
        """None means only that no workaround was seen to work. Use `search` to claim that none does."""
        with contextlib.closing(self.search(case)) as results:
            return next((result for result in results if result.works), None)


OPTIMISERS = WorkaroundKind("optimisers", lambda oracle: oracle.runner.optimisers() is not None)
FLAGS = WorkaroundKind("iree_flags", lambda oracle: bool(stages.of(oracle.tool)))
PASSES = WorkaroundKind("mlir_passes", lambda oracle: stages.has_opt_tool(oracle.tool))
INDUCTOR = WorkaroundKind("inductor_settings", lambda oracle: "inductor_part" in oracle.runner.locating_steps)
NEWEST_RELEASE = WorkaroundKind("newest_release")
CURES = WorkaroundKind("whole_model")

# The kinds that change only how the installed tool is run. The other two install a release or change the model, so
# a verb asks for them by name.
SETTINGS = (OPTIMISERS, FLAGS, PASSES, INDUCTOR)


def search_settings(case: WorkaroundCase) -> Iterator[WorkaroundResult]:
    """Tries every workaround that changes only how the installed tool is run."""
    for kind in SETTINGS:
        yield from kind.search(case)
