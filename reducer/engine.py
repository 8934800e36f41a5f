"""The engine, one for all formats: it tries what the strategies offer, side by side, until nothing helps."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from oracles.outcome import Outcome
from oracles.standalone.failure import Failure
from reducer.formats.base import Candidate, Format
from strategies.base import Strategy
from strategies.search import Plan

_FEW_OPS = 12
Chunk = Sequence[Hashable]
Trial = Callable[[Format, Candidate, threading.Event], Outcome]


@dataclass(frozen=True)
class Hooks:
    """What the engine tells its caller."""

    on_strategy: Callable[["Engine", Strategy[Any, Any]], None] = lambda *_: None
    on_gain: Callable[["Engine", Outcome], None] = lambda *_: None
    on_miss: Callable[["Engine", Candidate, Outcome], None] = lambda *_: None


@dataclass(eq=False)
class _Flight:
    """A candidate that is being run."""

    chunk: Chunk
    candidate: Candidate
    cancel: threading.Event = field(default_factory=threading.Event)


class Engine:
    """One search, from `start` to `best`."""

    def __init__(
        self, format: Format, start: Candidate, failure: Failure, trial: Trial,
        *, jobs: int = 1, skip: Sequence[str] = (), deadline: float = math.inf, hooks: Hooks | None = None,
        missed: set[str] | None = None,
    ) -> None:  # fmt: skip
        self.format, self.best, self.failure = format, start, failure
        self._trial, self._jobs, self._deadline, self._hooks = trial, jobs, deadline, hooks or Hooks()
        self._strategies = [strategy for strategy in format.strategies if strategy.name not in skip]
        self._missed = set() if missed is None else missed  # candidates, by key
        self._hits: dict[str, Outcome] = {}  # those that showed the bug, but were overtaken
        self._spent: set[Hashable] = set()  # edits that failed, each with its surroundings at the time
        self._tries, self._gains = Counter[str](), Counter[str]()  # by strategy

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def run(self) -> None:
        with ThreadPoolExecutor(self._jobs) as self._pool:
            while True:
                while self._round(polish=False):
                    self._strategies.sort(key=self._payoff, reverse=True)
                if not self._round(polish=True):
                    return

    def _payoff(self, strategy: Strategy[Any, Any]) -> float:
        """Polish keeps its order, in which names go last."""
        return 0 if strategy.polish else self._gains[strategy.name] / (1 + self._tries[strategy.name])

    def _edit(self, strategy: Strategy[Any, Any], chunk: Chunk) -> Hashable:
        """An edit that failed is worth another try once something near it has changed. At the end, all is near."""
        near = self.format.surroundings(self.best, chunk[0]) if len(chunk) == 1 and self.best.ops > _FEW_OPS else None
        return strategy.name, tuple(chunk), self.best.skeleton if near is None else near

    def _round(self, polish: bool) -> bool:
        before = self.best.key
        for strategy in self._strategies:
            if strategy.polish == polish and not self.out_of_time:
                self._hooks.on_strategy(self, strategy)
                self.best = self.format.prepare(self.best, strategy)
                self._search(strategy)
        return self.best.key != before

    def _search(self, strategy: Strategy[Any, Any]) -> None:
        context = self.format.context(self.best, self.failure)
        plan = Plan(strategy.search, strategy.sites(self.best.program, context))
        flights: dict[Future[Outcome], _Flight] = {}
        try:
            while not self.out_of_time:
                best = self.best
                if len(flights) < self._jobs and (chunk := plan.next()):
                    self._launch(strategy, chunk, context, flights)
                elif flights:
                    self._land(strategy, flights)
                else:
                    return
                if self.best is not best:
                    context = self.format.context(self.best, self.failure)
                    plan.update(strategy.sites(self.best.program, context))
                    self._overtake(strategy, context, plan, flights)
        finally:
            for flight in flights.values():
                flight.cancel.set()

    def _build(self, strategy: Strategy[Any, Any], chunk: Chunk, context: Any) -> Candidate | None:
        program = strategy.apply(self.best.program, chunk, context)
        candidate = None if program is None else self.format.candidate(program)
        if candidate and candidate.size < self.best.size and candidate.key not in self._missed:
            return candidate if self.format.admits(candidate) else None
        return None

    def _launch(
        self,
        strategy: Strategy[Any, Any],
        chunk: Chunk,
        context: Any,
        flights: dict[Future[Outcome], _Flight],
    ) -> None:
        edit = self._edit(strategy, chunk)
        if edit in self._spent:
            return
        candidate = self._build(strategy, chunk, context)
        if candidate is None:
            self._spent.add(edit)
        elif candidate.key in self._hits:
            self._accept(candidate, self._hits[candidate.key])
        elif all(f.candidate.key != candidate.key or f.cancel.is_set() for f in flights.values()):
            flight = _Flight(chunk, candidate)
            flights[self._pool.submit(self._trial, self.format, candidate, flight.cancel)] = flight

    def _land(self, strategy: Strategy[Any, Any], flights: dict[Future[Outcome], _Flight]) -> None:
        """Take in one finished run, the smallest if there are several."""
        done, _ = wait(flights, min(1.0, max(0.0, self._deadline - time.monotonic())), FIRST_COMPLETED)
        if not done:
            return
        future = min(done, key=lambda future: flights[future].candidate.size)
        flight, outcome = flights.pop(future), future.result()
        self._tries[strategy.name] += 1
        self._gains[strategy.name] += outcome.shows_bug
        if outcome.shows_bug:
            if flight.candidate.size < self.best.size and not flight.cancel.is_set():
                self._accept(flight.candidate, outcome)
            else:
                self._hits[flight.candidate.key] = outcome
        elif not flight.cancel.is_set():
            self._missed.add(flight.candidate.key)
            self._spent.add(self._edit(strategy, flight.chunk))
            self._hooks.on_miss(self, flight.candidate, outcome)
        elif outcome.failure:  # overtaken, but it ran to its end and met another bug
            self._hooks.on_miss(self, flight.candidate, outcome)

    def _accept(self, candidate: Candidate, outcome: Outcome) -> None:
        assert outcome.failure
        self.best, self.failure = candidate, outcome.failure
        self._hooks.on_gain(self, outcome)

    def _overtake(
        self,
        strategy: Strategy[Any, Any],
        context: Any,
        plan: Plan[Any],
        flights: dict[Future[Outcome], _Flight],
    ) -> None:
        """After a gain, each edit under way is made again on the new best, which merges the two."""
        for flight in flights.values():
            if flight.cancel.is_set():
                continue
            chunk = plan.alive(flight.chunk)
            again = self._build(strategy, chunk, context) if chunk else None
            if again and again.key == flight.candidate.key:
                flight.candidate = again
            else:
                flight.cancel.set()
                if again:
                    plan.retry(chunk)
