"""Checks that a file still shows a failure that an earlier reduction recorded, perhaps with another build of the tool.

The reduction has chosen the inputs and run the controls, so this only has to run the file often enough.
"""

from dataclasses import replace
from pathlib import Path

from oracles.job import Shortcuts
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.standalone.failure import Failure
from reducer import files
from reducer.diagnose.confirm import repeats
from reducer.formats import table as formats
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs


def same_bug(runs: Runs, oracle: Oracle, known: Failure, file: Path, inputs: Path | None, tries: int) -> Outcome:
    """The first of at most `tries` runs that shows the `known` failure, or else the last run."""
    oracle = oracle.pinned(_comparable_part(known, oracle))
    with files.work_folder() as work:
        safe_copy = OnDisk(formats.of(file).safe_copy(file, oracle, work), inputs)
        question = Question("bundle", oracle, safe_copy, Shortcuts(direct=True))

        def run() -> Outcome:
            outcome = runs.ask(question)
            if not (outcome.shows_bug and outcome.failure):
                return outcome
            if oracle.bug.any_match or kinds.is_same_elsewhere(known, outcome.failure):
                return outcome
            return replace(outcome, verdict=Verdict.OTHER_FAILURE)

        outcome, _ = repeats.run_until_shown(run, run(), tries)
    return outcome


def _comparable_part(known: Failure, oracle: Oracle) -> Failure | None:
    """What the oracle can compare a new run with exactly."""
    if known.has_addresses:
        # The tool may have been rebuilt since, which moves the addresses in a crash's stack.
        return None
    reports_stages = oracle.tool.builtin or oracle.tool.transform
    return known if reports_stages else replace(known, stage="")
