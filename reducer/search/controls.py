"""The control on an empty program: it shows what the tool prints, and how it fails, whatever its input."""

from dataclasses import dataclass, replace

from oracles.errors import InputError
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.process import End
from reducer.errors import NotReproduced
from reducer.formats.base import Source
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question

HELD = "an empty program does not show it"
NEEDS_NO_INPUT = "an empty program shows it too, so it needs no input"
LEAST_SECONDS = 30.0


@dataclass(frozen=True)
class EmptyRun:
    """Its outcome under the pin, and the oracle that knows its lines for noise."""

    outcome: Outcome
    oracle: Oracle


def question(source: Source, oracle: Oracle) -> Question | None:
    """None where there is nothing to learn: a program with no results can't give wrong ones."""
    if oracle.kind.compares and oracle.runner.gives_arrays:
        return None
    # `--any-match` lifts the pin for candidates, and here the question is whether it is the same failure.
    strict = replace(oracle, bug=replace(oracle.bug, any_match=False))
    return Question("empty program", strict, OnDisk(source.empty_program), is_essential=True)


def run_empty(source: Source, oracle: Oracle, first: Outcome) -> EmptyRun | None:
    if not (asked := question(source, oracle)):
        return None
    asked = replace(asked, seconds=max(LEAST_SECONDS, 2 * first.run.seconds))
    outcome = source.runs.recall(asked)
    if outcome.shows_bug and asked.shortcuts != oracle.first_shortcuts:  # our shortcut may be what it fails of
        outcome = source.runs.ask(replace(asked, shortcuts=oracle.first_shortcuts))
    is_noise = oracle.kind.stops_tool and outcome.run.end is End.EXITED
    return EmptyRun(outcome, oracle.with_noise_of(outcome.run, source.empty_program) if is_noise else oracle)


def verdict(empty: Outcome, oracle: Oracle, first: Outcome) -> str:
    """What the control showed, in words. Raises where the input has no part in the failure."""
    assert first.failure
    if not empty.shows_bug:
        return HELD if empty.run.end is End.EXITED else ""
    if kinds.of(first.failure).needs_no_input:
        return NEEDS_NO_INPUT
    if oracle.bug.test is not None:
        raise InputError(
            "The test also accepts a file with no ops, so it would reduce anything to nothing. "
            "It must exit 0 only where the bug shows (the other way round: --test-must-fail)."
        )
    raise NotReproduced(
        f"The input's ops are not the cause: the tool {kinds.of(first.failure).verb} in the same way on an empty "
        f"program.\n  {first.failure.summary}\nLook at the command, and at what the file asks for outside its ops."
    )
