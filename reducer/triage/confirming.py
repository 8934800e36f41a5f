"""Adapts `reducer.diagnose.confirm` for the survey of a model, until that calls it directly."""

from dataclasses import dataclass
from pathlib import Path

from oracles.outcome import Outcome
from oracles.standalone.failure import Failure
from reducer.diagnose.confirm.confirmation import confirm_failure
from reducer.formats.base import Source
from reducer.triage.checking import STORED_VERDICTS


@dataclass(frozen=True)
class Sighting:
    """A `Confirmation` with triage's word for its verdict."""

    verdict: str
    failure: Failure | None
    noise: frozenset[str]
    needs_no_input: bool


def confirm(source: Source, first: Outcome, inputs: Path | None) -> Sighting:
    seen = confirm_failure(source, first, inputs)
    return Sighting(STORED_VERDICTS[seen.reason or seen.verdict], seen.failure, seen.noise, seen.needs_no_input)
