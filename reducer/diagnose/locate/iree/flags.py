"""For wrong results or a slowdown under IREE: tries the usual flags on the repro, and then on the original."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles.job import Attempt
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
    case = reduction.workaround_case("workaround", reduction.repro)
    if reduction.oracle.kind.compares:
        want = reduction.reference_results(reduction.repro)
        case = replace(case, run=partial(_compare_with_known_reference, reduction, want))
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


def _compare_with_known_reference(reduction: FinishedReduction, want: Attempt, changed: Oracle) -> Outcome:
    got = reduction.results(changed.runner, reduction.repro)
    if not got.run.ok:
        return untested("the tool fails")
    if mismatch.between(got, want, reduction.oracle):
        return Outcome(Verdict.SAME_BUG, reduction.repro.failure)
    return Outcome(Verdict.NO_BUG)


def why_none_helps(tried: list[WorkaroundResult]) -> str:
    still_wrong = [each.name for each in tried if each.answer is Answer.SHOWS]
    unknown = [each.name for each in tried if each.answer is Answer.CANT_TELL]
    parts = []
    if still_wrong:
        parts.append(f"the bug still shows with {listed(still_wrong, _MOST_NAMED)}")
    if unknown:
        parts.append(f"we could not test {listed(unknown, _MOST_NAMED)}, with which the runs tell nothing")
    return "; ".join(parts) or "this build has none of the flags that we try"
