"""The one oracle of reduction, bisection and triage: a file goes in, and one of four verdicts comes out."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from oracles import denials, references
from oracles.environment import Environment
from oracles.formats import table as formats
from oracles.job import DIRECT, Attempt, Job, Shortcuts
from oracles.kinds import table as kinds
from oracles.kinds.base import Kind
from oracles.outcome import Outcome, Verdict
from oracles.process import Run
from oracles.spec import Bug, Tool
from oracles.standalone import reading, wording
from oracles.standalone.failure import Failure
from oracles.tools import lookup as tools
from oracles.tools.base import Runner, Setup
from oracles.tools.command import run_shell


class RunCounter:
    """Counts the runs of the tool under test, from any thread. They count for `whole` too."""

    def __init__(self, whole: "RunCounter | None" = None) -> None:
        self.count, self._whole, self._lock = 0, whole, threading.Lock()

    def add(self, runs: int = 1) -> None:
        with self._lock:
            self.count += runs
        if self._whole:
            self._whole.add(runs)


@dataclass(frozen=True)
class Oracle:
    """Without a pin, SAME_BUG means that the user's BUG matches. Safe to call from many threads."""

    bug: Bug
    tool: Tool
    env: Environment
    format: str
    runner: Runner
    reference_runner: Runner | None = None  # It gives the expected results or times, where the bug needs those.
    pin: Failure | None = None
    needs_working_reference: bool = False  # the failure is the optimiser's, so the plain run must pass
    has_loosened_pin: bool = False
    objection: Callable[[Job], str] | None = None  # why a file that shows the bug does not count all the same
    noise: frozenset[str] = frozenset()  # lines that runs without the bug print too
    framing: tuple[str, ...] = ()  # lines that the tool prints around any failure. A pin brings its own
    unrelated: tuple[Failure, ...] = ()  # the tool's failures on files that have nothing to do with the bug
    runs: RunCounter = field(default_factory=RunCounter)

    @staticmethod
    def open(bug: Bug, tool: Tool, format: str, env: Environment | None = None) -> "Oracle":
        """The caller closes it, which also closes the oracles that were pinned from it."""
        env = formats.of(format).environment(env or Environment(tool.python), tool).for_tool(tool)
        setup = Setup(bug, tool, env, format, kinds.asked_by(bug).needs_a_run)
        references.reference_of(bug, tool, format)  # It refuses a bad choice before any worker is started.
        with contextlib.ExitStack() as opened:
            runner = opened.enter_context(contextlib.closing(tools.opened(setup)))
            trusted = references.opened(setup)
            opened.pop_all()
        return Oracle(bug, tool, setup.env, format, runner, trusted)

    def under(self, tool: Tool, bug: Bug | None = None, format: str | None = None) -> "Oracle":
        """Another one, unpinned, whose runs count as ours. The caller closes it."""
        if self.env.is_confined:  # A command that is made from one that the user did not type is not theirs either.
            tool = replace(tool, is_confined=not tool.builtin)
        opened = Oracle.open(bug or self.bug, tool, format or self.format, self.env)
        return replace(opened, runs=self.runs, noise=self.noise)

    def __enter__(self) -> "Oracle":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for runner in filter(None, (self.runner, self.reference_runner)):
            runner.close()

    @property
    def kind(self) -> Kind:
        """The one that was asked for. A failure has a kind of its own: a crash may match `--oracle`."""
        return kinds.asked_by(self.bug)

    @property
    def first_shortcuts(self) -> Shortcuts:
        """None, for the user's own command. A built-in tool has no wrapper that must be kept."""
        return Shortcuts(direct=bool(self.tool.under_test.builtin))

    @property
    def search_shortcuts(self) -> Shortcuts:
        """Those with which a search starts. It drops them if they disagree with the user's command."""
        return replace(DIRECT, forked=not self.kind.needs_own_process)

    def versions(self) -> dict[str, str]:
        found = self.runner.versions()
        reference = self.reference_runner
        if reference and self.bug.against is not None:
            return found | {f"{name} (reference)": version for name, version in reference.versions().items()}
        return found | (reference.versions() if reference and reference.module else {})

    def pinned(self, failure: Failure | None) -> "Oracle":
        return replace(self, pin=failure)

    def loosened(self, outcome: Outcome) -> tuple["Oracle", Outcome]:
        """Takes a further run of a file that has the bug. Where its kind allows, the pin then covers both."""
        pin, seen = self.pin, outcome.failure
        if outcome.shows_bug or not (pin and seen and (looser := kinds.of(pin).loosened(pin, seen))):
            return self, outcome
        oracle = replace(self, pin=looser, has_loosened_pin=True)
        return oracle, oracle.judge([seen], seen, outcome.run)

    def without_place(self, outcome: Outcome) -> tuple["Oracle", Outcome]:
        """Takes a run of a program that has the bug, under other names or in another print.

        What has changed in the message is only the bug's place, and leaves the pin, unless too little would remain.
        """
        pin = self.pin
        seen = outcome.failure
        if outcome.shows_bug or pin is None or seen is None:
            return self, outcome
        is_named_bug = all(pattern.search(seen.message) for pattern in self.bug.patterns)
        looser = kinds.of(pin).without_place(pin, seen) if is_named_bug else None
        if looser is None or self.pinned(looser).matches_unrelated_failure:
            return self, outcome
        oracle = self.pinned(looser)
        return oracle, oracle.judge([seen], seen, outcome.run)

    @property
    def matches_unrelated_failure(self) -> bool:
        return self.pin is not None and any(kinds.is_same(self.pin, each) for each in self.unrelated)

    def judged_again(self, outcome: Outcome) -> Outcome:
        """The verdict under our pin on a run that was made without one."""
        if not (self.pin and outcome.shows_bug):
            return outcome
        judged = self.judge(self.kind.seen_under_pin(self, outcome), None, outcome.run)
        return replace(judged, waited=outcome.waited, sides=outcome.sides, measurement=outcome.measurement)

    def with_noise_of(self, run: Run, file: Path | None = None) -> "Oracle":
        """Takes a run without the bug. What that printed is no failure, nor any part of the pin."""
        oracle = replace(self, noise=self.noise.union(reading.noise_of(run, file)))
        if not (self.pin and self.pin.context):
            return oracle
        left = [line for line in (*self.pin.context, self.pin.message) if not oracle.is_noise(line)]
        return oracle.pinned(replace(self.pin, message=left[-1], context=tuple(left[:-1]))) if left else self

    def is_noise(self, line: str) -> bool:
        return reading.noise_key(line) in self.noise

    def check(self, job: Job) -> Outcome:
        """Jobs come from the run service, `reducer.runs.service`, and from nowhere else."""
        outcome = self.kind.see(self, job)
        is_new_failure = outcome.failure is not None and not (self.pin and outcome.shows_bug)
        if is_new_failure and outcome.run.was_confined and not outcome.run.ok and self.format == "MLIR":
            outcome = denials.unless_refused(outcome, job, lambda redirected: self.kind.see(self, redirected))
        if not outcome.shows_bug:
            return outcome
        if job.shortcuts.notes_phase:
            outcome = replace(outcome, phase=self.runner.failed_phase(job))
        started = time.monotonic()
        if reason := self._failed_control(job):
            return replace(outcome, verdict=Verdict.COULD_NOT_TEST, failure=None, reason=reason)
        return replace(outcome, waited=max(outcome.waited, time.monotonic() - started))

    def run(self, job: Job) -> Attempt:
        self.runs.add()
        return self.runner.run(job)

    def run_reference(self, job: Job) -> Attempt:
        assert self.reference_runner
        return self.reference_runner.run(replace(job, shortcuts=job.shortcuts.to_the_end))

    def measure(self, job: Job) -> Attempt:
        self.runs.add()
        return self.runner.measure(job)

    def judge(self, matching: list[Failure], first: Failure | None, run: Run) -> Outcome:
        """The verdict on a run, from its failures that match BUG and its first failure of any kind."""
        pin = None if self.bug.any_match else self.pin
        for failure in matching:
            if pin is None or kinds.is_same(pin, failure):
                if pin and not failure.names:
                    failure = replace(failure, names=wording.names_in(failure.message, pin.names))
                if pin and self.has_loosened_pin:
                    failure = replace(failure, frames=pin.frames)
                if pin and pin.template:
                    failure = replace(failure, template=pin.template)
                return Outcome(Verdict.SAME_BUG, failure, run)
        if other := matching[0] if matching else first:
            return Outcome(Verdict.OTHER_FAILURE, other, run)
        return Outcome(Verdict.NO_BUG, run=run)

    def _failed_control(self, job: Job) -> str:
        if self.needs_working_reference and not self.run_reference(job).run.ok:
            return "it fails without optimisation too"
        if self.bug.control is not None:
            run = run_shell(self.bug.control, job, replace(self.env, is_confined=False))
            if not run.ok:
                said = run.stderr.strip().partition("\n")[0][:300]
                return f"--control fails on it ({said or f'exit status {run.status}'})"
        return self.objection(job) if self.objection else ""
