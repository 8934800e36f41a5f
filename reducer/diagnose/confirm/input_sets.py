"""Chooses the data on which a file is run, and says what those runs show together.

An *input set* is one value for each input of the program, saved as an `.npz` file. It is the user's own, or one of a
few that we make up from fixed seeds. A tool that only compiles has a single set, None. To *steer* is to choose inputs
on which the program takes a branch that it did not take before. A bug is *unnamed* if the user did not describe it, so
that any failure counts.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.job import DIRECT, Shortcuts
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from reducer.formats.base import Source
from reducer.formats.input_data import InputData
from reducer.runs.service import Question, Runs
from reducer.wording import listed

# The outcome of a run, and the input set that it was made on.
Seen = tuple[Outcome, Path | None]


@dataclass(frozen=True)
class FileUnderTest:
    """A file, the tool that is to run it, and where its input sets come from."""

    oracle: Oracle
    runs: Runs
    data: InputData
    # Runs the file on an input set.
    run_on: Callable[[Path | None], Outcome]
    # Makes the question for a run of the reference on an input set.
    reference_question: Callable[[Path | None], Question]


@dataclass(frozen=True)
class _Round:
    """What came of going through the input sets once."""

    outcome: Outcome
    last_inputs: Path | None
    sets_tried: int


def first_outcome(source: Source, shortcuts: Shortcuts) -> Seen:
    """Run an opened file until an input set shows the bug. A run that was started ahead of time is used."""
    file = FileUnderTest(
        source.oracle,
        source.runs,
        source.data,
        run_on=lambda inputs: source.runs.recall(question_about(source, inputs, shortcuts)),
        reference_question=lambda inputs: question_about(source, inputs, DIRECT),
    )
    return look_for_bug(file)


def question_about(source: Source, inputs: Path | None, shortcuts: Shortcuts) -> Question:
    # The user's own file is run even after --max-time. A model that we have cut ops out of is not.
    is_users_file = source.user_file is source
    return Question("original", source.oracle, source.on_disk(inputs), shortcuts, is_essential=is_users_file)


def run_again(source: Source, inputs: Path | None, shortcuts: Shortcuts, oracle: Oracle) -> Outcome:
    """Make a new run of an opened file, judged by `oracle`."""
    return source.runs.ask(replace(question_about(source, inputs, shortcuts), oracle=oracle))


def look_for_bug(file: FileUnderTest, *, trust_first_set: bool = False) -> Seen:
    """Try the usual input sets and, if the tool passes on them, steered ones.

    With `trust_first_set`, the outcome on the first set stands unless another set shows the bug. That suits a caller
    who compares versions of a tool on the same data: the version that passes proves that the data is valid.
    """
    usual = _try_each_set(file, trust_first_set=trust_first_set)
    if not usual.outcome.passes or file.oracle.kind.measures:
        return usual.outcome, usual.last_inputs

    # An unnamed failure may have shown on the first set, and been missed by a later one that takes another branch.
    # So the sets are also steered into the branches of the first.
    has_lost_failure = file.oracle.bug.is_unnamed and usual.sets_tried > 1
    was_steered = False
    for _ in file.data.other_ways(first_too=has_lost_failure):
        was_steered = True
        steered = _try_each_set(file, trust_first_set=False)
        if steered.outcome.shows_bug:
            return steered.outcome, steered.last_inputs
    if not was_steered:
        return usual.outcome, usual.last_inputs

    # A source goes on with the set that it gave last, so take it back to the one that the outcome belongs to.
    usual_sets = list(itertools.islice(file.data.input_sets(), usual.sets_tried))
    return usual.outcome, usual_sets[-1]


def _try_each_set(file: FileUnderTest, *, trust_first_set: bool) -> _Round:
    """Run the sets in turn until the bug shows. If it does not, give the miss that tells the most."""
    is_unnamed = file.oracle.bug.is_unnamed
    misses: list[Outcome] = []
    for number, inputs in enumerate(file.data.input_sets(), 1):
        outcome = file.run_on(inputs)
        failure = outcome.failure
        if outcome.shows_bug:
            # A program may be right to refuse data that we made up. So an unnamed failure at run time counts only
            # if every set has it.
            may_be_our_data = is_unnamed and failure is not None and failure.stage == "run"
            if trust_first_set or not may_be_our_data:
                return _Round(outcome, inputs, number)
            continue
        misses.append(outcome)
        fails_before_data = failure is not None and failure.is_before_data
        # Other random values seldom change a time.
        if is_unnamed or fails_before_data or outcome.measurement:
            break

    if not misses:
        return _Round(_unless_caused_by_our_data(file, outcome, inputs), inputs, number)
    untested = [] if trust_first_set else [miss for miss in misses if miss.reason]
    return _Round((untested or misses)[0], inputs, number)


def _unless_caused_by_our_data(file: FileUnderTest, outcome: Outcome, inputs: Path | None) -> Outcome:
    """Discount an error at run time if we made up the sizes or positions that the failing op was given.

    The error counts all the same if the reference can run the program on those values.
    """
    failure = outcome.failure
    if failure is None or failure.signal:
        return outcome
    made_up = file.data.made_up_parameters(failure)
    if not made_up:
        return outcome
    if file.oracle.reference_runner and file.runs.reference_results(file.reference_question(inputs)).run.ok:
        return outcome
    names = listed([repr(name) for name in made_up], 4)
    reason = (
        f"the model fails as it runs, but on values that we made up for {names}, which may not be valid sizes or "
        f"positions ({failure.summary[:300]}). Give --inputs, or name that error with --oracle"
    )
    return Outcome(Verdict.COULD_NOT_TEST, run=outcome.run, reason=reason)
