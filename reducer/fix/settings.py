"""How the report and the summary of `fix` tell of the settings that were tried on the original.

A setting is a workaround that leaves the model as it is: a flag, a pass or an optimiser left out, or a newer release.
Each either works, or was seen not to, or could not be tested, and the three are kept apart.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from oracles.oracle import Oracle
from oracles.outcome import Answer, Outcome
from oracles.standalone.failure import Failure
from reducer.diagnose.workarounds import table
from reducer.diagnose.workarounds.case import WorkaroundCase, WorkaroundResult
from reducer.formats.base import Source
from reducer.wording import listed

_MOST_SHOWN = 5


def field_and_text(result: WorkaroundResult) -> tuple[str, str]:
    """The list of the report in which a result belongs, and its entry there."""
    if result.answer is Answer.PASSES:
        return "settings", result.line
    if result.answer is Answer.SHOWS:
        return "settings_that_fail", result.name
    return "settings_untested", f"{result.name} ({result.reason})"


def rows(that_fail: Sequence[str], untested: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The labelled lines of the summary for the settings that were not seen to work."""
    if that_fail:
        yield "No help", f"the bug still shows with {listed(that_fail, _MOST_SHOWN)}"
    for entry in untested[:_MOST_SHOWN]:
        yield "Untested", f"we could not tell whether this avoids the bug: {entry}"
    if len(untested) > _MOST_SHOWN:
        yield "", f"and {len(untested) - _MOST_SHOWN} more, which the report lists"


Verdict = Callable[[Oracle], Outcome]


def that_work(
    file: Path, source: Source, oracle: Oracle, verdict: Verdict, failure: Failure, inputs: Path | None
) -> Iterator[str]:
    case = WorkaroundCase(file, source, oracle, failure, inputs, verdict)
    return (result.line for result in table.search_settings(case) if result.works)


def newest_release(source: Source, oracle: Oracle, verdict: Verdict) -> Iterator[str]:
    case = WorkaroundCase(source.file, source, oracle, run=verdict)
    return (result.line for result in table.NEWEST_RELEASE.search(case) if result.works)
