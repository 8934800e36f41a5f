"""What the steps after a reduction start from, and share with it: its count of runs, its clock and its screen."""

import shutil
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles.oracle import Oracle, RunCounter
from oracles.outcome import Outcome, Verdict
from oracles.process import Limits
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer import copies, files
from reducer.formats import table as formats
from reducer.reduce.journal import Best, Journal
from reducer.reduce.reproduce import Reproduced
from reducer.reduce.settings import Settings

Fields = dict[str, Any]  # of a Report


class Unavailable(Exception):
    """A step can't give its result. The text says why."""

    def __init__(self, reason: str, label: str = "") -> None:
        super().__init__(reason)
        self.label = label  # of the part that is missing, where the step has given the rest


@dataclass(frozen=True)
class Repro:
    """A file, and how it was seen to show the bug."""

    file: Path
    bug: Bug
    tool: Tool
    failure: Failure
    inputs: Path | None = None
    companions: tuple[Path, ...] = ()  # its external data
    is_original: bool = False  # and so of any size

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
    file: Path | None = None  # the user's, as they named it
    original: Repro | None = None  # that file as tools take it, where it is at hand
    other_runs: RunCounter = field(default_factory=RunCounter)  # of references and further runtimes
    kept: dict[str, str] = field(default_factory=dict)  # the hashes of the files that `keep` has written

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

    def limits_for(self, repro: Repro) -> Limits:
        if not repro.is_original:
            return self.limits()
        limits, baseline = self.start.trials.unhurried, self.journal.baseline
        seconds = min(limits.seconds, self.settings.deadline - time.monotonic())
        if baseline and self.oracle.kind.compares and not self.settings.timeout:  # it has run to its end before
            seconds = min(seconds, max(30.0, 20 * baseline.seconds))
        return replace(limits, seconds=seconds)

    @property
    def shortcuts(self) -> Shortcuts:
        """Those that hold under any flags."""
        return Shortcuts(direct=self.start.trials.shortcuts.direct)

    @property
    def file_as_named(self) -> str:
        """In the form that tools take."""
        format = formats.of(file := self.file or self.start.source.file)
        return str(file.with_suffix(format.suffixes[0]) if format.is_text_form(file) else file)

    @property
    def has_time(self) -> bool:
        return time.monotonic() + (self.oracle.bug.hang or 0) <= self.settings.deadline

    def require_time(self) -> None:
        if not self.has_time:
            raise Unavailable("--max-time ran out")

    def check(self, oracle: Oracle, repro: Repro) -> Outcome:
        """The verdict on a copy of a file, after as many runs as a flaky bug needs."""

        def attempt() -> Outcome:
            self.require_time()
            with copies.private(repro.file, repro.companions) as copy:
                return oracle.check(copy, repro.inputs, self.limits_for(repro), self.shortcuts)

        outcome = self.start.trials.flakiness.retry_until_shown(attempt)
        if outcome.reason:  # it may have been cut short
            self.require_time()
        return outcome

    def works_on_original(self, oracle: Oracle) -> bool | None:
        """Whether the user's file is free of the bug under it. None where no run can tell."""
        verdict = self.check(oracle, self.original).verdict if self.original and self.has_time else None
        return None if verdict in (None, Verdict.COULD_NOT_TEST) else verdict is Verdict.NO_BUG

    def place_for(self, suffix: str) -> Path:
        """A name beside OUT."""
        target = self.journal.output.out.with_suffix(f".{suffix}")
        for own in filter(None, (self.start.source.file, self.file)):
            if target.exists() and target.samefile(own):
                raise Unavailable(f"it would overwrite your own {target}")
        return target

    def keep(self, file: Path, suffix: str) -> str:
        """Copies a file to its place beside OUT, and gives its name there."""
        with files.replacing(target := self.place_for(suffix)) as partial:
            shutil.copyfile(file, partial)
        self.kept[target.name] = files.digest(target)
        return target.name

    def show(self, step: str) -> None:
        self.journal.show(step, self.best.candidate)
