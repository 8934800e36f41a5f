"""The values that the phases of a reduction hand each other. `reduction.py` gives the order of the phases."""

import threading
from dataclasses import dataclass, replace

from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs.service import Runs
from reducer.search.cause import Checker
from reducer.search.edit_runner import Trial
from reducer.search.faults import StrategyFaults
from reducer.search.journal import Best, Journal
from reducer.search.reproduced import Reproduced
from reducer.search.settings import Settings
from reducer.search.slowdown import ConvincingTrial
from reducer.search.trials import Trials


@dataclass(frozen=True)
class Reduction:
    """What every phase works with: the confirmed bug, the user's settings, and the journal that writes OUT."""

    start: Reproduced
    journal: Journal
    settings: Settings
    trial: Trial
    faults: StrategyFaults
    # The file was made from a finished repro, such as the IR before its failing pass, so it needs fewer checks.
    is_derived: bool = False

    @staticmethod
    def of(start: Reproduced, journal: Journal, settings: Settings, *, is_derived: bool = False) -> "Reduction":
        has_users_inputs = start.source.user_file.opening.inputs is not None
        trial = _keeping_symptom(start.trials, journal) if has_users_inputs else start.trials.run
        pin = start.trials.oracle.pin
        if pin and pin.measurement:
            trial = ConvincingTrial(start.trials, journal, pin.measurement)
        return Reduction(start, journal, settings, trial, StrategyFaults(journal.progress.note), is_derived)

    @property
    def trials(self) -> Trials:
        return self.start.trials

    @property
    def runs(self) -> Runs:
        return self.start.source.runs

    def note(self, text: str) -> None:
        self.journal.progress.note(text)

    def save(self, format: Format, candidate: Candidate, outcome: Outcome) -> None:
        """Writes a candidate that has shown the bug to OUT, so that an interrupt loses nothing."""
        flakiness = self.trials.flakiness
        rate = round(flakiness.rate, 2) if flakiness.is_flaky else None
        self.journal.keep(Best(format, candidate, outcome, rate=rate))

    def announce_flaky(self) -> None:
        """Misses that were judged by a single run no longer count."""
        flakiness = self.trials.flakiness
        self.journal.missed.clear()
        self.note(
            f"The bug is flaky: it shows in {flakiness.rate:.0%} of runs. "
            f"Each candidate is now run up to {flakiness.tries} times."
        )

    def turns_out_flaky(self, runs: int) -> bool:
        """Runs the input `runs` more times. If one run misses the bug, its rate is measured and announced."""
        flakiness = self.trials.flakiness
        if flakiness.is_flaky or self.trials.oracle.kind.measures:
            return False
        if all(self.start.run_again().shows_bug for _ in range(runs)):
            return False
        if not flakiness.measure(self.start.run_again, missed=1):
            return False
        self.announce_flaky()
        return True


@dataclass(frozen=True)
class SearchState:
    """Where a search stands, before or after a run of the engine."""

    format: Format
    best: Candidate
    # This is the run of `best` that showed the bug, unless `is_assumed` says that there has been none.
    outcome: Outcome
    # The search can fall back to the candidate that it started from, and to its last gains, the oldest first.
    first: Candidate
    gains: tuple[Candidate, ...] = ()
    checker: Checker | None = None
    # `best` is our reprint of the input, and is taken to fail as the input does without having been run.
    is_assumed: bool = False
    # So many ops were left when the clean-up last began.
    ops_at_clean_up: int | None = None
    is_out_of_time: bool = False


def _keeping_symptom(trials: Trials, journal: Journal) -> Trial:
    """A candidate may replace the user's inputs with data of ours only if its results go wrong in the same way."""

    def trial(format: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        before = journal.best
        outcome = trials.run(format, candidate, cancel)
        if before is None or not outcome.shows_bug or candidate.made_up <= before.candidate.made_up:
            return outcome
        assert outcome.failure
        if kinds.of(before.failure).keeps_symptom(before.failure, outcome.failure):
            return outcome
        return replace(outcome, verdict=Verdict.OTHER_FAILURE, reason="its results are wrong in another way")

    return trial
