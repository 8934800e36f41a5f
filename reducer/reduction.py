"""One reduction, from the opened file to a verified result."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oracles.failure import Failure
from oracles.oracle import Outcome, Verdict
from oracles.runner import Shortcuts
from reducer import copies, reproduce
from reducer.engine import Engine, Hooks
from reducer.errors import NotReproduced
from reducer.formats.base import Candidate, Format, Source
from reducer.output import Output
from reducer.progress import Progress, Step
from reducer.resume import Earlier
from reducer.trials import Trials
from strategies.base import Strategy

_STEPS_BACK = 40
_STACK_SAMPLES = 2  # further runs of a crash, to see how much of its stack is steady
_FIRST_STRATEGIES = ("weights", "blame", "sections")


@dataclass(frozen=True)
class Settings:
    jobs: int = 1
    timeout: float | None = None
    max_time: float | None = None
    memory: int | None = None
    skip: tuple[str, ...] = ()
    file_only: bool = False
    resume: bool = False
    tries: int | None = None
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
        self.rate: float | None = None  # of a flaky bug, on OUT
        self.missed: set[str] = set()  # the keys of candidates without the bug
        self.on_change: Callable[[], None] = lambda: None
        self._earlier: Earlier | None = None
        self._first_inputs: Path | None = None
        self._gains: deque[Candidate] = deque(maxlen=_STEPS_BACK)
        self._strategy, self._confirmed_at, self._knows_phase = "reproduce", 0.0, False

    @property
    def seconds(self) -> float:
        earlier: float = self._earlier.report["seconds"] if self._earlier else 0
        return earlier + time.monotonic() - self._settings.started

    @property
    def before(self) -> dict[str, int]:
        own = {"ops": self.source.ops, "bytes": self.source.bytes}
        return self._earlier.report["before"] if self._earlier else own

    def reproduce(self) -> Failure:
        outcome, self._first_inputs, missed = reproduce.first_run(
            self.source, self.trials.patient, self._settings.tries
        )
        failure = self.oracle.pin = self.trials.saw(outcome).failure
        assert failure
        if self.oracle.tool.builtin == "onnxruntime" and failure.kind in ("error", "crash"):
            plain = self.oracle.reference(self.source.file, self._first_inputs, self.trials.patient)
            self.oracle.needs_working_reference = bool(plain and plain.run.ok)
        for _ in range(_STACK_SAMPLES if failure.frames else 0):
            self._check_original(self.trials.shortcuts)
        if missed:
            self.trials.flakiness.record([True])
            self.trials.flakiness.measure(self._check_original, missed)
            self._say_flaky()
        return failure

    def take_up(self, earlier: Earlier) -> Failure:
        """In place of `reproduce`, where the source is the OUT of a run that was stopped."""
        self._earlier, self.source.is_ours, self.missed = earlier, True, earlier.missed
        self.oracle.pin, self.oracle.needs_working_reference = earlier.pin, earlier.needs_working_reference
        self.oracle.runs, self.history = earlier.report["runs"], earlier.report["history"]
        self._first_inputs = next(self.source.input_sets())
        if rate := earlier.report.get("rate"):
            self.trials.flakiness.record(n < 20 * rate for n in range(20))
        return earlier.pin

    def run(self) -> None:
        for failed, (format, program) in enumerate(self.source.starts(self._reduce_text)):
            pin, engine = self.oracle.pin, self._engine(format, program)
            if not engine and (self._turns_out_flaky(1 + 3 * failed) or self.oracle.pin != pin):
                engine = self._engine(format, program)
            if engine:
                break
        else:
            raise NotReproduced(
                f"The bug no longer shows on {self.output.out}. Drop --resume to start afresh."
                if self._earlier
                else "The bug shows on the file, but on no copy of it that we write. "
                "It may depend on the file's name, or lie in the reading of its bytecode."
            )
        start = engine.best
        if self._search(engine):
            return
        self._progress.note("The result fails its last check. Stepping back, and going on without shortcuts.")
        self.trials.drop_shortcuts()
        self._turns_out_flaky(3)
        for candidate in [*reversed(self._gains), start]:
            engine = self._engine(format, candidate.program, pinned=True)
            if engine and (self._search(engine) or self._verify(format, candidate)):
                return
        raise NotReproduced("The bug has stopped showing, even on the unreduced file.")

    def _search(self, engine: Engine, is_last: bool = False) -> bool:
        """Whether the engine ends on a result that can be verified."""
        engine.run()
        if not engine.out_of_time and not self.trials.is_steady(engine.format, engine.best):
            if not self.trials.flakiness.is_flaky:  # it never shows again: the gain was false
                return False
            self._say_flaky()
            again = self._engine(engine.format, engine.best.program, pinned=True)
            return again is not None and self._search(again)
        if (self.trials.flakiness.is_flaky or self.trials.was_hasty) and not (is_last or engine.out_of_time):
            self.missed.clear()  # some were chance or haste, and by now they are cheap to try again
            if again := self._engine(engine.format, engine.best.program, pinned=True):
                return self._search(again, is_last=True)
        self.out_of_time = engine.out_of_time
        return self._verify(engine.format, engine.best)

    def _check_original(self, shortcuts: Shortcuts | None = None) -> Outcome:
        limits = self.trials.patient
        return self.oracle.widened(reproduce.check_original(self.source, self._first_inputs, limits, shortcuts))

    def _turns_out_flaky(self, runs: int) -> bool:
        if self.trials.flakiness.is_flaky or all(self._check_original().shows_bug for _ in range(runs)):
            return False
        if not self.trials.flakiness.measure(self._check_original, missed=1):
            return False
        self._say_flaky()
        return True

    def _say_flaky(self) -> None:
        flakiness = self.trials.flakiness
        self.missed.clear()
        self.rate = round(flakiness.rate, 2)
        self._progress.note(
            f"The bug is flaky: it shows in {flakiness.rate:.0%} of runs. A candidate gets up to {flakiness.tries}."
        )

    def _reduce_text(self, format: Format, program: Any) -> Any:
        if not (engine := self._engine(format, program)):
            return program
        engine.run()
        return engine.best.program

    def _engine(self, format: Format, program: Any, pinned: bool = False) -> Engine | None:
        """An engine that starts from `program`, if that shows the bug."""
        if not (start := format.candidate(program)):
            return None
        if self._earlier and self._earlier.best_key == start.key and self._earlier.limit and not pinned:
            self.trials.allow(self._earlier.limit)
            outcome = Outcome(Verdict.SAME_BUG, self._earlier.failure)
        else:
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
            missed=self.missed,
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
        self.on_change()

    def _save(self, candidate: Candidate, outcome: Outcome) -> None:
        self.output.save(candidate)
        self.saved, self.outcome, self._confirmed_at = candidate, outcome, self.seconds
        self.on_change()

    def _verify(self, format: Format, best: Candidate) -> bool:
        """Run the user's own command on the very bytes that become OUT."""
        self._strategy = "verify"
        self._show(best)
        (pretty := self._work / "pretty").mkdir(exist_ok=True)
        inputs = best.save(plain := pretty / f"plain{format.suffix}")
        nicer = pretty / f"nicer{'.mlirbc' if self.output.out.suffix.lower() == '.mlirbc' else format.suffix}"

        def check_nicer() -> Outcome:
            with copies.private(nicer) as copy:
                return self.oracle.widened(self.oracle.check(copy, inputs, self.trials.patient))

        def check_plain() -> Outcome:
            return self.oracle.widened(self.trials.run_once(format, best))

        flakiness = self.trials.flakiness
        for check in [check_nicer, check_plain] if format.prettier(best, plain, nicer) else [check_plain]:
            if (outcome := flakiness.patiently(check)).shows_bug:
                if flakiness.is_flaky:
                    self.rate = round(flakiness.measure(check) or flakiness.rate, 2)
                self._save(best, outcome)
                if check is check_nicer:
                    self.output.save_file(nicer)
                self.verified = True
                return True
        return False

    def _show(self, best: Candidate, is_gain: bool = False) -> None:
        self._progress.step(Step(self._strategy, best.ops, best.bytes, self.oracle.runs, self.seconds), is_gain)
