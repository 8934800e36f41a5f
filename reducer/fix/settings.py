"""Looks for the settings of the tool under which the original works.

A setting is a workaround that leaves the model as it is: a flag, an option, a pass or an optimiser left out, or a newer
release.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from oracles.oracle import Oracle
from oracles.outcome import Outcome
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.workspace import Model
from reducer.diagnose.workarounds import table
from reducer.diagnose.workarounds.case import WorkaroundCase
from reducer.fix.suspects import JudgedPart


def that_work(case: WorkaroundCase, *, try_newest: bool) -> Iterator[str]:
    """Their lines, as the user has to type them."""
    yield from (result.line for result in table.search_settings(case) if result.works)
    if try_newest:
        newest = table.NEWEST_RELEASE.search(replace(case, failure=None, inputs=None))
        yield from (result.line for result in newest if result.works)


def verdict_by_part(judge: ModelJudge, original: Model, part: JudgedPart | None) -> Callable[[Oracle], Outcome]:
    """A setting under which the failing part still fails is spared a run of the whole model."""

    def verdict(oracle: Oracle) -> Outcome:
        of_part = part.judge.verdict(part.part.model, oracle) if part else None
        return of_part if of_part is not None and of_part.failure else judge.verdict(original, oracle)

    return verdict
