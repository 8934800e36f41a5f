"""Tries one candidate: validity first, then the tool, under limits and shortcuts that fit this bug."""

import math
import statistics
import threading
import time
from collections import deque
from dataclasses import replace
from functools import partial

from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.process import End, Limits, default_memory
from oracles.tools.base import Shortcuts
from reducer.flaky import Flakiness
from reducer.formats.base import Candidate, Format, scratch
from reducer.reduce.settings import Settings

FIRST_RUN_SECONDS = 3600.0
HANG_SECONDS = 600.0  # after which `--all` takes a run for a hang
_SHORTEST_LIMIT = 2.0
_SHORTEST_FOR_LOOPS = 0.25
_WORTH_A_PHASE = 4  # ops; with fewer, the search has fewer runs left than the probes would take
_SHORTEST_HANG = 0.5


class Trials:
    """The pinned oracle, with what its runs have shown of times, shortcuts and flakiness."""

    def __init__(self, oracle: Oracle, settings: Settings) -> None:
        self.oracle, self._timeout = oracle, settings.timeout
        self._longest = HANG_SECONDS if settings.all else FIRST_RUN_SECONDS
        self._memory, self._jobs = settings.memory, settings.jobs
        self.shortcuts = Shortcuts(direct=True)
        self._allowances: deque[float] = deque([0.0], 4)  # the limits that the last runs with the bug call for
        self._passing: deque[float] = deque(maxlen=16)  # seconds of the last runs without it
        self._cut_at = math.inf  # the limit that last cut a candidate short
        self._shown: deque[bool] = deque(maxlen=64)  # by the last runs
        self._wait_in_full = self._has_probed = False
        self.flakiness = Flakiness()
        self.healthy: Candidate | None = None  # the last one that passed
        self.has_looser_pin = False  # than the one by which earlier candidates missed

    @property
    def unhurried(self) -> Limits:
        """The limits of a run that has the machine to itself, and whose answer we need."""
        return Limits(self._timeout or self._longest, self._memory or default_memory())

    @property
    def limit(self) -> float:
        """Seconds for each run of a candidate."""
        usual = statistics.median(tuple(self._passing) or [0])
        if self._cut_at < math.inf and self.oracle.kind.compares:  # once a candidate has looped, more are likely to
            return self._timeout or max(_SHORTEST_FOR_LOOPS, max(tuple(self._allowances)) / 3, 3 * usual)
        return self._timeout or max(_SHORTEST_LIMIT, *tuple(self._allowances), 4 * usual)

    @property
    def cut_runs_too_short(self) -> bool:
        """Whether candidates were cut short by a limit that has since proved far too low."""
        return self.limit > 4 * self._cut_at

    def allow(self, seconds: float) -> None:
        self._allowances.append(seconds)

    def learn_from(self, outcome: Outcome) -> Outcome:
        seconds = outcome.run.seconds if outcome.run.end in (End.EXITED, End.OUT_OF_MEMORY) else 0
        self._shown.append(outcome.shows_bug)
        if outcome.shows_bug:
            # A run that passes can take many times as long as one that fails early. A mismatch, a reference and
            # a control run to the end, and need only room for sharing the machine.
            room = min(20, 4 + 2 * self._jobs)
            self.allow(max((room if self.oracle.kind.compares else 20) * seconds, room * outcome.waited))
        elif outcome.verdict is Verdict.NO_BUG and outcome.run.end is End.EXITED:
            self._passing.append(seconds)
            if (pin := self.oracle.pin) and pin.context:
                self.oracle = self.oracle.hearing(outcome.run)
                self.has_looser_pin |= self.oracle.pin != pin
        return outcome

    def widen_pin(self, outcome: Outcome) -> Outcome:
        """Takes a further run of a file that has the bug."""
        self.oracle, outcome = self.oracle.widened(outcome)
        return outcome

    def drop_shortcuts(self) -> None:
        self.shortcuts, self._wait_in_full = Shortcuts(), True

    def run(self, format: Format, candidate: Candidate, cancel: threading.Event | None = None) -> Outcome:
        seconds = self.limit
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
                is_fresh, started = False, time.monotonic()
                limits, names = Limits(seconds, memory, cancel), partial(format.names, candidate)
                outcome = self.oracle.check(file, inputs, limits, self._shortcuts(), names)
                if outcome.verdict is Verdict.NO_BUG and candidate.ops:
                    self.healthy = candidate
                if outcome.verdict is Verdict.COULD_NOT_TEST and time.monotonic() - started >= seconds:
                    self._cut_at = seconds
                if outcome.shows_bug and outcome.failure and not format.confirms(candidate, outcome.failure):
                    return replace(outcome, verdict=Verdict.OTHER_FAILURE, reason="it blames another op")
                return self.learn_from(outcome)

            return self.flakiness.retry_until_shown(attempt, is_overtaken)

    def run_once(self, format: Format, candidate: Candidate, shortcuts: Shortcuts | None = None) -> Outcome:
        """With no limit but the user's, and no shortcuts but those given."""
        with scratch(format.suffix) as file:
            inputs, names = candidate.save(file), partial(format.names, candidate)
            return self.learn_from(self.oracle.check(file, inputs, self.unhurried, shortcuts, names))

    def run_in_full(self, format: Format, candidate: Candidate, shortcuts: Shortcuts | None = None) -> Outcome:
        """The same, as often as a flaky bug needs."""
        return self.flakiness.retry_until_shown(lambda: self.run_once(format, candidate, shortcuts))

    def is_steady(self, format: Format, best: Candidate) -> bool:
        """Whether the best shows the bug again. If not, the misses of the search mean little."""

        def attempt() -> Outcome:
            return self.widen_pin(self.run_once(format, best, self._shortcuts()))

        if self.flakiness.is_flaky:
            return True
        # A bug that most candidates have shown is seldom flaky, and the last check is still to come.
        is_vouched_for = self._shown.count(True) > self._shown.count(False)
        first = self._probe_phases(format, best) or attempt()  # the cause check, on a large file, needs the phase
        if first.shows_bug and (first.run.seconds > 1 or is_vouched_for or attempt().shows_bug):
            return True
        self.flakiness.measure(attempt, missed=1)
        return False

    def is_conclusive(self, outcome: Outcome) -> bool:
        """False for a hang that was given less time than the user's."""
        hang = self.oracle.bug.hang
        return hang is None or outcome.run.seconds >= hang

    def find_phase(self, format: Format, best: Candidate) -> None:
        """Find the first phase that shows the bug, so that candidates which pass can stop there."""
        if best.ops >= _WORTH_A_PHASE:
            self._probe_phases(format, best)

    def _probe_phases(self, format: Format, best: Candidate) -> Outcome | None:
        """Once for a bug. Gives a run that showed it, if any did."""
        phases, pin = self.oracle.runner.phases, self.oracle.pin
        if self._has_probed or self._wait_in_full or not (pin and kinds.of(pin).stops_tool):
            return None
        self._has_probed, shown = True, None
        low, high, middle = 0, 0 if pin.stage in ("import", "run") else len(phases), 0  # most are in the first phase
        while low < high:
            shortcuts = replace(self.shortcuts, stop_after=phases[middle])
            if (outcome := self.run_in_full(format, best, shortcuts)).shows_bug:
                self.shortcuts, high, shown = shortcuts, middle, outcome
            else:
                low = middle + 1
            middle = (low + high) // 2
        return shown

    def _shortcuts(self) -> Shortcuts:
        hang = self.oracle.bug.hang
        if hang is None or not self._passing or self._wait_in_full:
            return self.shortcuts
        return replace(self.shortcuts, hang=min(hang, max(_SHORTEST_HANG, 5 * max(tuple(self._passing)))))
