"""The engine, one for all formats: it tries what the strategies offer until nothing helps, in as few runs as it can."""

import contextvars
import itertools
import math
import operator
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

from oracles.outcome import Outcome, Verdict
from oracles.process import Limits
from oracles.standalone.failure import Failure
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs.scheduler import Scheduler
from reducer.search.edits import Edit, Edits, Place
from reducer.search.faults import StrategyFaults
from strategies.base import Strategy

Trial = Callable[[Format, Candidate, threading.Event], Outcome]
_WORTH_JOINING = 0.4  # edits are tried as one while all of them together have these odds
_SURELY_VALID = 0.95  # odds
_VERIFIER_SECONDS = 120
_FEW_OPS = 50  # with no more, a strategy is cheap to prepare, and may start while the last one's tries still run
_CHEAP_TO_BUILD = 0.05  # seconds


@dataclass(frozen=True)
class Hooks:
    """What the engine tells its caller."""

    on_strategy: Callable[["Engine", Strategy[Any, Any]], None] = lambda *_: None
    on_gain: Callable[["Engine", Outcome], None] = lambda *_: None
    on_miss: Callable[["Engine", Candidate, Outcome], None] = lambda *_: None
    on_clean_up: Callable[["Engine"], None] = lambda *_: None  # no more ops can go as things are


@dataclass(frozen=True, eq=False)
class _Flight:
    """A candidate that is being run."""

    edit: Edit
    outcome: Future[Outcome]
    cancel: threading.Event


class Engine:
    """One search, from `start` to `best`."""

    def __init__(
        self, format: Format, start: Candidate, failure: Failure, trial: Trial,
        *, runs: Scheduler | None = None, skip: Sequence[str] = (), deadline: float = math.inf,
        hooks: Hooks | None = None, missed: set[str] | None = None, faults: StrategyFaults | None = None,
    ) -> None:  # fmt: skip
        self.format, self.best, self.failure = format, start, failure
        self.deadline = deadline
        self._trial, self._runs, self._hooks = trial, runs or Scheduler(1), hooks or Hooks()
        self._faults = faults or StrategyFaults()
        strategies = [strategy for strategy in format.strategies if strategy.name not in skip]
        self._main = [each for each in strategies if each.odds is None and not each.polish]
        self._polish = [each for each in strategies if each.odds is None and each.polish]
        self._clean_up = [each for each in strategies if each.odds is not None]
        self._edits = Edits(format, set() if missed is None else missed)
        self._hits: dict[str, Outcome] = {}  # of candidates that showed the bug, but were overtaken
        self._overtaken: list[_Flight] = []
        self._tries, self._gains = Counter[str](), Counter[str]()  # by strategy
        self._misses_in_a_row = 0
        self._seconds_to_build = 0.0  # of our own CPU time, for the last candidate

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def run(self) -> None:
        with ThreadPoolExecutor(2 * self._runs.jobs) as self._pool:
            while True:
                while self._round(self._main):
                    self._main.sort(key=lambda each: -self._gains[each.name] / (1 + self._tries[each.name]))
                if not self._round(self._polish) and not (
                    self._cleaned_up() and self._round(self._main + self._polish)
                ):
                    break
        self._collect_overtaken()

    def _round(self, strategies: Sequence[Strategy[Any, Any]]) -> bool:
        before, place, later = self.best.key, None, list(strategies)
        while gain := self._first_gain(place, later):
            place, later = gain.place.after_gain(self.best, self._context()), list(strategies)
            del later[: later.index(gain.place.strategy) + 1]
        return self.best.key != before

    def _first_gain(self, place: Place | None, later: list[Strategy[Any, Any]]) -> Edit | None:
        """Runs the edits from `place` on, and then those of the `later` strategies, until one shows the bug.

        Each is made as if those before it had missed. Runs side by side count in their order, as with one job.
        """
        flights = deque[_Flight]()
        upcoming: Edit | None = None  # it waits for a flight that may make its run needless
        try:
            while not self.out_of_time:
                if flights and flights[0].outcome.done():
                    if self._landed(flight := flights.popleft()):
                        return flight.edit
                    if upcoming and upcoming.is_answered_by(flight.edit):
                        place, upcoming = upcoming.place, None
                elif upcoming and not any(upcoming.is_answered_by(flight.edit) for flight in flights):
                    flights.append(self._launched(upcoming))
                    place, upcoming = upcoming.place.after_miss(), None
                elif place and self._has_room(flights):
                    started = time.thread_time()
                    upcoming, place = self._edits.next(place), None
                    self._seconds_to_build = time.thread_time() - started
                elif (
                    later
                    and not (place or upcoming)
                    and self._has_room(flights)
                    and (not flights or self.best.ops <= _FEW_OPS)
                ):
                    self._hooks.on_strategy(self, strategy := later.pop(0))
                    place = self._place(strategy, self.best)
                    self.best = place.base
                elif flights:
                    self._wait(flights)
                else:
                    break
            return None
        finally:
            for flight in flights:
                flight.cancel.set()
            self._overtaken += flights

    def _has_room(self, flights: Sequence[_Flight]) -> bool:
        """A try that follows another is wasted if that one is a gain. So it is made only for a core that has nothing
        else to do, and a large one only once gains have got rare."""
        running = sum(not flight.outcome.done() for flight in flights)
        if any(flight.outcome.done() and flight.outcome.result().shows_bug for flight in flights):
            return False
        is_worth_it = self._seconds_to_build < _CHEAP_TO_BUILD or self._misses_in_a_row > 2
        return not flights or (is_worth_it and running <= self._runs.spare_cores)

    def _launched(self, edit: Edit) -> _Flight:
        self._collect_overtaken()
        cancel, known = threading.Event(), self._hits.get(edit.candidate.key)

        def trial() -> Outcome:
            return self._trial(self.format, edit.candidate, cancel) if known is None else known

        return _Flight(edit, self._pool.submit(contextvars.copy_context().run, trial), cancel)

    def _wait(self, flights: Sequence[_Flight]) -> None:
        if not flights[0].outcome.done():
            running = [flight.outcome for flight in flights if not flight.outcome.done() or flight is flights[0]]
            wait(running, min(0.1, max(0.0, self.deadline - time.monotonic())), FIRST_COMPLETED)

    def _landed(self, flight: _Flight) -> bool:
        edit, outcome = flight.edit, flight.outcome.result()
        was_run = outcome.verdict is not Verdict.COULD_NOT_TEST or outcome.run.seconds > 0
        self._tries[edit.place.strategy.name] += was_run
        if outcome.shows_bug:
            assert outcome.failure
            self._gains[edit.place.strategy.name] += 1
            self.best, self.failure, self._misses_in_a_row = edit.candidate, outcome.failure, 0
            self._hooks.on_gain(self, outcome)
        else:
            self._misses_in_a_row += was_run
            self._edits.failed(edit, was_run=was_run, passed=outcome.passes)
            self._hooks.on_miss(self, edit.candidate, outcome)
        return outcome.shows_bug

    def _collect_overtaken(self) -> None:
        """Some had run to their end, and met the bug or another."""
        for flight in [flight for flight in self._overtaken if flight.outcome.done()]:
            self._overtaken.remove(flight)
            if (outcome := flight.outcome.result()).shows_bug:
                self._hits[flight.edit.candidate.key] = outcome
            elif outcome.failure:
                self._hooks.on_miss(self, flight.edit.candidate, outcome)

    def _context(self) -> Any:
        return self.format.context(self.best, self.failure)

    def _cleaned_up(self) -> bool:
        """Each edit is made on the one before, and only the last is run. If that fails, the first to fail is sought."""
        if not self._clean_up or self.out_of_time:
            return False
        self._hooks.on_clean_up(self)
        self._edits.settle()
        before, odds = self.best.key, {each.name: each.odds or 0 for each in self._clean_up}
        place: Place | None = self._place(self._clean_up[0], self.best)
        while place and not self.out_of_time and (chain := self._chain(place, odds)):
            if failed := self._first_to_fail(chain, odds):
                odds[failed.place.strategy.name] /= 2
                place = failed.place.after_miss()
            else:
                place = chain[-1].place.after_gain(self.best, self._context())
        return self.best.key != before

    def _place(self, strategy: Strategy[Any, Any], base: Candidate) -> Place:
        with self._faults.contained(strategy):
            base = self.format.prepare(base, strategy)
        return Place.first(strategy, base, self._context(), self._faults)

    def _chain(self, place: Place, odds: dict[str, float]) -> list[Edit]:
        chain, together = list[Edit](), 1.0
        later = iter(self._clean_up[self._clean_up.index(place.strategy) + 1 :])
        while not self.out_of_time:
            strategy = place.strategy
            if not (edit := self._edits.next(place)):
                if not (following := next(later, None)):
                    break
                place = self._place(following, place.base)
            elif chain and together * odds[strategy.name] < _WORTH_JOINING:
                break
            elif (strategy.odds or 0) < _SURELY_VALID and not self._is_valid(edit.candidate):
                self._edits.failed(edit, was_run=False)
                place = edit.place.after_miss()
            else:
                chain.append(edit)
                together *= odds[strategy.name]
                place = edit.place.after_gain(edit.candidate, place.context)
        return chain

    def _first_to_fail(self, chain: list[Edit], odds: dict[str, float]) -> Edit | None:
        """Binary-searches for the first edit that loses the bug, weighted by odds. Keeps the edits before it."""
        holds = [1.0, *itertools.accumulate((odds[edit.place.strategy.name] for edit in chain), operator.mul)]
        good, bad, count = 0, len(chain) + 1, len(chain)  # so many edits are known to hold, and not to
        while good + 1 < bad and not self.out_of_time:
            edit = chain[count - 1]
            self._hooks.on_strategy(self, edit.place.strategy)
            good, bad = (count, bad) if self._holds(edit, is_alone=count == good + 1) else (good, count)
            half = (holds[good] + holds[min(bad, len(chain))]) / 2
            count = min(range(good + 1, bad), key=lambda n: abs(holds[n] - half), default=0)
        return chain[bad - 1] if bad <= len(chain) else None

    def _holds(self, edit: Edit, is_alone: bool) -> bool:
        flight = self._launched(edit if is_alone else replace(edit, is_joined=True))
        try:
            while not (flight.outcome.done() or self.out_of_time):
                self._wait([flight])
            return flight.outcome.done() and self._landed(flight)
        finally:
            flight.cancel.set()

    def _is_valid(self, candidate: Candidate) -> bool:
        with candidate.placed() as (file, _):
            return self.format.is_valid(candidate, file, Limits(_VERIFIER_SECONDS))
