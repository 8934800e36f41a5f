"""Control runs, which check that a failure comes from the file and is not what the tool does for any input.

The tool is run on an *empty program*, which is a valid file with no ops. The lines that it prints for that are
*noise*, such as a log line that only looks like an error. It is also run on the files of `unrelated.py`, on which it
fails for other reasons. An oracle's *pin* is the failure that it compares each run with.
"""

from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from oracles.errors import InputError
from oracles.formats import table as formats
from oracles.kinds import mismatch
from oracles.kinds import table as kinds
from oracles.kinds.sequential import NOT_SLOWER_BELOW
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.process import End
from oracles.standalone.failure import Failure
from reducer.diagnose.confirm import input_sets, unrelated
from reducer.diagnose.confirm.waiting import seconds_for_control
from reducer.errors import NotReproduced
from reducer.formats.base import Source
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question


class ControlResult(Enum):
    """What the run on an empty program showed. The values are the words that a report has for it."""

    # The run was not made, or it reached a limit.
    UNKNOWN = ""
    NEEDS_THE_FILE = "an empty program does not show it"
    MOSTLY_NEEDS_THE_FILE = "an empty program shows less than half of the slowdown"
    # The failure is of a kind that is a bug even on an empty program, such as a crash.
    NEEDS_NO_INPUT = "an empty program shows it too, so it needs no input"
    LIKE_EMPTY_PROGRAM = "an empty program fails in the same way"
    # The tool succeeds, and what looked like an error is noise.
    ONLY_A_LOG_LINE = "the tool succeeds, and prints that line for an empty program too"


@dataclass(frozen=True)
class Controlled:
    """A run of the file, after the controls. Its failure may be another than the one that was first seen."""

    result: ControlResult
    outcome: Outcome
    # It has the outcome's failure as its pin, and knows the noise.
    oracle: Oracle
    # What the runs on unrelated files showed, in words.
    about_unrelated: str = ""
    # All that the empty program printed. The oracle lacks it if that would hide its pin.
    noise: frozenset[str] = frozenset()

    @property
    def unpinned(self) -> Oracle:
        """An oracle that takes any failure, and passes over the noise and the framing that the controls found."""
        framing = self.oracle.pin.framing if self.oracle.pin else ()
        return replace(self.oracle, pin=None, noise=self.oracle.noise | self.noise, framing=framing)

    @property
    def findings(self) -> tuple[str, ...]:
        """What the controls showed, in the words of a report."""
        return tuple(filter(None, (self.result.value, self.about_unrelated)))


@dataclass(frozen=True)
class _EmptyRun:
    """The outcome of the empty program, and an oracle that knows its lines as noise."""

    outcome: Outcome
    oracle: Oracle


def check(source: Source, first: Outcome, inputs: Path | None, *, reruns: int = 1) -> Controlled:
    """Run the controls for a run that has shown the bug.

    If its failure turns out to be framing or noise, the file is run again to find the failure behind that. A flaky
    failure behind noise is waited for during `reruns` runs.
    """
    assert first.failure
    if first.failure.measurement:
        return _check_slowdown(source, first)
    others = [] if blames_an_op(first.failure) else unrelated.failing_runs(source, first)
    first = unrelated.look_behind_framing(source, first, inputs, others)
    return _with_unrelated(_check_noise(source, first, inputs, reruns), others)


def check_beside_search(source: Source, oracle: Oracle, first: Outcome) -> Controlled:
    """The controls for a failure that `blames_an_op`. They can't change its pin, so a search need not wait for them."""
    assert first.failure
    empty = _run_empty(source, oracle, first)
    result = _result_of(empty.outcome, first.failure) if empty else ControlResult.UNKNOWN
    controlled = Controlled(result, first, empty.oracle if empty else oracle)
    return _with_unrelated(controlled, unrelated.failing_runs(source, first, only_cheapest=True))


def _check_slowdown(source: Source, first: Outcome) -> Controlled:
    """A tool may be slower on any file, as by starting later. The pin notes by how much, for candidates to exceed."""
    failure = first.failure
    assert failure and failure.measurement
    oracle = source.oracle.pinned(failure)
    question = empty_program_question(source, oracle)
    if question is None:
        return Controlled(ControlResult.UNKNOWN, first, oracle)
    empty = source.runs.ask(replace(question, shortcuts=replace(question.shortcuts, least_ratio=NOT_SLOWER_BELOW)))
    if empty.measurement is None:
        return Controlled(ControlResult.UNKNOWN, first, oracle)
    added = empty.measurement.added if empty.shows_bug else 0.0
    if added > failure.measurement.added / 2:
        return Controlled(ControlResult.LIKE_EMPTY_PROGRAM, first, oracle)
    failure = replace(failure, measurement=replace(failure.measurement, added_without_ops=added))
    result = ControlResult.MOSTLY_NEEDS_THE_FILE if added else ControlResult.NEEDS_THE_FILE
    return Controlled(result, replace(first, failure=failure), oracle.pinned(failure))


def _with_unrelated(controlled: Controlled, others: list[unrelated.UnrelatedRun]) -> Controlled:
    oracle = unrelated.with_failures(controlled.oracle, others)
    return replace(controlled, oracle=oracle, about_unrelated=unrelated.finding(oracle, others))


def _check_noise(source: Source, first: Outcome, inputs: Path | None, reruns: int) -> Controlled:
    failure = first.failure
    assert failure
    oracle = source.oracle.pinned(failure)
    empty = _run_empty(source, oracle, first)
    if empty is None:
        return Controlled(ControlResult.UNKNOWN, first, oracle)

    # A failure that the caller has asked for by its pin stays, whatever it looks like.
    is_noise = not failure.signal and empty.oracle.is_noise(failure.message)
    if is_noise and not source.oracle.pin:
        behind = _look_behind_noise(source, first, inputs, empty, reruns)
        if behind is not None:
            return behind

    # An oracle that took its own failure for noise would never see the bug again.
    pin = empty.oracle.pin
    would_hide_failure = empty.outcome.shows_bug or (pin is not None and empty.oracle.is_noise(pin.message))
    result = _result_of(empty.outcome, failure)
    return Controlled(result, first, oracle if would_hide_failure else empty.oracle, noise=empty.oracle.noise)


def empty_program_times_out(source: Source) -> bool:
    """The control for a file whose run reached the time limit."""
    question = Question("empty program", source.oracle, OnDisk(source.empty_program))
    return source.runs.ask(question).run.end is End.TIMED_OUT


def blames_an_op(failure: Failure) -> bool:
    """Whether the failure points at an op of the file. If so, it is very unlikely to be noise or framing."""
    names_an_op = failure.op not in ("", "builtin.module")
    return bool(failure.source or (failure.lines and names_an_op))


def empty_program_question(source: Source, oracle: Oracle) -> Question | None:
    """None where there is nothing to learn, since a program with no results can't give wrong ones."""
    if oracle.kind.compares and oracle.runner.gives_arrays:
        return None
    if oracle.kind.runs_program and oracle.runner.needs_inputs:
        return None
    # Under `--any-match` any failure will do for a candidate. Here we need to know whether it is the very same.
    strict = replace(oracle, bug=replace(oracle.bug, any_match=False))
    return Question("empty program", strict, OnDisk(source.empty_program), oracle.search_shortcuts, is_essential=True)


def require_file_is_cause(controlled: Controlled) -> None:
    """Raise an error for the user if the controls have shown that the file has no part in the failure."""
    if controlled.result not in (ControlResult.LIKE_EMPTY_PROGRAM, ControlResult.ONLY_A_LOG_LINE):
        return
    oracle = controlled.oracle
    failure = controlled.outcome.failure
    assert failure
    # A command that depends on names in the user's file fails on our copy without them, as on an empty program.
    what_ran = formats.of(oracle.format).what_ran(oracle.tool)
    about_copy = f"\n{what_ran}" if what_ran else ""
    if oracle.bug.test is not None:
        raise InputError(
            "The test also accepts a file with no ops, so it would reduce anything to nothing. "
            f"It must exit 0 only where the bug shows (the other way round: --test-must-fail).{about_copy}"
        )
    if controlled.result is ControlResult.ONLY_A_LOG_LINE:
        raise NotReproduced(
            f"The input's ops are not the cause: {controlled.result.value}.\n  {failure.summary}{about_copy}"
        )
    raise NotReproduced(
        f"The input's ops are not the cause: the tool {kinds.of(failure).verb} in the same way on an empty "
        f"program.\n  {failure.summary}\nLook at the command, and at what the file asks for outside its ops."
        + about_copy
    )


def require_live_reference(source: Source, first: Outcome, inputs: Path | None) -> None:
    """Refuse a --reference that returns saved results, since it would call every smaller program wrong."""
    oracle = source.oracle
    if not (first.sides and oracle.bug.reference):
        return
    empty = OnDisk(source.empty_program, inputs)
    question = Question("empty program", oracle, empty, seconds=seconds_for_control(source.runs), is_essential=True)
    for_empty = source.runs.reference_results(question)
    if not (for_empty.run.ok and for_empty.results):
        return
    _, for_file = first.sides
    if mismatch.differences(for_empty, for_file, 0, 0) or source.runs.ask(question).passes:
        return
    raise NotReproduced(
        f"The results differ ({first.failure and first.failure.summary}), but the file can't be reduced: "
        "--reference gives the same results for an empty program, so every smaller one would count as wrong. "
        "It has to compute them from {}."
    )


def _run_empty(source: Source, oracle: Oracle, first: Outcome) -> _EmptyRun | None:
    question = empty_program_question(source, oracle)
    if question is None:
        return None
    question = replace(question, seconds=seconds_for_control(source.runs, first.run.seconds))
    outcome = source.runs.recall(question)
    if outcome.shows_bug and question.shortcuts != oracle.first_shortcuts:
        # The failure may come from our faster way of starting the tool, so start it as the user does.
        outcome = source.runs.ask(replace(question, shortcuts=oracle.first_shortcuts))
    if oracle.kind.stops_tool and outcome.run.end is End.EXITED:
        oracle = oracle.with_noise_of(outcome.run, source.empty_program)
    return _EmptyRun(outcome, oracle)


def _result_of(empty: Outcome, failure: Failure) -> ControlResult:
    if not empty.shows_bug:
        return ControlResult.NEEDS_THE_FILE if empty.run.end is End.EXITED else ControlResult.UNKNOWN
    return ControlResult.NEEDS_NO_INPUT if kinds.of(failure).needs_no_input else ControlResult.LIKE_EMPTY_PROGRAM


def _look_behind_noise(
    source: Source, first: Outcome, inputs: Path | None, empty: _EmptyRun, reruns: int
) -> Controlled | None:
    """Run the file again with the noise ignored. None if that tells us nothing new."""
    ignoring_noise = empty.oracle.pinned(None)
    for _ in range(reruns):
        again = input_sets.run_again(source, inputs, source.oracle.first_shortcuts, ignoring_noise)
        # If the tool failed the first time and passes now, the failure is flaky and may yet come back.
        if first.run.ok or not again.passes:
            break

    if again.passes and first.run.ok and source.oracle.bug.is_unnamed:
        return Controlled(ControlResult.ONLY_A_LOG_LINE, first, empty.oracle)
    failure = again.failure
    if failure is None or not again.shows_bug or empty.oracle.is_noise(failure.message):
        return None
    # A failure without a message of its own is told from the empty program's only by its exit status.
    if kinds.of(failure).is_vague(failure) and failure.status == empty.outcome.run.status:
        return None
    return Controlled(ControlResult.NEEDS_THE_FILE, again, empty.oracle.pinned(failure))
