"""The first phase of a reduction: find a reprint of the input that still shows the bug.

The engine edits our own print of a program, not the user's bytes. A source offers several such forms, from the
most structured down to plain lines of text.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from oracles.job import Shortcuts
from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from reducer.errors import NotReproduced
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.search import shrinking, slowdown
from reducer.search.cause import Checker, checker_for
from reducer.search.reproduced import CHEAP_RUN
from reducer.search.state import Reduction, SearchState
from reducer.stored.report import CauseBaseline

# A derived file is small and was printed by the tool, so its reprint is worth a run only if that is this quick.
_SLOW_RUN_OF_DERIVED_FILE = 0.1


def find_start(reduction: Reduction, *, may_assume: bool) -> SearchState:
    """The first form that shows the bug. With `may_assume`, a slow tool is spared the run of the best form."""
    start = reduction.start
    if reduction.trials.flakiness.is_flaky and not start.earlier:
        reduction.announce_flaky()
    forms = start.source.forms.starts(start.failure, partial(_reduce_sections, reduction))
    for number, (format, program) in enumerate(forms):
        pin_before = reduction.trials.oracle.pin
        state = _start_from(reduction, format, program, number, may_assume=may_assume and number == 0)
        if state is None:
            # The form may have missed by chance. Further runs of the input tell, and may loosen the pin.
            is_flaky = reduction.turns_out_flaky(runs=1 + 3 * number)
            if is_flaky or reduction.trials.oracle.pin != pin_before:
                state = _start_from(reduction, format, program, number)
        if state:
            return state
    if start.earlier:
        raise NotReproduced(
            f"The bug no longer shows on {reduction.journal.output.out}. Drop --resume to start afresh."
        )
    raise NotReproduced(about_our_copy(reduction))


def about_our_copy(reduction: Reduction) -> str:
    """Says what the file and our best copy of it each gave. Why they differ is not known."""
    start = reduction.start
    outcome = reduction.journal.first_reprint
    if outcome is None:
        return "The bug shows on the file, but we can't write a copy of it to reduce."
    instead = outcome.failure.summary if outcome.failure else outcome.reason or "the tool succeeds"
    return (
        "The bug shows on the file, but on no copy of it that we write.\n"
        f"  The file: {start.failure.summary}\n"
        f"  Our copy: {instead}\n"
        f"Our copy {start.source.forms.unlike_copies}."
    )


def restart(reduction: Reduction, state: SearchState, candidate: Candidate) -> SearchState | None:
    """The same search, moved to `candidate`. None if a fresh run of that does not show the bug."""
    rebuilt = state.format.candidate(candidate.program)
    if rebuilt is None:
        return None
    outcome = _run_reprint(reduction, rebuilt, may_reuse_run=False)
    if not outcome.shows_bug:
        return None
    reduction.save(state.format, rebuilt, outcome)
    return replace(state, best=rebuilt, outcome=outcome, is_assumed=False)


def _reduce_sections(reduction: Reduction, format: Format, program: Any) -> Any:
    """A `// -----` split file is first reduced to the section that has the bug, which is then read as a program."""
    state = _start_from(reduction, format, program, form_number=0)
    return shrinking.shrink(reduction, state).best.program if state else program


def _start_from(
    reduction: Reduction, format: Format, program: Any, form_number: int, *, may_assume: bool = False
) -> SearchState | None:
    candidate = format.candidate(program)
    if candidate is None:
        return None
    outcome = _saved_outcome(reduction, candidate)
    is_assumed = False
    if outcome is None and may_assume:
        outcome = _assumed_outcome(reduction, candidate)
        is_assumed = outcome is not None
    if outcome is None:
        outcome = _run_reprint(reduction, candidate, may_reuse_run=True)
        if reduction.journal.first_reprint is None:
            reduction.journal.first_reprint = outcome
    if not outcome.shows_bug or outcome.failure is None:
        return None

    # The message about the user's own text may quote more of the op, and so tell which part of it matters.
    part = outcome.failure.part or reduction.start.failure.part
    reduction.journal.pinned = format.pin(candidate, replace(outcome.failure, part=part))
    if reduction.trials.oracle.kind.measures:
        slowdown.start_from_profiles(format, candidate, reduction.trials, reduction.journal)
    checker = _cause_checker(reduction, format, candidate, outcome, form_number)
    if format.caveat:
        reduction.note(format.caveat)
    if not is_assumed:
        reduction.save(format, candidate, outcome)
    return SearchState(format, candidate, outcome, first=candidate, checker=checker, is_assumed=is_assumed)


def _saved_outcome(reduction: Reduction, candidate: Candidate) -> Outcome | None:
    """Under --resume, the stopped run has already seen this very candidate fail."""
    earlier = reduction.start.earlier
    if earlier is None or earlier.resume is None:
        return None
    if earlier.resume.best != candidate.key or not earlier.resume.limit:
        return None
    reduction.trials.time_limit.allow(earlier.resume.limit)
    return Outcome(Verdict.SAME_BUG, earlier.failure)


def _assumed_outcome(reduction: Reduction, candidate: Candidate) -> Outcome | None:
    """Skips a slow run of our reprint. It almost always fails as the input does, and the first gain proves that."""
    first = reduction.start.first
    trials = reduction.trials
    if first is None or first.failure is None:
        return None
    if first.failure.measurement:
        # A verdict on a slowdown takes many runs.
        return first
    least_seconds = _SLOW_RUN_OF_DERIVED_FILE if reduction.is_derived else 2 * CHEAP_RUN
    if first.run.seconds < least_seconds or trials.flakiness.is_flaky:
        return None
    kind = kinds.of(first.failure)
    is_plain_error = kind.stops_tool and not kind.has_symbols
    if not is_plain_error or reduction.runs.has_shown(trials.question("reprint", candidate, trials.shortcuts)):
        return None
    failure = reduction.start.source.forms.as_on(candidate, first.failure)
    return replace(first, failure=failure) if failure else None


def _run_reprint(reduction: Reduction, candidate: Candidate, *, may_reuse_run: bool) -> Outcome:
    """If the bug shows only without our shortcuts, they are dropped for the rest of the reduction."""
    trials = reduction.trials
    ask = reduction.runs.recall if may_reuse_run else reduction.runs.ask
    outcome = trials.learn_from(trials.learn_place(ask(trials.question("reprint", candidate, trials.shortcuts))))
    if outcome.shows_bug or trials.shortcuts == Shortcuts():
        return outcome
    outcome = trials.learn_from(reduction.runs.ask(trials.question("reprint", candidate)))
    if outcome.shows_bug:
        trials.drop_shortcuts()
    return outcome


def _cause_checker(
    reduction: Reduction, format: Format, candidate: Candidate, outcome: Outcome, form_number: int
) -> Checker | None:
    """The cause check compares with this run, so the journal keeps it for --resume."""
    causes = format.causes(candidate)
    if causes is None or outcome.failure is None:
        return None
    blamed_ops = sorted(causes.blamed(candidate, outcome.failure) or ())
    seconds = round(max(outcome.run.seconds, outcome.waited), 2)
    baseline = CauseBaseline(form_number, blamed_ops, seconds)
    if not reduction.start.earlier:
        reduction.journal.baseline = baseline
    return None if reduction.is_derived else checker_for(format, causes, baseline, reduction.trials)
