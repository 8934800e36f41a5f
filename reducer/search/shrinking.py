"""The second phase of a reduction: run the engine once, and keep OUT and the screen up to date as it goes."""

from collections import deque
from dataclasses import replace
from functools import partial
from typing import Any

from oracles.deadline import GRACE_SECONDS
from oracles.kinds import table as kinds
from oracles.outcome import Outcome
from reducer.formats.candidate import Candidate
from reducer.runs.scheduler import Later
from reducer.search.cause import CauseCheck
from reducer.search.edit_runner import EditRunner, Hooks
from reducer.search.engine import Engine
from reducer.search.other_failures import is_bug_of_its_own
from reducer.search.state import Reduction, SearchState
from reducer.stored.report import Gain
from reducer.wording import counted
from strategies.base import Strategy

# The last gains are kept to step back to, within these two bounds on memory.
_MOST_GAINS_KEPT = 40
_MOST_OPS_KEPT = 20_000
# After so many misses and no gain, a start that was only assumed to show the bug is run after all.
_MISSES_BEFORE_DOUBT = 5
# Nobody interrupts a run that is shorter than this, so it needs no word on whether that would be safe.
_SECONDS_WORTH_INTERRUPTING = 20


class WrongAssumption(Exception):
    """Our reprint of the input was assumed to show the bug, and does not."""


def shrink(reduction: Reduction, state: SearchState) -> SearchState:
    """Searches from `state.best` until no edit helps, or the time is up."""
    assert state.outcome.failure
    observer = _Observer(reduction, state)
    reduction.journal.show("reproduce", state.best, is_gain=True)
    engine = Engine(
        state.format,
        state.best,
        state.outcome.failure,
        reduction.trial,
        runs=reduction.runs,
        skip=reduction.settings.skip,
        deadline=_search_deadline(reduction, state.outcome),
        hooks=Hooks(
            observer.on_strategy, observer.on_gain, observer.on_miss, observer.on_clean_up, reduction.trials.learn_place
        ),
        missed=reduction.journal.missed,
        faults=reduction.faults,
    )
    engine.run()
    observer.test_assumed_start()
    _apply_late_control(reduction)
    return replace(observer.state, best=engine.best, is_out_of_time=engine.out_of_time)


def _search_deadline(reduction: Reduction, best: Outcome) -> float:
    """The search stops early enough for the last check of its result, which takes about two runs."""
    oracle = reduction.trials.oracle
    one_run = max(best.run.seconds + best.waited, oracle.kind.wait(oracle.bug))
    return reduction.settings.deadline - max(0.0, 2 * one_run - GRACE_SECONDS)


def _apply_late_control(reduction: Reduction) -> None:
    """Waits for the control runs, if those were started beside the search."""
    if reduction.start.late_control is None:
        return
    controls = reduction.start.late_control.result()
    reduction.journal.controls += [each for each in controls.findings if each not in reduction.journal.controls]
    reduction.trials.learn_from_controls(controls.oracle)


class _Observer:
    """Follows one run of the engine through its hooks."""

    def __init__(self, reduction: Reduction, state: SearchState) -> None:
        self.state = state
        self._reduction = reduction
        self._journal = reduction.journal
        self._trials = reduction.trials
        self._strategy_name = "reproduce"
        self._misses = 0
        self._started_at = self._journal.seconds
        self._saved_at = self._journal.seconds
        self._early_cause_check: Later[CauseCheck] | None = None
        # The size of a repro that is ready to file, while the user has yet to be told so.
        self._ops_to_announce: int | None = None

    def on_strategy(self, runner: EditRunner, strategy: Strategy[Any, Any]) -> None:
        self._strategy_name = strategy.name
        self._journal.show(strategy.name, runner.best)
        if self._ops_to_announce == runner.best.ops:
            self._announce_once_checked()
        control = self._reduction.start.late_control
        if control and control.is_done:
            _apply_late_control(self._reduction)
        if not strategy.opening:
            self._trials.find_phase(runner.best)

    def on_gain(self, runner: EditRunner, strategy: Strategy[Any, Any], outcome: Outcome) -> None:
        journal = self._journal
        best = runner.best
        gains = _latest([*self.state.gains, best])
        self.state = replace(self.state, best=best, outcome=outcome, gains=gains, is_assumed=False)
        runner.deadline = _search_deadline(self._reduction, outcome)
        self._trials.learn_from(outcome)
        journal.history.append(Gain(journal.runs.count, round(journal.seconds, 2), best.ops))
        journal.show(strategy.name, best, is_gain=True)
        self._save_if_conclusive(best, outcome)
        # The first gain is often small already, which makes these probes cheap.
        self._trials.find_phase(best)

    def on_miss(self, runner: EditRunner, candidate: Candidate, outcome: Outcome) -> None:
        self._journal.show(self._strategy_name, runner.best)
        self._trials.learn_from(outcome, candidate)
        self._keep_if_another_bug(candidate, outcome)
        self._misses += 1
        if self._misses > _MISSES_BEFORE_DOUBT:
            self.test_assumed_start()
        self._journal.on_change()

    def on_clean_up(self, runner: EditRunner) -> None:
        best = runner.best
        if self.state.ops_at_clean_up is not None and best.ops >= self.state.ops_at_clean_up:
            return
        self.state = replace(self.state, ops_at_clean_up=best.ops)
        self._start_cause_check(best)
        self._tell_if_ready_to_file(best)

    def test_assumed_start(self) -> None:
        """Runs a start that has been neither run nor proved by a gain."""
        if not self.state.is_assumed:
            return
        format = self.state.format
        start = self.state.best
        outcome = self._reduction.runs.ask(self._trials.question("reprint", start, self._trials.shortcuts))
        if not (outcome.shows_bug and outcome.failure and format.confirms(start, outcome.failure)):
            raise WrongAssumption
        self.state = replace(self.state, outcome=outcome, is_assumed=False)
        self._save(start, outcome)

    def _save_if_conclusive(self, best: Candidate, outcome: Outcome) -> None:
        """Candidates for a hang get a shorter wait than the user's. Now and then one gets it all, and can be saved."""
        trials = self._trials
        full_wait = trials.oracle.kind.wait(trials.oracle.bug)
        is_save_due = self._journal.seconds > self._saved_at + 10 * full_wait
        if is_save_due and not trials.is_conclusive(outcome):
            outcome = self._reduction.runs.ask(trials.question("full wait", best))
        if outcome.shows_bug and trials.is_conclusive(outcome):
            self._save(best, outcome)

    def _save(self, candidate: Candidate, outcome: Outcome) -> None:
        self._saved_at = self._journal.seconds
        self._reduction.save(self.state.format, candidate, outcome)

    def _keep_if_another_bug(self, candidate: Candidate, outcome: Outcome) -> None:
        # A format with a caveat has no verifier, so any failure may come from an invalid edit of ours.
        if self.state.format.caveat or self.state.checker is None:
            return
        pin = self._trials.oracle.pin
        if outcome.failure and pin and is_bug_of_its_own(candidate, outcome.failure, pin, self.state.checker.causes):
            self._journal.output.set_aside(candidate, outcome.failure)

    def _start_cause_check(self, best: Candidate) -> None:
        """The clean-up seldom changes which ops are left, so the last phase can usually reuse this check's run."""
        if self._early_cause_check:
            self._early_cause_check.cancel()
        checker = self.state.checker
        if checker and not self._reduction.start.original:
            self._early_cause_check = self._reduction.runs.start(partial(checker.check, best.program))

    def _tell_if_ready_to_file(self, best: Candidate) -> None:
        saved = self._journal.best
        is_saved = saved is not None and saved.candidate.key == best.key
        is_long_run = self._journal.seconds - self._started_at > _SECONDS_WORTH_INTERRUPTING
        if not (is_saved and is_long_run):
            return
        self._ops_to_announce = best.ops
        # With a second core, the search does not wait for the cause check, and a later hook tells the user.
        if self._reduction.runs.jobs == 1 and self._early_cause_check:
            self._early_cause_check.result()
        self._announce_once_checked()

    def _announce_once_checked(self) -> None:
        ops = self._ops_to_announce
        if ops is None or (self._early_cause_check and not self._early_cause_check.is_done):
            return
        self._ops_to_announce = None
        if self._is_confirmed_same_bug():
            self._reduction.note(
                f"{self._journal.output.out} is good enough to file: it shows the bug in {counted(ops, 'op')}, "
                "and no more ops can be removed. The remaining time goes into smaller sizes, and into removing your "
                "own names and values."
            )

    def _is_confirmed_same_bug(self) -> bool:
        """A failure that says little about its cause counts only once the cause check has passed."""
        oracle = self._trials.oracle
        if oracle.pin is None or oracle.bug.any_match:
            return False
        cause_holds = self._early_cause_check.result().holds if self._early_cause_check else None
        if cause_holds is False:
            return False
        return not kinds.of(oracle.pin).weakness(oracle.pin, bool(cause_holds))


def _latest(gains: list[Candidate]) -> tuple[Candidate, ...]:
    kept = deque(gains, maxlen=_MOST_GAINS_KEPT)
    while len(kept) > 1 and sum(each.ops for each in kept) > _MOST_OPS_KEPT:
        kept.popleft()
    return tuple(kept)
