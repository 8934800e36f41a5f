"""The last phase of a reduction: check that the repro's ops are what makes the original fail.

A search can drift to another bug with the same message. Then the original still fails without the repro's ops, and
the search is made again from a candidate before the drift.
"""

import bisect
import itertools
import threading
from dataclasses import replace
from functools import partial
from typing import Any

from oracles.outcome import Outcome, untested
from reducer.formats.base import Format, Source
from reducer.formats.candidate import Candidate
from reducer.runs.service import OUT_OF_TIME
from reducer.search import last_check, starting
from reducer.search.cause import CauseCheck, Checker, checker_for
from reducer.search.edit_runner import Trial
from reducer.search.engine import Engine
from reducer.search.journal import Best
from reducer.search.reduction import Verified, search
from reducer.search.state import Reduction, SearchState


def check_cause(repro: Verified) -> CauseCheck:
    """It changes nothing, so other steps may run beside it."""
    reduction = repro.reduction
    checker = repro.state.checker
    if checker is None:
        return CauseCheck(None, "the file was not reduced op by op")
    if not repro.best.finished:
        return CauseCheck(None, OUT_OF_TIME, repro.best.ops)
    if reduction.start.original:
        return _check_after_resume(reduction, reduction.start.original, repro.best)
    return checker.check(repro.best.candidate.program)


def conclude(repro: Verified, cause: CauseCheck) -> Best:
    """The result with its cause check. It is a new repro if the check showed that the search had drifted."""
    reduction = repro.reduction
    best = repro.best
    checker = repro.state.checker
    # A resumed run no longer has the earlier candidates to go back to.
    if cause.holds is False and checker and not reduction.start.original:
        best, cause = _undo_drift(repro, cause, checker)
    reduction.journal.best = replace(best, cause=cause, ops=cause.ops or best.ops)
    return reduction.journal.best


def _check_after_resume(reduction: Reduction, original: Source, best: Best) -> CauseCheck:
    """A resumed run starts from OUT, so the original is read again, in the form that the first run reduced."""
    baseline = reduction.journal.baseline
    if baseline is None:
        return CauseCheck(None, "the stopped run did not record where its ops came from")
    # A source feeds its forms the last set of inputs that was taken from it.
    next(original.data.input_sets())
    forms = original.forms.starts(reduction.start.failure, partial(_find_section, reduction))
    for format, program in itertools.islice(forms, baseline.form, baseline.form + 1):
        candidate = format.candidate(program)
        causes = format.causes(candidate) if candidate else None
        if causes:
            return checker_for(format, causes, baseline, reduction.trials).check(best.candidate.program)
    return CauseCheck(None, "the original can't be read as it was before")


def _find_section(reduction: Reduction, format: Format, program: Any) -> Any:
    """Reduces a split file to the section that has the bug, and leaves OUT as it is."""
    candidate = format.candidate(program)
    if candidate is None:
        return program
    engine = Engine(format, candidate, reduction.start.failure, reduction.trials.run, faults=reduction.faults)
    engine.run()
    return engine.best.program


def _undo_drift(drifted: Verified, failed: CauseCheck, checker: Checker) -> tuple[Best, CauseCheck]:
    reduction = drifted.reduction
    reduction.note("The original still fails without the repro's ops. Going back to an earlier candidate.")
    earlier = _last_before_drift(drifted.state, checker)
    careful = replace(reduction, trial=_with_cause_check(reduction.trial, checker))
    reduction.journal.missed.clear()
    state = starting.restart(careful, drifted.state, earlier)
    redone = search(careful, state).best if state else None

    cause = checker.check(redone.candidate.program) if redone else failed
    if redone is None or not cause.holds:
        return _restore(drifted), failed
    first_program = drifted.best.candidate.program
    if checker.causes.essential(redone.candidate.program) == checker.causes.essential(first_program):
        # The first repro had the right ops after all, and they show the bug in their original form too.
        return _restore(drifted), cause
    if _is_one_of_several_causes(first_program, failed, cause, checker):
        text = "the original has the bug in several places, and still shows it when only the repro's is left"
        return _restore(drifted), replace(failed, holds=True, text=text, healthy=cause.healthy)
    return redone, cause


def _last_before_drift(state: SearchState, checker: Checker) -> Candidate:
    """The latest gain that passes the cause check with its ops in their original form, or else the start."""

    def has_drifted(candidate: Candidate) -> bool:
        return checker.check(candidate.program).holds is False

    first_drifted = bisect.bisect_left(state.gains, True, key=has_drifted)
    for candidate in reversed(state.gains[:first_drifted]):
        if checker.causes.is_faithful(candidate.program):
            return candidate
    return state.first


def _with_cause_check(trial: Trial, checker: Checker) -> Trial:
    """A trial that accepts only candidates which keep their ops' forms, and pass the cause check."""
    one_at_a_time = threading.Lock()

    def careful_trial(format: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        if not checker.causes.is_faithful(candidate.program):
            return untested("an op has lost its form")
        outcome = trial(format, candidate, cancel)
        if not outcome.shows_bug:
            return outcome
        with one_at_a_time:
            has_drifted = checker.check(candidate.program).holds is False
        return untested("its ops are not the cause") if has_drifted else outcome

    return careful_trial


def _is_one_of_several_causes(program: Any, failed: CauseCheck, whole: CauseCheck, checker: Checker) -> bool:
    """Whether the original shows the bug when all causes are removed but the ops of `program`.

    `failed` is the check of that program, and `whole` is the check whose cut made the bug go.
    """
    other_causes = whole.cut - failed.cut
    if not other_causes or not failed.ops <= whole.cut or not checker.causes.is_faithful(program):
        return False
    return checker.without(other_causes).holds is False


def _restore(repro: Verified) -> Best:
    """Puts the first repro back into OUT, which the second search has overwritten."""
    state = replace(repro.state, best=repro.best.candidate)
    return last_check.save_if_verified(repro.reduction, state) or repro.reduction.journal.best or repro.best
