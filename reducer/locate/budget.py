"""What the steps after a reduction start from, and share with it: its count of runs, its clock and its screen."""

import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer.reduce.journal import Best, Journal
from reducer.reduce.reproduce import Reproduced
from reducer.reduce.settings import Settings


class Unavailable(Exception):
    """A step can't give its result. The text says why."""


@dataclass(frozen=True)
class Repro:
    """A file, and how it was seen to show the bug."""

    file: Path
    bug: Bug
    tool: Tool
    failure: Failure
    inputs: Path | None = None

    @property
    def holds_text(self) -> bool:
        """Whether the text of `--emits` is in the file already, where it would outlast the loss of any pass."""
        return self.bug.emits is not None and self.bug.emits.encode() in self.file.read_bytes()


@dataclass(frozen=True)
class Budget:
    """A finished reduction, with the time that is left."""

    start: Reproduced
    best: Best
    journal: Journal
    settings: Settings

    @property
    def oracle(self) -> Oracle:
        return self.start.trials.oracle

    @property
    def repro(self) -> Repro:
        output = self.journal.output
        inputs = None if self.best.candidate.inputs is None else output.inputs
        return Repro(output.out, self.oracle.bug, self.oracle.tool, self.best.failure, inputs)

    def limits(self, cancel: threading.Event | None = None) -> Limits:
        """For one run. With other flags a tool may never end, so only a multiple of the known run is waited for."""
        outcome, left = self.best.outcome, self.settings.deadline - time.monotonic()
        seconds = self.settings.timeout or max(30.0, 20 * max(outcome.run.seconds, outcome.waited))
        return replace(self.start.trials.unhurried, seconds=min(seconds, left), cancel=cancel)

    def require_time(self) -> None:
        if time.monotonic() + (self.oracle.bug.hang or 0) > self.settings.deadline:
            raise Unavailable("--max-time ran out")

    def show(self, step: str) -> None:
        self.journal.show(step, self.best.candidate)
