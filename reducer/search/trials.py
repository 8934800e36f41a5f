"""Tests candidates for one bug, and learns from their runs how to do that sooner.

The oracle's *pin* is the failure first seen, which a candidate's failure must equal. A *shortcut* is a cheaper way to
run the tool, such as stopping the compiler after the phase that fails.
"""

import threading
from collections import deque
from dataclasses import replace
from functools import partial

from oracles.job import Job, Shortcuts
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict, untested
from oracles.process import End, Limits
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs.flaky import Flakiness
from reducer.runs.service import INVALID, OVERTAKEN, Question, Runs, Testable, patience
from reducer.search.time_limit import CandidateTimeLimit

_SHORTEST_WAIT_FOR_A_HANG = 0.25
# For a candidate smaller than this, it costs little to have the tool dump its IR after each phase.
_MOST_BYTES_DUMPED = 20_000


class Trials:
    """Any thread may run a candidate. Only the search's own thread may call the methods that learn from a run."""

    def __init__(self, oracle: Oracle, runs: Runs, timeout: float | None = None) -> None:
        self.oracle = oracle
        self.runs = runs
        self.shortcuts = oracle.search_shortcuts
        self.flakiness = Flakiness()
        self.time_limit = CandidateTimeLimit(timeout, runs_the_program=oracle.kind.compares)
        # This is the last candidate on which the tool succeeded.
        self.healthy: Candidate | None = None
        # Part of the pin turned out to be a line of the tool's log, so earlier misses may have been unjust.
        self.has_looser_pin = False
        self._may_take_shortcuts = True
        self._recent_runs_with_bug: deque[bool] = deque(maxlen=64)
        pin = oracle.pin
        fails_while_compiling = pin is not None and kinds.of(pin).stops_tool and pin.stage not in ("import", "run")
        self._seeks_failing_phase = fails_while_compiling and bool(oracle.runner.phases)

    @property
    def limit(self) -> float:
        """The seconds that each run of a candidate now gets."""
        return self.time_limit.seconds

    @property
    def with_short_wait(self) -> Shortcuts:
        """The shortcuts, and for a hang a wait that is a few times as long as a passing run, not the user's."""
        full_wait = self.oracle.kind.wait(self.oracle.bug)
        if not full_wait or not self._may_take_shortcuts:
            return self.shortcuts
        passing = self.time_limit.longest_passing_run
        # Where the stack tells which pass hangs, a run that is merely slow can't be taken for the hang.
        knows_hanging_pass = bool(self.oracle.pin and self.oracle.pin.stuck_at)
        if passing is None and not knows_hanging_pass:
            return self.shortcuts
        wait = max(_SHORTEST_WAIT_FOR_A_HANG, 5 * (passing or 0))
        return replace(self.shortcuts, wait=min(full_wait, wait))

    @property
    def seems_steady(self) -> bool:
        """Whether most runs have shown the bug, or each of the last two has."""
        runs = list(self._recent_runs_with_bug)
        return runs.count(True) > runs.count(False) or runs[-2:] == [True, True]

    def question(self, purpose: str, file: Testable, shortcuts: Shortcuts | None = None) -> Question:
        """A question whose answer we need. It has only the user's limits, and as many runs as a flaky bug takes."""
        return Question(
            purpose, self.oracle, file, shortcuts or Shortcuts(), is_essential=True, flakiness=self.flakiness
        )

    def ask_once(self, purpose: str, file: Testable, shortcuts: Shortcuts | None = None) -> Outcome:
        """One run of a file that is known to have the bug. If it fails a little differently, the pin is loosened."""
        question = replace(self.question(purpose, file, shortcuts), flakiness=None)
        return self.loosen_pin(self.runs.ask(question))

    def run(
        self,
        format: Format,
        candidate: Candidate,
        cancel: threading.Event | None = None,
        least_ratio: float | None = None,
    ) -> Outcome:
        """Tests a candidate of the search. An invalid one must not count, whatever the tool says of it.

        For a slowdown, `least_ratio` is the one that the candidate has to reach.
        """
        # A tool that verifies its input anyway spares us a run of the verifier, unless its failure is in doubt.
        tool_verifies = format.tool_verifies(candidate)
        notes_phase = self._seeks_failing_phase and candidate.bytes < _MOST_BYTES_DUMPED
        question = Question(
            "candidate",
            self.oracle,
            candidate,
            replace(self.with_short_wait, notes_phase=notes_phase, least_ratio=least_ratio),
            self.limit,
            is_one_of_many=True,
            is_valid=None if tool_verifies else partial(format.is_valid, candidate),
            flakiness=self.flakiness,
            cancel=cancel,
        )
        outcome = self.runs.ask(question)
        if tool_verifies and _may_be_invalid(format, candidate, outcome):
            if cancel and cancel.is_set():
                return untested(OVERTAKEN)

            def is_valid(job: Job) -> bool:
                return format.is_valid(candidate, job.file, Limits(self.runs.longest))

            if not self.runs.perform(replace(question, cancel=None), is_valid):
                return untested(INVALID)
        if outcome.shows_bug and outcome.failure and not format.confirms(candidate, outcome.failure):
            return replace(outcome, verdict=Verdict.OTHER_FAILURE, reason="it blames another op")
        return outcome

    def learn_from(self, outcome: Outcome, candidate: Candidate | None = None) -> Outcome:
        """Adapts the time limit, the shortcuts and the pin to a run. Returns the outcome as it is."""
        run = outcome.run
        if run.seconds:
            self._recent_runs_with_bug.append(outcome.shows_bug)
        if outcome.shows_bug:
            self._learn_from_bug(outcome)
        elif outcome.passes and run.end is End.EXITED:
            self._learn_from_pass(outcome, candidate)
        elif outcome.verdict is Verdict.COULD_NOT_TEST and run.end is End.TIMED_OUT:
            self.time_limit.record_time_out(run.seconds)
        return outcome

    def _learn_from_bug(self, outcome: Outcome) -> None:
        if outcome.phase is not None and self._seeks_failing_phase:
            self.shortcuts = replace(self.shortcuts, stop_after=outcome.phase)
            self._seeks_failing_phase = False
        seconds = outcome.run.seconds if outcome.run.end in (End.EXITED, End.OUT_OF_MEMORY) else 0
        # An error cuts a run short, so a candidate without it takes far longer. Wrong results, a reference and a
        # control come from whole runs, which need only this much room for sharing the machine.
        room = min(20, 4 + 2 * self.runs.jobs)
        for_the_tool = room * seconds if self.oracle.kind.compares else patience(seconds, least=0)
        self.time_limit.allow(max(for_the_tool, room * outcome.waited))

    def _learn_from_pass(self, outcome: Outcome, candidate: Candidate | None) -> None:
        self.time_limit.record_pass(outcome.run.seconds)
        if candidate and candidate.ops:
            self.healthy = candidate
        pin = self.oracle.pin
        if pin and pin.context:
            # The pin has several lines. Those that a passing run prints too are no part of the failure.
            self.oracle = self.oracle.with_noise_of(outcome.run)
            self.has_looser_pin |= self.oracle.pin != pin

    def learn_from_controls(self, controlled: Oracle) -> None:
        """Takes the lines that the tool also prints without the bug, and its unrelated failures."""
        self.oracle = replace(self.oracle, noise=self.oracle.noise | controlled.noise, unrelated=controlled.unrelated)

    def learn_place(self, outcome: Outcome) -> Outcome:
        """Takes a run of a program that has the bug and was only renamed or reprinted. Returns it judged anew."""
        self.oracle, outcome = self.oracle.without_place(outcome)
        return outcome

    def loosen_pin(self, outcome: Outcome) -> Outcome:
        """Takes a further run of a file that has the bug. A crash, for one, may land in another frame each time."""
        self.oracle, outcome = self.oracle.loosened(outcome)
        return self.learn_from(outcome)

    def drop_shortcuts(self) -> None:
        self.shortcuts = Shortcuts()
        self._may_take_shortcuts = False
        self._seeks_failing_phase = False

    def is_conclusive(self, outcome: Outcome) -> bool:
        """False for a hang that was given less time than the user asked for."""
        return outcome.run.seconds >= self.oracle.kind.wait(self.oracle.bug)

    def find_phase(self, best: Candidate) -> None:
        """Binary-searches once for the first phase of the compiler that fails, so that later runs can stop there."""
        if not self._seeks_failing_phase:
            return
        self._seeks_failing_phase = False
        phases = self.oracle.runner.phases
        low = 0
        high = len(phases)
        # Most bugs are in the first phase, so that one is tried first.
        middle = 0
        while low < high:
            shortcuts = replace(self.shortcuts, stop_after=phases[middle])
            question = replace(self.question("phase", best, shortcuts), is_essential=False)
            if self.runs.ask(question).shows_bug:
                self.shortcuts = shortcuts
                high = middle
            else:
                low = middle + 1
            middle = (low + high) // 2


def _may_be_invalid(format: Format, candidate: Candidate, outcome: Outcome) -> bool:
    """Whether a tool that verifies its input may have failed only because the candidate is not valid."""
    if outcome.passes or outcome.run.end is not End.EXITED:
        return False
    if outcome.shows_bug and outcome.failure:
        return format.may_be_verifier(candidate, outcome.failure)
    return True
