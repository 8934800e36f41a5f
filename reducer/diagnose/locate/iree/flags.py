"""For wrong results under IREE: tries the usual flags on the repro, and those that help on the original too."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.kinds import mismatch
from oracles.oracle import Oracle
from oracles.outcome import Answer, Outcome, Verdict, untested
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from reducer.diagnose.workarounds import iree_flags
from reducer.diagnose.workarounds.case import WorkaroundResult
from reducer.stored.findings import Workaround
from reducer.wording import listed

_MOST_NAMED = 4


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    repro = reduction.repro
    want = reduction.reference_results(repro)

    def compare_with_known_reference(changed: Oracle) -> Outcome:
        got = reduction.results(changed.runner, repro)
        if not got.run.ok:
            return untested("the tool fails")
        if mismatch.between(got, want, reduction.oracle):
            return Outcome(Verdict.SAME_BUG, repro.failure)
        return Outcome(Verdict.NO_BUG)

    case = replace(reduction.workaround_case("workaround", repro), run=compare_with_known_reference)
    tried: list[WorkaroundResult] = []
    found: list[Workaround] = []
    for result in iree_flags.search(case, side_by_side=True):
        tried.append(result)
        if not result.works:
            continue
        # The run on the original may be long, so the flag is reported first in case that run is interrupted.
        yield {"workarounds": [*found, Workaround(result.line)]}
        with iree_flags.with_flags(reduction.oracle, [result.line]) as changed:
            found.append(Workaround(result.line, reduction.works_on_original(changed)))
        yield {"workarounds": list(found)}
    if not found:
        raise CannotLocate(why_none_helps(tried))


def why_none_helps(tried: list[WorkaroundResult]) -> str:
    still_wrong = [each.name for each in tried if each.answer is Answer.SHOWS]
    unknown = [each.name for each in tried if each.answer is Answer.CANT_TELL]
    parts = []
    if still_wrong:
        parts.append(f"the results are still wrong with {listed(still_wrong, _MOST_NAMED)}")
    if unknown:
        parts.append(f"we could not test {listed(unknown, _MOST_NAMED)}, with which the tool gives no results")
    return "; ".join(parts) or "this build has none of the flags that we try"
