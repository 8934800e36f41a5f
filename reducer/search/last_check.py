"""The third phase of a reduction: check the result under the user's own command, and check that it fails each time."""

from dataclasses import dataclass, replace
from functools import partial

from reducer.formats.candidate import Candidate
from reducer.search import threshold, verify
from reducer.search.journal import Best
from reducer.search.state import Reduction, SearchState
from reducer.stored.findings import Threshold


@dataclass(frozen=True)
class LastCheck:
    """What the further runs of a search's result showed."""

    # This is None if the result did not show the bug under the user's command.
    verified: Best | None
    # Every repeat of the search's own run showed the bug too.
    is_steady: bool


def check(reduction: Reduction, state: SearchState) -> LastCheck:
    """The repeats run beside the verification. If the best candidate is flaky, the search's misses mean little."""
    trials = reduction.trials
    saved = reduction.journal.best
    if saved and saved.candidate.key == state.best.key and not state.is_out_of_time:
        reduction.journal.on_last_check(saved)
    repeat = trials.question("repeat", state.best, trials.with_short_wait)
    repeats = [reduction.runs.start(partial(reduction.runs.ask, repeat)) for _ in range(_repeats(reduction, state))]
    verified = save_if_verified(reduction, state)
    is_steady = all(trials.loosen_pin(each.result()).shows_bug for each in repeats)
    return LastCheck(verified, is_steady)


def save_if_verified(reduction: Reduction, state: SearchState) -> Best | None:
    """Writes `state.best` to OUT as a verified result, if it shows the bug under the user's command."""
    journal = reduction.journal
    choices = _choices(reduction, state)
    journal.show("verify", state.best)
    for candidate, thresholds in choices:
        best = verify.verify_and_save(
            state.format, candidate, reduction.trials, journal, is_derived=reduction.is_derived
        )
        if best:
            ops = state.checker.ops_of(candidate.program) if state.checker else frozenset()
            finished = not state.is_out_of_time
            journal.best = replace(best, verified=True, finished=finished, thresholds=thresholds, ops=ops)
            return journal.best
    return None


def _choices(reduction: Reduction, state: SearchState) -> list[tuple[Candidate, tuple[Threshold, ...]]]:
    """For a bug that depends on size, a candidate with sizes just above the threshold is tried first."""
    unchanged = (state.best, tuple[Threshold, ...]())
    saved = reduction.journal.best
    if saved is None or state.is_out_of_time or reduction.is_derived:
        return [unchanged]
    lowered, thresholds = threshold.lowered(state.format, state.best, saved.outcome.run.seconds, reduction.trials)
    return [(lowered, thresholds), unchanged] if thresholds else [unchanged]


def _repeats(reduction: Reduction, state: SearchState) -> int:
    """A bug that most candidates have shown is seldom flaky, and the verification is a repeat too."""
    trials = reduction.trials
    is_known_steady = reduction.is_derived and reduction.settings.tries == 1
    if state.is_out_of_time or trials.flakiness.is_flaky or is_known_steady or trials.oracle.kind.measures:
        return 0
    saved = reduction.journal.best
    is_slow = saved is not None and saved.outcome.run.seconds > 1
    return 1 if trials.seems_steady or is_slow else 2
