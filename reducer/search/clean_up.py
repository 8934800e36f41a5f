"""The clean-up of names, sizes and values, whose edits seldom lose the bug and so are tested many at once.

Each edit is stacked on the one before, and only the top of the stack is run. If that loses the bug, a binary search
finds the first edit that does. A strategy's `odds` are the chance that one of its edits keeps the bug.

While a run goes on, a free core starts the run that would follow its likelier verdict.
"""

import itertools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from oracles.process import Limits
from reducer.formats.candidate import Candidate
from reducer.runs.scheduler import Scheduler
from reducer.search.edit_runner import EditRunner, RunningEdit
from reducer.search.edits import Cursor, Edit
from strategies.base import Strategy

# A stack grows while the chance that all its edits keep the bug is at least this.
_LEAST_ODDS_OF_A_STACK = 0.4
# An edit with lower odds than this is shown to the verifier before anything is stacked on it.
_ODDS_THAT_NEED_NO_VERIFIER = 0.95
_VERIFIER_SECONDS = 120


@dataclass(frozen=True)
class _StackSearch:
    """Where the binary search in one stack stands. The next run is of its lowest `height` edits."""

    stack: Sequence[Edit]
    # By the name of each strategy. A strategy's odds are halved with each of its edits that loses the bug.
    odds: Mapping[str, float]
    height: int
    # The lowest `good` edits keep the bug, and the lowest `bad` edits lose it.
    good: int
    bad: int

    @property
    def edit(self) -> Edit:
        return replace(self.stack[self.height - 1], is_stacked=self.height > self.good + 1)

    @cached_property
    def _odds_by_height(self) -> list[float]:
        """The chance that so many edits keep the bug. The last entry is for one more than the stack has."""
        odds = (self.odds[edit.strategy.name] for edit in self.stack)
        return [1.0, *itertools.accumulate(odds, operator.mul), 0.0]

    @property
    def is_likely_gain(self) -> bool:
        odds = self._odds_by_height
        return 2 * odds[self.height] >= odds[self.good] + odds[self.bad]

    def after(self, *, is_gain: bool) -> "_StackSearch":
        """The height is 0 once the search is over."""
        good = self.height if is_gain else self.good
        bad = self.bad if is_gain else self.height
        # The next run halves the probability that is left, not the number of edits.
        odds = self._odds_by_height
        halfway = (odds[good] + odds[min(bad, len(self.stack))]) / 2
        height = min(range(good + 1, bad), key=lambda n: abs(odds[n] - halfway), default=0)
        return replace(self, height=height, good=good, bad=bad)


@dataclass(frozen=True)
class _Guess:
    """What follows if the running edit has the verdict that we expect. Nothing does at the end of the clean-up."""

    is_gain: bool
    search: _StackSearch | None
    running: RunningEdit | None


class CleanUp:
    """One pass of the clean-up strategies over the best candidate."""

    def __init__(self, runner: EditRunner, strategies: Sequence[Strategy[Any, Any]], runs: Scheduler) -> None:
        self._runner = runner
        self._strategies = list(strategies)
        self._runs = runs

    def run(self) -> bool:
        """Says whether the best candidate has changed."""
        runner = self._runner
        if not self._strategies or runner.out_of_time:
            return False
        runner.hooks.on_clean_up(runner)
        runner.edits.abandon_missed_cuts()
        key_before = runner.best.key
        odds = {strategy.name: strategy.odds or 0 for strategy in self._strategies}
        search = self._new_search(runner.first_cursor(self._strategies[0], runner.best), odds)
        running = None
        while search and not runner.out_of_time:
            search, running = self._take_verdict(search, running or runner.start(search.edit))
        runner.cancel([running] if running else [])
        return runner.best.key != key_before

    def _take_verdict(
        self, search: _StackSearch, running: RunningEdit
    ) -> tuple[_StackSearch | None, RunningEdit | None]:
        """Waits for a run. Returns how the search goes on, and its next run if that has been started already."""
        runner = self._runner
        runner.hooks.on_strategy(runner, running.edit.strategy)
        guess = None
        unwanted = [running]
        try:
            runner.wait_briefly([running])
            while not running.outcome.done():
                if runner.out_of_time:
                    return None, None
                if guess is None and self._runs.spare_cores:
                    guess = self._guess(search)
                    unwanted += [guess.running] if guess.running else []
                runner.wait_briefly([running])
            is_gain = runner.record(running)
            unwanted.remove(running)
            if guess and guess.is_gain == is_gain:
                unwanted.clear()
                return guess.search, guess.running
        finally:
            runner.cancel(unwanted)
        return self._next_search(search, is_gain=is_gain), None

    def _guess(self, search: _StackSearch) -> _Guess:
        following = self._next_search(search, is_gain=search.is_likely_gain)
        return _Guess(search.is_likely_gain, following, self._runner.start(following.edit) if following else None)

    def _next_search(self, search: _StackSearch, *, is_gain: bool) -> _StackSearch | None:
        """The search after a verdict: within the same stack, or in a new one on top of the edits that kept the bug."""
        search = search.after(is_gain=is_gain)
        if search.height:
            return search
        if search.good == len(search.stack):
            top = search.stack[-1]
            return self._new_search(top.cursor.after_gain(top.candidate, top.cursor.context), search.odds)
        miss = search.stack[search.good]
        name = miss.strategy.name
        odds = {**search.odds, name: search.odds[name] / 2}
        return self._new_search(miss.cursor.after_miss(), odds, missed_key=miss.candidate.key)

    def _new_search(self, cursor: Cursor, odds: Mapping[str, float], missed_key: str = "") -> _StackSearch | None:
        """`missed_key` is a candidate to leave out. Its miss may be only a guess so far, and so not on record."""
        stack = self._next_stack(cursor, odds, missed_key)
        return _StackSearch(stack, odds, height=len(stack), good=0, bad=len(stack) + 1) if stack else None

    def _next_stack(self, cursor: Cursor, odds: Mapping[str, float], missed_key: str) -> list[Edit]:
        runner = self._runner
        stack: list[Edit] = []
        odds_of_stack = 1.0
        later_strategies = self._strategies[self._strategies.index(cursor.strategy) + 1 :]
        while not runner.out_of_time:
            edit = runner.edits.next(cursor)
            if edit is None:
                if not later_strategies:
                    break
                cursor = runner.first_cursor(later_strategies.pop(0), cursor.base)
                continue
            if edit.candidate.key == missed_key:
                cursor = edit.cursor.after_miss()
                continue
            odds_with_edit = odds_of_stack * odds[edit.strategy.name]
            if stack and odds_with_edit < _LEAST_ODDS_OF_A_STACK:
                break
            needs_verifier = (edit.strategy.odds or 0) < _ODDS_THAT_NEED_NO_VERIFIER
            if needs_verifier and not self._is_valid(edit.candidate):
                runner.edits.record_miss(edit, was_run=False)
                cursor = edit.cursor.after_miss()
                continue
            stack.append(edit)
            odds_of_stack = odds_with_edit
            cursor = edit.cursor.after_gain(edit.candidate, cursor.context)
        return stack

    def _is_valid(self, candidate: Candidate) -> bool:
        with candidate.placed() as (file, _):
            return self._runner.format.is_valid(candidate, file, Limits(_VERIFIER_SECONDS))
