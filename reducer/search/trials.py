"""Asks about candidates, under limits and shortcuts that fit this bug, which it learns from their runs."""

import math
import statistics
import threading
from collections import deque
from dataclasses import replace
from functools import partial

from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict, untested
from oracles.process import End, Limits
from oracles.tools.base import DIRECT, Shortcuts
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs.flaky import Flakiness
from reducer.runs.service import INVALID, Question, Runs, Testable, patience

_SHORTEST_LIMIT = 2.0
_SHORTEST_FOR_LOOPS = 0.25
_SHORTEST_WAIT = 0.25  # for a hang
_CHEAP_TO_DUMP = 20_000  # bytes of a candidate


class Trials:
    """The pinned oracle, with what its runs have shown. Any thread may ask, but only the search's own may teach it."""

    def __init__(self, oracle: Oracle, runs: Runs, timeout: float | None = None) -> None:
        self.oracle, self.runs, self._timeout = oracle, runs, timeout
        self.shortcuts = DIRECT
        self._allowances: deque[float] = deque([0.0], 4)  # the limits that the last runs with the bug call for
        self._passing: deque[float] = deque(maxlen=16)  # seconds of the last runs without it
        self._cut_at = math.inf  # the limit that last cut a candidate short
        self._shown: deque[bool] = deque(maxlen=64)  # by the last runs
        self._has_shortcuts, pin = True, oracle.pin
        stops_in_a_phase = pin and kinds.of(pin).stops_tool and pin.stage not in ("import", "run")
        self._seeks_phase = bool(stops_in_a_phase and oracle.runner.phases)
        self.flakiness = Flakiness()
        self.healthy: Candidate | None = None  # the last one that passed
        self.has_looser_pin = False  # than the one by which earlier candidates missed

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

    @property
    def with_short_wait(self) -> Shortcuts:
        """For a hang, several times as long as a run that passes. A pin that knows the pass needs no such run."""
        pin, wait = self.oracle.pin, self.oracle.kind.wait(self.oracle.bug)
        if not (wait and self._has_shortcuts and (self._passing or (pin and pin.stuck_at))):
            return self.shortcuts
        return replace(self.shortcuts, wait=min(wait, max(_SHORTEST_WAIT, 5 * max(tuple(self._passing), default=0))))

    @property
    def shows_in_most_runs(self) -> bool:
        return self._shown.count(True) > self._shown.count(False)

    def question(self, purpose: str, file: Testable, shortcuts: Shortcuts | None = None) -> Question:
        """One whose answer we need: with no limit but the user's, and as many runs as a flaky bug needs."""
        return Question(
            purpose, self.oracle, file, shortcuts or Shortcuts(), is_essential=True, flakiness=self.flakiness
        )

    def ask_once(self, purpose: str, file: Testable, shortcuts: Shortcuts | None = None) -> Outcome:
        """For a file that is known to have the bug, and may teach that the pin is too tight."""
        return self.loosen_pin(self.runs.ask(replace(self.question(purpose, file, shortcuts), flakiness=None)))

    def run(self, format: Format, candidate: Candidate, cancel: threading.Event | None = None) -> Outcome:
        """A try of the search. Validity is checked first, unless the tool's own run can show it."""
        is_valid, may_wait = partial(format.is_valid, candidate), format.tool_verifies(candidate)
        shortcuts = replace(self.with_short_wait, notes_phase=self._seeks_phase and candidate.bytes < _CHEAP_TO_DUMP)
        asked = Question(
            "candidate",
            self.oracle,
            candidate,
            shortcuts,
            self.limit,
            is_one_of_many=True,
            is_valid=None if may_wait else is_valid,
            flakiness=self.flakiness,
            cancel=cancel,
        )
        outcome = self.runs.ask(asked)
        is_known = outcome.failure and outcome.shows_bug and not format.may_be_verifier(candidate, outcome.failure)
        if may_wait and not (is_known or outcome.passes or outcome.run.end is not End.EXITED):
            if cancel and cancel.is_set():
                return untested("it was overtaken")
            if not self.runs.perform(
                replace(asked, cancel=None), lambda job: is_valid(job.file, Limits(self.runs.longest))
            ):
                return untested(INVALID)
        if outcome.shows_bug and outcome.failure and not format.confirms(candidate, outcome.failure):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE, reason="it blames another op")
        return outcome

    def allow(self, seconds: float) -> None:
        self._allowances.append(seconds)

    def learn_from(self, outcome: Outcome, candidate: Candidate | None = None) -> Outcome:
        run = outcome.run
        seconds = run.seconds if run.end in (End.EXITED, End.OUT_OF_MEMORY) else 0
        self._shown.extend([outcome.shows_bug] if run.seconds else [])
        if outcome.shows_bug and outcome.phase is not None and self._seeks_phase:
            self.shortcuts, self._seeks_phase = replace(self.shortcuts, stop_after=outcome.phase), False
        if outcome.shows_bug:
            # A mismatch, a reference and a control run to the end, and need only room for sharing the machine.
            room = min(20, 4 + 2 * self.runs.jobs)
            self.allow(
                max(room * seconds if self.oracle.kind.compares else patience(seconds, 0), room * outcome.waited)
            )
        elif outcome.passes and run.end is End.EXITED:
            self._passing.append(seconds)
            self.healthy = candidate if candidate and candidate.ops else self.healthy
            if (pin := self.oracle.pin) and pin.context:
                self.oracle = self.oracle.with_noise_of(run)
                self.has_looser_pin |= self.oracle.pin != pin
        elif outcome.verdict is Verdict.COULD_NOT_TEST and run.end is End.TIMED_OUT:
            self._cut_at = run.seconds
        return outcome

    def learn_noise(self, lines: frozenset[str]) -> None:
        self.oracle = replace(self.oracle, noise=self.oracle.noise | lines)

    def loosen_pin(self, outcome: Outcome) -> Outcome:
        """Takes a further run of a file that has the bug."""
        self.oracle, outcome = self.oracle.loosened(outcome)
        return self.learn_from(outcome)

    def drop_shortcuts(self) -> None:
        self.shortcuts, self._has_shortcuts, self._seeks_phase = Shortcuts(), False, False

    def is_conclusive(self, outcome: Outcome) -> bool:
        """False for a hang that was given less time than the user's."""
        return outcome.run.seconds >= self.oracle.kind.wait(self.oracle.bug)

    def find_phase(self, best: Candidate) -> None:
        """Finds the first phase that shows the bug, once, so that candidates which pass can stop there."""
        if not self._seeks_phase:
            return
        phases, self._seeks_phase = self.oracle.runner.phases, False
        low, high, middle = 0, len(phases), 0  # most are in the first phase
        while low < high:
            shortcuts = replace(self.shortcuts, stop_after=phases[middle])
            if self.runs.ask(replace(self.question("phase", best, shortcuts), is_essential=False)).shows_bug:
                self.shortcuts, high = shortcuts, middle
            else:
                low = middle + 1
            middle = (low + high) // 2
