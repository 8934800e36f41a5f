"""What the follow-up steps share with the reduction: its count of runs, its clock and its screen."""

import math
import threading
import time
from dataclasses import dataclass, replace

from oracles.process import Limits
from reducer.progress import Progress, Step
from reducer.reduction import Reduction, Settings


class Unavailable(Exception):
    """A step can't give its result. The text says why."""


@dataclass(frozen=True)
class Budget:
    reduction: Reduction
    settings: Settings
    progress: Progress
    _lock = threading.Lock()

    @property
    def deadline(self) -> float:
        return self.settings.started + (self.settings.max_time or math.inf)

    def limits(self, cancel: threading.Event | None = None) -> Limits:
        """For one run. With other flags a tool may never end, so only a multiple of the known run is waited for."""
        outcome, patient = self.reduction.outcome, self.reduction.trials.patient
        seconds = self.settings.timeout or max(30.0, 20 * max(outcome.run.seconds, outcome.beside) if outcome else 0)
        return replace(patient, seconds=min(seconds, self.deadline - time.monotonic()), cancel=cancel)

    def require_time(self) -> None:
        if time.monotonic() + (self.reduction.oracle.bug.hang or 0) > self.deadline:
            raise Unavailable("--max-time ran out")

    def count(self, runs: int) -> None:
        with self._lock:
            self.reduction.oracle.runs += runs

    def show(self, step: str, pending_runs: int = 0) -> None:
        best = self.reduction.saved
        assert best
        runs = self.reduction.oracle.runs + pending_runs
        self.progress.step(Step(step, best.ops, best.bytes, runs, self.reduction.seconds), False)
