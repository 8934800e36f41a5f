"""The controls on an empty program and on nonsense: they show what the tool does whatever its input."""

from dataclasses import dataclass, replace
from pathlib import Path

from oracles.errors import InputError
from oracles.formats import table as formats
from oracles.kinds import mismatch
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.process import End
from oracles.standalone import diagnostics, reading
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
    # A command that goes by the names in the user's file fails on a copy without them, as on an empty program.
    what_ran = formats.of(oracle.format).what_ran(oracle.tool)
    about_copy = f"\n{what_ran}" if what_ran else ""
    if oracle.bug.test is not None:
        raise InputError(
            "The test also accepts a file with no ops, so it would reduce anything to nothing. "
            f"It must exit 0 only where the bug shows (the other way round: --test-must-fail).{about_copy}"
        )
    raise NotReproduced(
        f"The input's ops are not the cause: the tool {kinds.of(first.failure).verb} in the same way on an empty "
        f"program.\n  {first.failure.summary}\nLook at the command, and at what the file asks for outside its ops."
        + about_copy
    )


def framing(source: Source, oracle: Oracle, first: Outcome) -> tuple[str, ...]:
    """The lines around a failure, where the pinned one is among them: nonsense fails in the very same words.

    Only a command that prints more than that line can have any, so others are not asked.
    """
    said, pin = diagnostics.messages(first.run.output), oracle.pin
    if not (pin and oracle.bug.is_unnamed and said[1:]) or pin.signal or oracle.tool.under_test.builtin:
        return ()
    (file := source.opening.work / f"nonsense{source.file.suffix}").write_text("` ?\n")
    loose = oracle.pinned(replace(pin, context=(), op=""))
    asked = Question("nonsense", oracle.pinned(None), OnDisk(file), seconds=LEAST_SECONDS, is_essential=True)
    outcome = source.runs.ask(asked)
    if not (outcome.failure and loose.judge([replace(outcome.failure, op="")], None, outcome.run).shows_bug):
        return ()
    of_nonsense = {reading.framing_key(each.printed, file) for each in diagnostics.messages(outcome.run.output)}
    return tuple(sorted(of_nonsense & {reading.framing_key(each.printed, source.file) for each in said}))


def require_live_reference(source: Source, first: Outcome, inputs: Path | None) -> None:
    """A reference that returns saved results would call every smaller program wrong."""
    oracle = source.oracle
    if not (first.sides and oracle.bug.reference):
        return
    empty = OnDisk(source.empty_program, inputs)
    asked = Question("empty program", oracle, empty, seconds=LEAST_SECONDS, is_essential=True)
    saved = source.runs.reference_results(asked)
    is_same = saved.run.ok and saved.results and not mismatch.differences(saved, first.sides[1], 0, 0)
    if is_same and not source.runs.ask(asked).passes:
        raise NotReproduced(
            f"The results differ ({first.failure and first.failure.summary}), but the file can't be reduced: "
            "--reference gives the same results for an empty program, so every smaller one would count as wrong. "
            "It has to compute them from {}."
        )
