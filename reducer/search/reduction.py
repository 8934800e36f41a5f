"""Takes a confirmed bug to a verified repro, in these phases:

1. `starting` finds a reprint of the input that shows the bug.
2. `shrinking` runs the engine on it.
3. `last_check` runs the result under the user's own command. If it fails there, we step back to an earlier gain.
4. `attribution` checks that the repro's ops cause the original's failure. The caller runs it, beside other work.
"""

from dataclasses import dataclass, replace

from reducer.errors import NotReproduced
from reducer.search import last_check, shrinking, starting
from reducer.search.journal import Best
from reducer.search.state import Reduction, SearchState


@dataclass(frozen=True)
class Searched:
    """The end of a search. `best` is the verified result, or None if it failed its last check."""

    state: SearchState
    best: Best | None


@dataclass(frozen=True)
class Verified:
    """A repro that has shown the bug under the user's own command, with the search that led to it."""

    reduction: Reduction
    state: SearchState
    best: Best


def run(reduction: Reduction) -> Verified:
    """Phases 1 to 3."""
    try:
        searched = search(reduction, starting.find_start(reduction, may_assume=True))
    except shrinking.WrongAssumption:
        searched = search(reduction, starting.find_start(reduction, may_assume=False))
    if searched.best:
        return Verified(reduction, searched.state, searched.best)
    return step_back(reduction, searched.state)


def search(reduction: Reduction, state: SearchState) -> Searched:
    """Shrinks and checks. It shrinks again where the runs so far show that earlier misses can't be trusted."""
    may_retry_misses = True
    while True:
        state = shrinking.shrink(reduction, state)
        if state.is_out_of_time:
            _say_time_is_up(reduction, state)
            may_retry_misses = False

        retry = _retry_of_misses(reduction, state) if may_retry_misses else None
        if retry is None:
            check = last_check.check(reduction, state)
            if not check.is_steady:
                restarted = _restart_as_flaky(reduction, state)
                if restarted is None:
                    return Searched(state, None)
                state = restarted
                may_retry_misses = True
                continue
            # The runs of the last check may have cast doubt on the misses too.
            retry = _retry_of_misses(reduction, state) if may_retry_misses else None
            if retry is None:
                return Searched(state, check.verified)
        state = retry
        may_retry_misses = False


def step_back(reduction: Reduction, failed: SearchState) -> Verified:
    """Searches again without shortcuts, from the latest gain that still shows the bug without them."""
    reduction.note(
        "The result does not show the bug under your unchanged command. "
        "Going back to an earlier candidate, and searching on without shortcuts."
    )
    reduction.trials.drop_shortcuts()
    reduction.turns_out_flaky(runs=3)
    for candidate in [*reversed(failed.gains), failed.first]:
        state = starting.restart(reduction, failed, candidate)
        if state is None:
            continue
        searched = search(reduction, state)
        if searched.best:
            return Verified(reduction, searched.state, searched.best)
        # The search from here also ended on a file that fails its last check, so hand over its starting point.
        state = replace(state, is_out_of_time=searched.state.is_out_of_time)
        best = last_check.save_if_verified(reduction, state)
        if best:
            return Verified(reduction, state, best)
    first_reprint = reduction.journal.first_reprint
    if first_reprint is not None and not first_reprint.shows_bug:
        # Only a copy with the file's very bytes seemed to show the bug, and that was judged by the file's own run.
        raise NotReproduced(starting.about_our_copy(reduction))
    raise NotReproduced("The bug has stopped showing, even on the unreduced file.")


def _retry_of_misses(reduction: Reduction, state: SearchState) -> SearchState | None:
    """A fresh start from the result, if some misses may have been chance or haste. By now they are cheap to repeat."""
    trials = reduction.trials
    if not (trials.flakiness.is_flaky or trials.time_limit.was_too_short or trials.has_looser_pin):
        return None
    reduction.journal.missed.clear()
    return starting.restart(reduction, state, state.best)


def _restart_as_flaky(reduction: Reduction, state: SearchState) -> SearchState | None:
    """Measures how often the result shows the bug. None if it never does again, which means that its gain was false."""
    trials = reduction.trials
    trials.flakiness.measure(lambda: trials.ask_once("repeat", state.best, trials.with_short_wait), missed=1)
    if not trials.flakiness.is_flaky:
        return None
    reduction.announce_flaky()
    return starting.restart(reduction, state, state.best)


def _say_time_is_up(reduction: Reduction, state: SearchState) -> None:
    if state.ops_at_clean_up == state.best.ops:
        reduction.note("Time is up. With more, --resume would only clean up names, sizes and values.")
    else:
        reduction.note("Time is up. With more, --resume would look for more ops that can be removed.")
