"""The search, one for all formats. It tries the strategies' edits until none makes the program smaller.

A *gain* is a smaller candidate that keeps the bug, and a *miss* is one that loses it.
"""

import math
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from oracles.standalone.failure import Failure
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs.scheduler import Scheduler
from reducer.search.clean_up import CleanUp
from reducer.search.edit_runner import EditRunner, Hooks, RunningEdit, Trial
from reducer.search.edits import Cursor, Edit, Edits
from reducer.search.faults import StrategyFaults
from strategies.base import Strategy

# With at most this many ops, a strategy is cheap to prepare, so it may start while the last one's edits still run.
_FEW_OPS = 50
# A candidate that takes less CPU time than this to build is worth building even if it may never be used.
_CHEAP_BUILD_SECONDS = 0.05


class Engine:
    """One search, from `start` to `best`."""

    def __init__(
        self,
        format: Format,
        start: Candidate,
        failure: Failure,
        trial: Trial,
        *,
        runs: Scheduler | None = None,
        skip: Sequence[str] = (),
        deadline: float = math.inf,
        hooks: Hooks | None = None,
        missed: set[str] | None = None,
        faults: StrategyFaults | None = None,
    ) -> None:
        """`missed` holds the keys of candidates that are known to lose the bug. The search adds to it."""
        edits = Edits(format, set() if missed is None else missed)
        faults = faults or StrategyFaults()
        self._runner = EditRunner(format, start, failure, trial, edits, faults, hooks or Hooks(), deadline)
        self._runs = runs or Scheduler(1)
        strategies = [strategy for strategy in format.strategies if strategy.name not in skip]
        self._main = [each for each in strategies if each.odds is None and not each.polish]
        self._polish = [each for each in strategies if each.odds is None and each.polish]
        self._clean_up = [each for each in strategies if each.odds is not None]
        self._last_build_seconds = 0.0

    @property
    def best(self) -> Candidate:
        return self._runner.best

    @property
    def out_of_time(self) -> bool:
        return self._runner.out_of_time

    def run(self) -> None:
        """The main strategies go first, then the polishing ones, then the clean-up. A gain starts that order again."""
        with self._runner.threads(self._runs.jobs):
            while True:
                while self._round(self._main):
                    self._main.sort(key=lambda strategy: -self._runner.success_rate(strategy))
                if self._round(self._polish):
                    continue
                if not CleanUp(self._runner, self._clean_up, self._runs).run():
                    break
                if not self._round(self._main + self._polish):
                    break

    def _round(self, strategies: Sequence[Strategy[Any, Any]]) -> bool:
        """Gives each strategy one turn, and says whether any had a gain."""
        runner = self._runner
        key_before = runner.best.key
        gain = self._next_gain(None, strategies)
        while gain:
            cursor = gain.cursor.after_gain(runner.best, runner.context())
            gain = self._next_gain(cursor, strategies[strategies.index(gain.strategy) + 1 :])
        return runner.best.key != key_before

    def _next_gain(self, cursor: Cursor | None, later_strategies: Sequence[Strategy[Any, Any]]) -> Edit | None:
        """Runs the edits from `cursor` on, and then those of the later strategies, until one is a gain.

        To fill the cores, each edit is built as if those that still run will miss. Their verdicts are taken in the
        order in which they started, so the result is the same as with one job.
        """
        runner = self._runner
        waiting_strategies = deque(later_strategies)
        running = deque[RunningEdit]()
        # This edit is built but not started. It is held back while a running edit could make its run needless.
        held: Edit | None = None
        try:
            while not runner.out_of_time:
                if running and running[0].outcome.done():
                    finished = running.popleft()
                    if runner.record(finished):
                        return finished.edit
                    if held and held.is_answered_by(finished.edit):
                        # Building it again skips it if that run did answer it.
                        cursor = held.cursor
                        held = None
                elif held and not any(held.is_answered_by(each.edit) for each in running):
                    running.append(runner.start(held))
                    cursor = held.cursor.after_miss()
                    held = None
                elif cursor and self._may_build_another(running):
                    held = self._build_next(cursor)
                    cursor = None
                elif waiting_strategies and not cursor and not held and self._may_start_strategy(running):
                    cursor = self._start_strategy(waiting_strategies.popleft())
                elif running:
                    runner.wait_briefly(running)
                else:
                    break
            return None
        finally:
            runner.cancel(running)

    def _build_next(self, cursor: Cursor) -> Edit | None:
        started = time.thread_time()
        edit = self._runner.edits.next(cursor)
        self._last_build_seconds = time.thread_time() - started
        return edit

    def _start_strategy(self, strategy: Strategy[Any, Any]) -> Cursor:
        runner = self._runner
        runner.hooks.on_strategy(runner, strategy)
        cursor = runner.first_cursor(strategy, runner.best)
        # It is the same program, now with the types or values that were computed for this strategy.
        runner.best = cursor.base
        return cursor

    def _may_start_strategy(self, running: Sequence[RunningEdit]) -> bool:
        return self._may_build_another(running) and (not running or self.best.ops <= _FEW_OPS)

    def _may_build_another(self, running: Sequence[RunningEdit]) -> bool:
        """A further edit is wasted if a running one is a gain, so it is built only for an idle core."""
        if not running:
            return True
        finished = [each for each in running if each.outcome.done()]
        if any(each.outcome.result().shows_bug for each in finished):
            return False
        is_cheap = self._last_build_seconds < _CHEAP_BUILD_SECONDS
        gains_are_rare = self._runner.misses_in_a_row > 2
        has_idle_core = len(running) - len(finished) <= self._runs.spare_cores
        return has_idle_core and (is_cheap or gains_are_rare)
