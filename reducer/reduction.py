"""One reduction, from the opened file to a verified result."""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oracles.errors import InputError
from oracles.failure import Failure
from oracles.oracle import Outcome
from oracles.runner import Shortcuts
from reducer import files, reproduce
from reducer.engine import Engine, Hooks
from reducer.errors import NotReproduced
from reducer.formats.base import Candidate, Format, Source
from reducer.output import Output
from reducer.progress import Progress, Step
from reducer.trials import Trials
from strategies.base import Strategy

_STEPS_BACK = 40
_FIRST_STRATEGIES = ("weights", "blame", "sections")


@dataclass(frozen=True)
class Settings:
    jobs: int = 1
    timeout: float | None = None
    max_time: float | None = None
    memory: int | None = None
    skip: tuple[str, ...] = ()
    file_only: bool = False
    started: float = field(default_factory=time.monotonic)


class Reduction:
    def __init__(self, source: Source, output: Output, settings: Settings, progress: Progress, work: Path):
        self.source, self.output, self._settings, self._progress = source, output, settings, progress
        self._work, self.oracle = work, source.oracle
        self.trials = Trials(self.oracle, settings.timeout, settings.memory, settings.jobs)
        self.format: Format | None = None
        self.saved: Candidate | None = None  # what OUT holds
        self.outcome: Outcome | None = None  # of its last run
        self.verified = self.out_of_time = False
        self.history: list[dict[str, Any]] = []
        self._gains: deque[Candidate] = deque(maxlen=_STEPS_BACK)
        self._strategy, self._confirmed_at, self._knows_phase = "reproduce", 0.0, False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._settings.started

    def reproduce(self) -> Failure:
        outcome, inputs = reproduce.first_run(self.source, self.trials.patient)
        failure = self.oracle.pin = self.trials.saw(outcome).failure
        assert failure
        if self.oracle.tool.builtin == "onnxruntime" and failure.kind in ("error", "crash"):
            plain = self.oracle.reference(self.source.file, inputs, self.trials.patient)
            self.oracle.needs_working_reference = bool(plain and plain.run.ok)
        return failure

    def run(self) -> None:
        for format, program in self.source.starts(self._reduce_text):
            if engine := self._engine(format, program):
                break
        else:
            raise NotReproduced(
                "The bug shows on the file, but on no copy of it that we write. It may be flaky, "
                "depend on the file's name or place, or lie in the reading of its bytecode."
            )
        start = engine.best
        engine.run()
        self.out_of_time = engine.out_of_time
        if not self._verify(format, engine.best):
            self._progress.note("The result fails its last check. Stepping back, and going on without shortcuts.")
            self.trials.drop_shortcuts()
            for candidate in [*reversed(self._gains), start][1:]:
                if engine := self._engine(format, candidate.program, pinned=True):
                    engine.run()
                    if self._verify(format, engine.best) or self._verify(format, candidate):
                        return
            raise NotReproduced("The bug has stopped showing, even on the unreduced file. It may be flaky.")

    def _reduce_text(self, format: Format, program: Any) -> Any:
        if not (engine := self._engine(format, program)):
            return program
        engine.run()
        return engine.best.program

    def _engine(self, format: Format, program: Any, pinned: bool = False) -> Engine | None:
        """An engine that starts from `program`, if that shows the bug."""
        if not (start := format.candidate(program)):
            return None
        outcome = self.trials.run_in_full(format, start, self.trials.shortcuts)
        if not outcome.shows_bug and self.trials.shortcuts != Shortcuts():
            outcome = self.trials.run_in_full(format, start)
            if outcome.shows_bug:
                self.trials.shortcuts = Shortcuts()
        if not (outcome.shows_bug and outcome.failure):
            return None
        if not pinned:
            format.pin(start, outcome.failure)
            if format.caveat:
                self._progress.note(format.caveat)
        self.format = format
        self._save(start, outcome)
        self._show(start, is_gain=True)
        limit = self._settings.max_time
        engine = Engine(
            format, start, outcome.failure, self.trials.run,
            jobs=self._settings.jobs, skip=self._settings.skip,
            deadline=self._settings.started + (math.inf if limit is None else limit),
            hooks=Hooks(lambda strategy: self._on_strategy(strategy, engine), self._on_gain, self._on_miss),
        )  # fmt: skip
        return engine

    def _on_strategy(self, strategy: Strategy[Any, Any], engine: Engine) -> None:
        self._strategy = strategy.name
        self._show(engine.best)
        if not self._knows_phase and strategy.name not in _FIRST_STRATEGIES:
            self._knows_phase = True  # by now the probes are often cheap
            self.trials.find_phase(engine.format, engine.best)

    def _on_gain(self, best: Candidate, outcome: Outcome) -> None:
        self._gains.append(best)
        self.history.append({"runs": self.oracle.runs, "seconds": round(self.seconds, 2), "ops": best.ops})
        self._show(best, is_gain=True)
        hang = self.oracle.bug.hang or 0
        if not self.trials.is_conclusive(outcome) and self.seconds > self._confirmed_at + 10 * hang:
            assert self.format
            outcome = self.trials.run_in_full(self.format, best)
        if outcome.shows_bug and self.trials.is_conclusive(outcome):
            self._save(best, outcome)

    def _on_miss(self, candidate: Candidate, outcome: Outcome) -> None:
        self._show(self._gains[-1] if self._gains else self.saved or candidate)
        failure, pin = outcome.failure, self.oracle.pin
        is_sound = candidate.ops > 0 and self.format is not None and not self.format.caveat
        if is_sound and failure and pin and (failure.kind == "crash" or failure.signature != pin.signature):
            self.output.set_aside(candidate, failure)

    def _save(self, candidate: Candidate, outcome: Outcome) -> None:
        self.output.save(candidate)
        self.saved, self.outcome, self._confirmed_at = candidate, outcome, self.seconds

    def _verify(self, format: Format, best: Candidate) -> bool:
        """Run the user's own command on the very bytes that become OUT."""
        self._strategy = "verify"
        self._show(best)
        plain, pretty = self._work / "plain", self._work / "pretty"
        for folder in (plain, pretty):
            folder.mkdir(exist_ok=True)
        file = plain / f"repro{format.suffix}"
        inputs = best.save(file)
        nicer = pretty / f"repro{'.mlirbc' if self.output.out.suffix.lower() == '.mlirbc' else format.suffix}"
        for form in [nicer, file] if format.prettier(best, file, nicer) else [file]:
            written = files.digest(form)
            outcome = self.oracle.check(form, inputs, self.trials.patient)
            if outcome.shows_bug:
                self._save(best, outcome)
                if form is nicer and files.digest(form) == written:  # a tool may edit its input
                    self.output.save_file(form)
                self.verified = True
                return True
        return False

    def _show(self, best: Candidate, is_gain: bool = False) -> None:
        self._progress.step(Step(self._strategy, best.ops, best.bytes, self.oracle.runs, self.seconds), is_gain)


def require_strategies(names: tuple[str, ...]) -> None:
    known = {strategy.name for strategies in all_strategies().values() for strategy in strategies} if names else ()
    for name in names:
        if name not in known:
            raise InputError(f"--skip {name} is not a strategy. --list-strategies shows them.")


def all_strategies() -> dict[str, Any]:
    from strategies import text
    from strategies.mlir import table as mlir
    from strategies.onnx import table as onnx

    return {"MLIR": mlir.STRATEGIES, "ONNX": onnx.STRATEGIES, "text": text.STRATEGIES}
