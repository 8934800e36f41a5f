"""Gives a file its verdict from start to end: the input sets, the controls, and a second sighting of the failure.

This is for callers that report a failure without reducing it. A reduction takes the same first two steps (see
`reducer.diagnose.reproduce`), and its search then sees the failure many more times.
"""

from pathlib import Path

from oracles.job import DIRECT, Shortcuts
from oracles.kinds import hang
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.process import End
from oracles.standalone.failure import Failure
from reducer.diagnose.confirm import controls, input_sets, repeats
from reducer.diagnose.confirm.controls import ControlResult
from reducer.diagnose.confirm.verdicts import Confirmation, Reason, why_untested
from reducer.formats.base import Source

# How many more runs a failure is given to show again.
_RERUNS = 3


def confirm(source: Source) -> Confirmation:
    """Find out whether an opened file shows the bug. A single run that passes clears it."""
    first, inputs = input_sets.first_outcome(source, DIRECT)
    if _is_hang(source, first):
        return confirm_failure(source, first, inputs)
    if first.passes:
        return Confirmation(Verdict.NO_BUG, first)
    if first.failure is None:
        return Confirmation(Verdict.COULD_NOT_TEST, first, why_untested(first), detail=first.reason)
    fault = _fault_of_file(source, first)
    if fault:
        return Confirmation(Verdict.COULD_NOT_TEST, first, Reason.INVALID_FILE, detail=fault)
    if not first.shows_bug:
        return Confirmation(Verdict.OTHER_FAILURE, first, failure=first.failure)
    return confirm_failure(source, first, inputs)


def confirm_failure(source: Source, first: Outcome, inputs: Path | None) -> Confirmation:
    """Check a run that seems to show the bug: an empty program must not show it, and the file must show it again."""
    failure = _failure_of(source, first)
    assert failure
    if _is_hang(source, first):
        oracle = source.oracle
        is_like_empty = controls.empty_program_times_out(source)
        result = ControlResult.LIKE_EMPTY_PROGRAM if is_like_empty else ControlResult.NEEDS_THE_FILE
    else:
        controlled = controls.check(source, first, inputs, reruns=_RERUNS)
        result = controlled.result
        failure = controlled.outcome.failure or failure
        oracle = controlled.unpinned

    if result is ControlResult.ONLY_A_LOG_LINE:
        return Confirmation(Verdict.NO_BUG, first, noise=oracle.noise)
    if result is ControlResult.LIKE_EMPTY_PROGRAM:
        return Confirmation(Verdict.COULD_NOT_TEST, first, Reason.LIKE_EMPTY_PROGRAM, failure)
    repeated = _see_again(source, inputs, oracle, failure)
    if repeated is None:
        return Confirmation(Verdict.COULD_NOT_TEST, first, Reason.SHOWED_ONCE, failure)
    needs_no_input = result is ControlResult.NEEDS_NO_INPUT
    return Confirmation(Verdict.SAME_BUG, first, failure=repeated, noise=oracle.noise, needs_no_input=needs_no_input)


def _see_again(source: Source, inputs: Path | None, oracle: Oracle, failure: Failure) -> Failure | None:
    def run(latest: Failure) -> Failure | None:
        # The first run skipped the names in a crash's stack, which are slow to find. This run's failure is reported.
        shortcuts = Shortcuts(direct=True, symbols=kinds.of(latest).has_symbols)
        return _failure_of(source, input_sets.run_again(source, inputs, shortcuts, oracle))

    return repeats.second_sighting(run, failure, _RERUNS, any_failure_counts=oracle.bug.any_match)


def _is_hang(source: Source, outcome: Outcome) -> bool:
    """If the user has named no bug, a run that reaches the time limit is a failure like any other."""
    return outcome.run.end is End.TIMED_OUT and source.oracle.bug.is_unnamed


def _failure_of(source: Source, outcome: Outcome) -> Failure | None:
    """The run's failure, if it is one that the user asks for."""
    if _is_hang(source, outcome):
        return hang.failure_after(source.runs.longest)
    return outcome.failure if outcome.shows_bug else None


def _fault_of_file(source: Source, outcome: Outcome) -> str:
    """Why the file is no valid program, if that is all that the tool's failure says.

    A tool is right to reject such a file. A crash is still a bug, and so is an error that the user has named.
    """
    failure = outcome.failure
    assert failure
    is_named_by_user = outcome.shows_bug and not source.oracle.bug.is_unnamed
    if failure.signal or is_named_by_user:
        return ""
    fault = source.validity.fault()
    if fault and (source.validity.is_truncated or failure.message[:200] in fault):
        return fault
    return ""
