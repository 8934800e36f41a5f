"""The clean-up of names, sizes and values, whose edits seldom lose the bug and so are tested many at once.

Each edit is stacked on the one before, and only the top of the stack is run. If that loses the bug, a binary search
finds the first edit that does. A strategy's `odds` are the chance that one of its edits keeps the bug.
"""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oracles.process import Limits
from reducer.formats.candidate import Candidate
from reducer.search.edit_runner import EditRunner
from reducer.search.edits import Cursor, Edit
from strategies.base import Strategy

# A stack grows while the chance that all its edits keep the bug is at least this.
_LEAST_ODDS_OF_A_STACK = 0.4
# An edit with lower odds than this is shown to the verifier before anything is stacked on it.
_ODDS_THAT_NEED_NO_VERIFIER = 0.95
_VERIFIER_SECONDS = 120


class CleanUp:
    """One pass of the clean-up strategies over the best candidate."""

    def __init__(self, runner: EditRunner, strategies: Sequence[Strategy[Any, Any]]) -> None:
        self._runner = runner
        self._strategies = list(strategies)
        self._odds = {strategy.name: strategy.odds or 0 for strategy in strategies}

    def run(self) -> bool:
        """Says whether the best candidate has changed."""
        runner = self._runner
        if not self._strategies or runner.out_of_time:
            return False
        runner.hooks.on_clean_up(runner)
        runner.edits.abandon_missed_cuts()
        key_before = runner.best.key
        cursor = runner.first_cursor(self._strategies[0], runner.best)
        while not runner.out_of_time:
            stack = self._next_stack(cursor)
            if not stack:
                break
            miss = self._first_miss(stack)
            if miss:
                self._odds[miss.strategy.name] /= 2
                cursor = miss.cursor.after_miss()
            else:
                cursor = stack[-1].cursor.after_gain(runner.best, runner.context())
        return runner.best.key != key_before

    def _next_stack(self, cursor: Cursor) -> list[Edit]:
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
            odds_with_edit = odds_of_stack * self._odds[edit.strategy.name]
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

    def _first_miss(self, stack: list[Edit]) -> Edit | None:
        """The first edit that loses the bug. The edits below it become the best candidate."""
        runner = self._runner
        odds = (self._odds[edit.strategy.name] for edit in stack)
        odds_by_height = [1.0, *itertools.accumulate(odds, operator.mul)]
        # The lowest `good` edits keep the bug, and the lowest `bad` edits lose it.
        good = 0
        bad = len(stack) + 1
        height = len(stack)
        while good + 1 < bad and not runner.out_of_time:
            edit = stack[height - 1]
            runner.hooks.on_strategy(runner, edit.strategy)
            if self._is_gain(replace(edit, is_stacked=height > good + 1)):
                good = height
            else:
                bad = height
            # The next run halves the probability that is left, not the number of edits.
            halfway = (odds_by_height[good] + odds_by_height[min(bad, len(stack))]) / 2
            height = min(range(good + 1, bad), key=lambda n: abs(odds_by_height[n] - halfway), default=0)
        return stack[bad - 1] if bad <= len(stack) else None

    def _is_gain(self, edit: Edit) -> bool:
        runner = self._runner
        running = runner.start(edit)
        try:
            while not running.outcome.done() and not runner.out_of_time:
                runner.wait_briefly([running])
            return running.outcome.done() and runner.record(running)
        finally:
            running.cancel.set()

    def _is_valid(self, candidate: Candidate) -> bool:
        with candidate.placed() as (file, _):
            return self._runner.format.is_valid(candidate, file, Limits(_VERIFIER_SECONDS))
