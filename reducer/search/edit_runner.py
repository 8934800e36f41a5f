"""Runs edits in the background, and keeps the smallest candidate that has shown the bug."""

import contextlib
import contextvars
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from oracles.outcome import Outcome, Verdict
from oracles.standalone.failure import Failure
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.search.edits import Cursor, Edit, Edits
from reducer.search.faults import StrategyFaults
from strategies.base import Strategy

# Tests one candidate. The event is set once its verdict is no longer wanted.
Trial = Callable[[Format, Candidate, threading.Event], Outcome]

_LONGEST_WAIT = 0.1


@dataclass(frozen=True)
class Hooks:
    """What a search tells its caller. A gain is a candidate that kept the bug, and a miss is one that lost it."""

    on_strategy: Callable[["EditRunner", Strategy[Any, Any]], None] = lambda *_: None
    on_gain: Callable[["EditRunner", Strategy[Any, Any], Outcome], None] = lambda *_: None
    on_miss: Callable[["EditRunner", Candidate, Outcome], None] = lambda *_: None
    # No more ops can be removed, and the clean-up of names, sizes and values begins.
    on_clean_up: Callable[["EditRunner"], None] = lambda *_: None
    # An edit that only renames has changed the failure. The answer is the verdict on that run, judged anew.
    on_renamed: Callable[[Outcome], Outcome] = lambda outcome: outcome


@dataclass(frozen=True, eq=False)
class RunningEdit:
    """An edit whose trial has been started."""

    edit: Edit
    outcome: Future[Outcome]
    cancel: threading.Event


@dataclass
class EditRunner:
    """The state of one search. Trials run in other threads, but only the search's own thread changes it."""

    format: Format
    best: Candidate
    failure: Failure
    trial: Trial
    edits: Edits
    faults: StrategyFaults
    hooks: Hooks
    deadline: float
    misses_in_a_row: int = 0
    _runs_by_strategy: Counter[str] = field(default_factory=Counter)
    _gains_by_strategy: Counter[str] = field(default_factory=Counter)
    # These edits were still running when an earlier one became the best, so their verdicts were not used.
    _cancelled: list[RunningEdit] = field(default_factory=list)
    # If the search builds one of these candidates again, it needs no run. Some were cancelled, and showed the bug all
    # the same. The others are stacks that missed, perhaps through no fault of their top edit.
    _known_outcomes: dict[str, Outcome] = field(default_factory=dict)
    _pool: ThreadPoolExecutor = field(init=False)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    @contextlib.contextmanager
    def threads(self, jobs: int) -> Iterator[None]:
        """Edits can be started within this block."""
        # Cancelled trials take a moment to stop, and must not keep new ones waiting for a thread.
        with ThreadPoolExecutor(2 * jobs) as self._pool:
            yield
        self._collect_cancelled()

    def context(self) -> Any:
        """What the format tells its strategies about the best candidate and its failure."""
        return self.format.context(self.best, self.failure)

    def first_cursor(self, strategy: Strategy[Any, Any], base: Candidate) -> Cursor:
        with self.faults.contained(strategy):
            base = self.format.prepare(base, strategy)
        return Cursor.first(strategy, base, self.context(), self.faults)

    def success_rate(self, strategy: Strategy[Any, Any]) -> float:
        return self._gains_by_strategy[strategy.name] / (1 + self._runs_by_strategy[strategy.name])

    def start(self, edit: Edit) -> RunningEdit:
        self._collect_cancelled()
        cancel = threading.Event()
        known = self._known_outcomes.get(edit.candidate.key)

        def trial() -> Outcome:
            return self.trial(self.format, edit.candidate, cancel) if known is None else known

        return RunningEdit(edit, self._pool.submit(contextvars.copy_context().run, trial), cancel)

    def wait_briefly(self, running: Sequence[RunningEdit]) -> None:
        """Returns when any of them ends, or soon enough for the caller to notice the deadline or a free core."""
        first, *others = running
        unfinished = [each.outcome for each in others if not each.outcome.done()]
        seconds_left = max(0.0, self.deadline - time.monotonic())
        wait([first.outcome, *unfinished], min(_LONGEST_WAIT, seconds_left), FIRST_COMPLETED)

    def record(self, finished: RunningEdit) -> bool:
        """Takes an edit's verdict, and says whether it is a gain. A gain becomes the best candidate."""
        edit = finished.edit
        outcome = finished.outcome.result()
        if edit.strategy.only_renames and not edit.is_stacked and outcome.verdict is Verdict.OTHER_FAILURE:
            outcome = self.hooks.on_renamed(outcome)
        was_run = outcome.verdict is not Verdict.COULD_NOT_TEST or outcome.run.seconds > 0
        self._runs_by_strategy[edit.strategy.name] += was_run
        if not outcome.shows_bug:
            if edit.is_stacked and was_run:
                self._known_outcomes[edit.candidate.key] = outcome
            self.misses_in_a_row += was_run
            self.edits.record_miss(edit, was_run=was_run, passed=outcome.passes)
            self.hooks.on_miss(self, edit.candidate, outcome)
            return False
        assert outcome.failure
        self._gains_by_strategy[edit.strategy.name] += 1
        self.best = edit.candidate
        self.failure = outcome.failure
        self.misses_in_a_row = 0
        self.hooks.on_gain(self, edit.strategy, outcome)
        return True

    def cancel(self, running: Sequence[RunningEdit]) -> None:
        for each in running:
            each.cancel.set()
        self._cancelled += running

    def _collect_cancelled(self) -> None:
        """A cancelled trial may have run to its end, and met the bug or another failure."""
        for each in [each for each in self._cancelled if each.outcome.done()]:
            self._cancelled.remove(each)
            outcome = each.outcome.result()
            if outcome.shows_bug:
                self._known_outcomes[each.edit.candidate.key] = outcome
            elif outcome.failure:
                self.hooks.on_miss(self, each.edit.candidate, outcome)
