"""Tries one candidate: validity first, then the tool, under limits and shortcuts that fit this bug."""

import statistics
import threading
from collections import deque
from dataclasses import replace

from oracles.oracle import Oracle, Outcome, Verdict
from oracles.process import End, Limits, default_memory
from oracles.runner import Shortcuts
from reducer.flaky import Flakiness
from reducer.formats.base import Candidate, Format, scratch

FIRST_RUN_SECONDS = 3600.0
_SHORTEST_LIMIT = 2.0
_SHORTEST_HANG = 0.5


class Trials:
    def __init__(self, oracle: Oracle, timeout: float | None, memory: int | None, jobs: int) -> None:
        self.oracle, self._timeout = oracle, timeout
        self._memory, self._jobs = memory, jobs
        self.shortcuts = Shortcuts(direct=True)
        self._failing: deque[float] = deque([0.0], 4)  # seconds of the last runs with the bug
        self._passing: deque[float] = deque(maxlen=16)  # and without it
        self._wait_in_full = False
        self.flakiness = Flakiness()

    @property
    def patient(self) -> Limits:
        """The limits of a run that has the machine to itself, and whose answer we need."""
        return Limits(self._timeout or FIRST_RUN_SECONDS, self._memory or default_memory())

    def saw(self, outcome: Outcome) -> Outcome:
        if outcome.run.end is End.EXITED:
            if outcome.shows_bug:
                self._failing.append(outcome.run.seconds)
            elif outcome.verdict is Verdict.NO_BUG:
                self._passing.append(outcome.run.seconds)
        return outcome

    def drop_shortcuts(self) -> None:
        self.shortcuts, self._wait_in_full = Shortcuts(), True

    def run(self, format: Format, candidate: Candidate, cancel: threading.Event | None = None) -> Outcome:
        # A run that passes can take many times as long as one that fails early.
        usual = statistics.median(tuple(self._passing) or [0])
        seconds = self._timeout or max(_SHORTEST_LIMIT, 20 * max(tuple(self._failing)), 4 * usual)
        memory = self._memory or default_memory() // min(self._jobs, 4)
        with scratch(format.suffix) as file:
            inputs, is_fresh = candidate.save(file), True
            if not format.is_valid(candidate, file, Limits(max(seconds, 120), memory, cancel)):
                return Outcome(Verdict.COULD_NOT_TEST, reason="the candidate is not valid")

            def is_overtaken() -> bool:
                return cancel is not None and cancel.is_set()

            def attempt() -> Outcome:
                nonlocal is_fresh
                if is_overtaken():
                    return Outcome(Verdict.COULD_NOT_TEST, reason="the candidate was overtaken")
                if not is_fresh:  # the tool may have written to it
                    candidate.save(file)
                is_fresh = False
                outcome = self.oracle.check(file, inputs, Limits(seconds, memory, cancel), self._shortcuts())
                if outcome.shows_bug and outcome.failure and not format.confirms(candidate, outcome.failure):
                    return replace(outcome, verdict=Verdict.OTHER_FAILURE, reason="it blames another op")
                return self.saw(outcome)

            return self.flakiness.patiently(attempt, is_overtaken)

    def run_once(self, format: Format, candidate: Candidate, shortcuts: Shortcuts | None = None) -> Outcome:
        """With no limit but the user's, and no shortcuts but those given."""
        with scratch(format.suffix) as file:
            return self.saw(self.oracle.check(file, candidate.save(file), self.patient, shortcuts))

    def run_in_full(self, format: Format, candidate: Candidate, shortcuts: Shortcuts | None = None) -> Outcome:
        """The same, as often as a flaky bug needs."""
        return self.flakiness.patiently(lambda: self.run_once(format, candidate, shortcuts))

    def is_steady(self, format: Format, best: Candidate) -> bool:
        """Whether the best shows the bug again. If not, the misses of the search mean little."""

        def attempt() -> Outcome:
            return self.oracle.widened(self.run_once(format, best, self._shortcuts()))

        if self.flakiness.is_flaky or all(attempt().shows_bug for _ in range(1 if max(self._failing) > 1 else 2)):
            return True
        self.flakiness.measure(attempt, missed=1)
        return False

    def is_conclusive(self, outcome: Outcome) -> bool:
        """False for a hang that was given less time than the user's."""
        hang = self.oracle.bug.hang
        return hang is None or outcome.run.seconds >= hang

    def find_phase(self, format: Format, best: Candidate) -> None:
        """Find the first phase that shows the bug, so that candidates which pass can stop there."""
        phases = self.oracle.runner.phases
        if self._wait_in_full or not self.oracle.pin or self.oracle.pin.kind not in ("error", "crash"):
            return
        if self.oracle.pin.stage in ("import", "run"):
            return
        low, high, middle = 0, len(phases), 0  # most failures are in the first phase
        while low < high:
            shortcuts = replace(self.shortcuts, stop_after=phases[middle])
            if self.run_in_full(format, best, shortcuts).shows_bug:
                self.shortcuts, high = shortcuts, middle
            else:
                low = middle + 1
            middle = (low + high) // 2

    def _shortcuts(self) -> Shortcuts:
        hang = self.oracle.bug.hang
        if hang is None or not self._passing or self._wait_in_full:
            return self.shortcuts
        return replace(self.shortcuts, hang=min(hang, max(_SHORTEST_HANG, 5 * max(tuple(self._passing)))))
