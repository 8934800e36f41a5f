"""Confirms the bug on the untouched file, under the unchanged command, and sets up the search that will reduce it.

The steps of confirming are those of `reducer.diagnose.confirm`. This file overlaps their runs with each other and with
the search, and raises an error for the user if the bug does not show. An oracle's *pin* is the failure that a
candidate has to repeat. A *derived* file is one that we made from a finished repro, such as its imported MLIR.
"""

import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles.errors import InputError, MissingTool
from oracles.job import DIRECT, Shortcuts
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict, failed_start
from oracles.process import End
from reducer.diagnose.confirm import controls, input_sets, repeats, unrelated
from reducer.diagnose.confirm.explaining import explain
from reducer.diagnose.confirm.input_sets import Seen, first_outcome
from reducer.diagnose.confirm.waiting import seconds_for_control
from reducer.errors import CannotTell, ToolPasses
from reducer.formats.base import Source
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question
from reducer.search.reproduced import CHEAP_RUN, LateControls, Reproduced
from reducer.search.settings import Settings
from reducer.search.trials import Trials

__all__ = ["HiddenByOtherFailure", "Seen", "explain", "first_outcome", "reproduce"]

# A bug that does not show at once may be flaky. Without --tries, we wait for it this many runs or seconds.
_TRIES = 20
_SECONDS_OF_TRIES = 10.0
# A crash is run this many more times, to see how much of its stack stays the same.
_STACK_SAMPLES = 2


class HiddenByOtherFailure(CannotTell):
    """The run ended at another failure, or did not end. The bug may lie behind that."""


def reproduce(source: Source, settings: Settings, seen: Seen | None = None, is_derived: bool = False) -> Reproduced:
    """Confirm the bug, and return the start of a search. `seen` is the first run, if the caller has made it."""
    runs = source.runs
    shortcuts = DIRECT if is_derived else source.oracle.first_shortcuts
    # A caller who allows one try is guessing among several tools, so runs that are made ahead would mostly be wasted.
    is_guess = settings.tries == 1 and not is_derived
    # A derived file is reduced beside other work. If that fills the cores, the search does without its reprint's run.
    has_cores = runs.spare_cores > 0 if is_derived else runs.jobs > 1
    if has_cores and not is_guess:
        _start_runs_ahead(source, None if seen else shortcuts, is_derived=is_derived)
    if seen:
        outcome, inputs = seen
        missed = 0
    else:
        outcome, inputs, missed = _wait_for_bug(source, settings, shortcuts)
    assert outcome.failure

    oracle = source.oracle.pinned(outcome.failure)
    findings: tuple[str, ...] = ()
    late_control = None
    # A derived file needs no controls, since the repro that it was made from has had them.
    if not is_derived and controls.blames_an_op(outcome.failure):
        late_control = runs.start(partial(_control_beside_search, source, oracle, outcome))
    elif not is_derived:
        controls.require_live_reference(source, outcome, inputs)
        controlled = controls.check(source, outcome, inputs)
        controls.require_file_is_cause(controlled)
        oracle = controlled.oracle
        outcome = controlled.outcome
        findings = controlled.findings

    failure = oracle.pin
    assert failure
    file = source.on_disk(inputs)
    if oracle.runner.optimises and kinds.of(failure).stops_tool:
        # If the file works without optimisation, the bug is the optimiser's, and candidates must work without it too.
        unoptimised = runs.reference_results(Question("reference", oracle, file, is_essential=True))
        oracle = replace(oracle, needs_working_reference=unoptimised.run.ok)
    trials = Trials(oracle, runs, settings.timeout)
    trials.learn_from(outcome)
    if failure.frames:
        _learn_steady_stack(trials, file)
    start = Reproduced(source, trials, failure, inputs, controls=findings, late_control=late_control, first=outcome)
    if missed:
        trials.flakiness.record([True])
        trials.flakiness.measure(start.run_again, missed)
    return start


def _start_runs_ahead(source: Source, first_run: Shortcuts | None, *, is_derived: bool) -> None:
    """Start the first run (unless `first_run` is None), and on the free cores the runs that will follow it."""
    runs = source.runs
    oracle = source.oracle
    if first_run:
        runs.ask_ahead(input_sets.question_about(source, next(source.data.input_sets()), first_run))
    reprint = source.forms.likely_start()
    if reprint:
        # For a plain error the search can do without a run of our reprint of the file, so that run must be cheap.
        is_plain_error = oracle.kind.stops_tool and not oracle.kind.has_symbols
        seconds = CHEAP_RUN if is_plain_error and not is_derived else math.inf
        runs.ask_ahead(Question("reprint", oracle, reprint, oracle.search_shortcuts, seconds, is_essential=True))
    empty = None if is_derived else controls.empty_program_question(source, oracle)
    if empty:
        runs.ask_ahead(replace(empty, seconds=seconds_for_control(runs)))
        for question in unrelated.questions(source, only_cheapest=True):
            runs.ask_ahead(question)


def _wait_for_bug(source: Source, settings: Settings, shortcuts: Shortcuts) -> tuple[Outcome, Path | None, int]:
    """Return the run that showed the bug, its inputs, and how many runs had missed the bug before it."""
    started = time.monotonic()
    first, inputs = first_outcome(source, shortcuts)
    if not (first.shows_bug or first.passes):
        _require_tool_and_program(source, first)

    # A run that could not be judged, such as one that timed out, is not repeated.
    # A verdict on a slowdown rests on many runs already, and each further one would be a chance to err.
    tries = 1 if first.reason or source.oracle.kind.measures else settings.tries or _TRIES
    outcome, missed = repeats.run_until_shown(
        partial(input_sets.run_again, source, inputs, shortcuts, source.oracle),
        first,
        tries,
        give_up_at=math.inf if settings.tries else started + _SECONDS_OF_TRIES,
        seconds_of_first=time.monotonic() - started,
    )
    if not outcome.shows_bug:
        raise _error_for_miss(first, source.oracle, settings)
    if source.oracle.bug.is_unnamed and source.validity.is_truncated:
        fault = source.validity.fault()
        if fault:
            raise InputError(f"{fault} To reduce that very error, name it with --oracle.")
    return outcome, inputs, missed


def _require_tool_and_program(source: Source, miss: Outcome) -> None:
    """Raise if the run went wrong because the tool can't start, or because the file is no program."""
    if failed_start(miss.run) and miss.run.end is End.EXITED:
        raise MissingTool(f"{miss.reason[:1].upper()}{miss.reason[1:]}")
    fault = source.validity.fault()
    if fault:
        raise InputError(fault)


def _error_for_miss(miss: Outcome, oracle: Oracle, settings: Settings) -> Exception:
    text = explain(miss, oracle)
    # `--all` takes a time-out for a hang, which it can cut out like any other failure.
    is_hang = settings.all and miss.run.end is End.TIMED_OUT
    if miss.verdict is Verdict.OTHER_FAILURE or is_hang:
        return HiddenByOtherFailure(text)
    return ToolPasses(text) if miss.passes else CannotTell(text)


def _control_beside_search(source: Source, oracle: Oracle, first: Outcome) -> LateControls:
    controlled = controls.check_beside_search(source, oracle, first)
    controls.require_file_is_cause(controlled)
    return LateControls(controlled.findings, controlled.oracle)


def _learn_steady_stack(trials: Trials, file: OnDisk) -> None:
    """Run a crash again, so that candidates are not held to stack frames which vary from run to run."""
    question = trials.question("stack sample", file, trials.shortcuts)
    samples = [trials.runs.start(partial(trials.runs.ask, question)) for _ in range(_STACK_SAMPLES)]
    for sample in samples:
        trials.loosen_pin(sample.result())
