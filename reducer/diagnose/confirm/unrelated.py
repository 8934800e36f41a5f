"""Compares a failure with what the tool prints when it fails for a reason that has nothing to do with the file.

The format supplies such *unrelated files*: one that is no program at all and, where it can, one with an op that no tool
knows. The lines that the tool prints for them too are *framing*, and are no part of the bug.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.spec import Bug
from oracles.standalone import diagnostics, reading
from oracles.standalone.failure import Failure
from reducer.diagnose.confirm import input_sets
from reducer.diagnose.confirm.waiting import seconds_for_control
from reducer.formats.base import Source
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question

# These go into a report's `controls`.
DOES_NOT_MATCH = "an unrelated failure of the tool does not match it"
MATCHES = "the tool fails in the same words on an unrelated file"
_MOST_LINES = 300


@dataclass(frozen=True)
class UnrelatedRun:
    """A run in which the tool failed on an unrelated file."""

    file: Path
    outcome: Outcome


def questions(source: Source, seconds_of_file: float = 0.0, *, only_cheapest: bool = False) -> list[Question]:
    """None are asked where the bug is no error or crash, since no failure could be taken for it."""
    oracle = source.oracle
    if not oracle.kind.stops_tool:
        return []
    any_failure = replace(oracle, bug=Bug(), pin=None, framing=(), needs_working_reference=False)
    files = source.unrelated_files[:1] if only_cheapest else source.unrelated_files
    seconds = seconds_for_control(source.runs, seconds_of_file)
    return [
        Question("unrelated file", any_failure, OnDisk(file), oracle.search_shortcuts, seconds, is_essential=True)
        for file in files
    ]


def failing_runs(source: Source, first: Outcome, *, only_cheapest: bool = False) -> list[UnrelatedRun]:
    """Runs the tool on the unrelated files. A tool may well pass on them, and then they tell us nothing."""
    outcomes = map(source.runs.recall, questions(source, first.run.seconds, only_cheapest=only_cheapest))
    pairs = zip(source.unrelated_files, outcomes, strict=False)
    return [UnrelatedRun(file, outcome) for file, outcome in pairs if outcome.failure]


def look_behind_framing(source: Source, first: Outcome, inputs: Path | None, unrelated: list[UnrelatedRun]) -> Outcome:
    """If the failure is only framing, run the file again with that ignored, to get the reason inside it."""
    framing = _framing(source, first, unrelated)
    if not framing:
        return first
    ignoring_framing = replace(source.oracle, framing=framing)
    inner = input_sets.run_again(source, inputs, source.oracle.first_shortcuts, ignoring_framing)
    if inner.failure is None or not inner.shows_bug or kinds.of(inner.failure).is_vague(inner.failure):
        return first
    return inner


def with_failures(oracle: Oracle, unrelated: list[UnrelatedRun]) -> Oracle:
    """The oracle, told of the unrelated failures as it would read them in a candidate's run."""
    framing = oracle.pin.framing if oracle.pin else ()
    failures: list[Failure] = []
    for each in unrelated:
        seen = each.outcome.failure
        assert seen
        matching, _ = reading.failures(each.outcome.run, each.file, oracle.bug.patterns, oracle.noise, framing)
        # Without framing, the run was read just as a candidate's is, with the paths of that run taken out.
        if matching and not framing:
            failures.append(seen)
        failures += [replace(failure, stage=seen.stage) for failure in matching]
    return replace(oracle, unrelated=tuple(failures))


def finding(oracle: Oracle, unrelated: list[UnrelatedRun]) -> str:
    """What the unrelated runs showed, in words. Empty if the tool failed in none of them."""
    if not unrelated:
        return ""
    return MATCHES if oracle.matches_unrelated_failure else DOES_NOT_MATCH


def _framing(source: Source, first: Outcome, unrelated: list[UnrelatedRun]) -> tuple[str, ...]:
    """The lines that the file's run shares with the unrelated ones, if its failure is among them."""
    failure = first.failure
    assert failure
    # A caller who has asked for a failure by its pin has been through this already.
    if failure.signal or source.oracle.pin:
        return ()
    ours = _lines(first, source.file)
    shared = {line for each in unrelated for line in _lines(each.outcome, each.file)} & ours
    own_words = replace(failure, context=(), op="", stage="")
    others = (replace(each.outcome.failure, op="", stage="") for each in unrelated if each.outcome.failure)
    is_only_framing = any(kinds.is_same(own_words, other) for other in others)
    return tuple(sorted(shared)) if is_only_framing and ours - shared else ()


def _lines(outcome: Outcome, file: Path) -> set[str]:
    messages = diagnostics.messages(outcome.run.output)
    return {reading.framing_key(each.printed, file) for each in (*messages[:_MOST_LINES], *messages[-_MOST_LINES:])}
