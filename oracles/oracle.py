"""The one oracle of reduction, bisection and triage: a file goes in, and one of four verdicts comes out."""

import itertools
import mmap
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import TypeVar

from oracles import failure as reading
from oracles import stack
from oracles.command import Command, run_shell
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.failure import Failure
from oracles.iree import Iree
from oracles.janitor import RUN_FOLDER
from oracles.onnx_tools import OnnxChecker, OnnxRuntime
from oracles.process import End, Limits, Run
from oracles.runner import UNAVAILABLE, Attempt, Job, Runner, Shortcuts
from oracles.spec import Bug, Tool

T = TypeVar("T")
# IREE gives its linker's path to a shell unquoted. These are the wait statuses of that shell's exits 126 and 127.
_NO_LINKER = re.compile(r"(?m)^Linking failed; escaped command line returned exit code (?:32256|32512):")


class Verdict(Enum):
    SAME_BUG = "same bug"
    NO_BUG = "no bug"
    OTHER_FAILURE = "other failure"
    COULD_NOT_TEST = "could not test"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    failure: Failure | None = None  # set for SAME_BUG and OTHER_FAILURE
    run: Run = Run(0)  # noqa: RUF009
    reason: str = ""  # why a file could not be tested, or why a failure that matches does not count
    beside: float = 0.0  # seconds of the reference or the controls that a SAME_BUG also had to wait for

    @property
    def shows_bug(self) -> bool:
        return self.verdict is Verdict.SAME_BUG


class Oracle:
    """Until `pin` is set, SAME_BUG means that the user's BUG matches. Safe to call from many threads."""

    def __init__(
        self,
        bug: Bug,
        tool: Tool,
        *,
        is_onnx: bool = False,
        env: Environment | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.bug, self.tool = bug, tool
        self.env = env or Environment(tool.python)
        self.runner = runner or _runner(bug, tool, self.env, is_onnx)
        self.pin: Failure | None = None
        self.needs_working_reference = False  # the failure is the optimiser's, so the plain run must pass
        self.runs = 0  # of the tool under test
        self._lock, self._is_widened = threading.Lock(), False

    def __enter__(self) -> "Oracle":
        return self

    def __exit__(self, *_: object) -> None:
        self.runner.close()

    def check(
        self,
        file: Path,
        inputs: Path | None = None,
        limits: Limits | None = None,
        shortcuts: Shortcuts | None = None,
    ) -> Outcome:
        return self._in_private_folder(self._check, file, inputs, limits, shortcuts)

    def widened(self, outcome: Outcome) -> Outcome:
        """Takes a further run of a file that has the bug. Where memory is corrupt, one file crashes in several
        places, and the pin moves down to the frames that they share."""
        pin, seen = self.pin, outcome.failure
        if outcome.shows_bug or not (pin and seen and pin.kind == seen.kind == "crash"):
            return outcome
        wider = replace(pin, frames=stack.common(pin.frames, seen.frames))
        if not (wider.frames and wider.same_as(seen)):
            return outcome
        self.pin, self._is_widened = wider, True
        return self._judged([seen], seen, outcome.run)

    def reference(self, file: Path, inputs: Path | None, limits: Limits | None = None) -> Attempt | None:
        """The trusted side's run of a file, with its results."""
        return self._in_private_folder(
            lambda job: self.runner.reference(replace(job, wants_results=True)), file, inputs, limits
        )

    def differing_results(self, file: Path, inputs: Path | None, limits: Limits | None = None) -> list[int]:
        """The positions of the results on which the two sides disagree."""
        from oracles import mismatch

        def differing(job: Job) -> list[int]:
            want, got = self._reference(job), self._run(job)
            if not (want.run.ok and got.run.ok):
                return []
            return [difference.index for difference in mismatch.differences(got, want, self.bug)]

        return self._in_private_folder(differing, file, inputs, limits)

    def _in_private_folder(
        self,
        action: Callable[[Job], T],
        file: Path,
        inputs: Path | None,
        limits: Limits | None,
        shortcuts: Shortcuts | None = None,
    ) -> T:
        with tempfile.TemporaryDirectory(prefix=RUN_FOLDER, ignore_cleanup_errors=True) as work:
            job = Job(
                file.absolute(), inputs and inputs.absolute(), Path(work), limits or Limits(),
                shortcuts or Shortcuts(), self.bug.emits or "", self.bug.mismatch,
            )  # fmt: skip
            return action(job)

    def _check(self, job: Job) -> Outcome:
        outcome = self._compare(job) if self.bug.mismatch else self._observe(job)
        if not outcome.shows_bug:
            return outcome
        started = time.monotonic()
        if reason := self._failed_control(job):
            return replace(outcome, verdict=Verdict.COULD_NOT_TEST, failure=None, reason=reason)
        return replace(outcome, beside=max(outcome.beside, time.monotonic() - started))

    def _run(self, job: Job) -> Attempt:
        with self._lock:
            self.runs += 1
        return self.runner.run(job)

    def _reference(self, job: Job) -> Attempt:
        attempt = self.runner.reference(job)
        assert attempt
        return attempt

    def _observe(self, job: Job) -> Outcome:
        bug = self.bug
        if bug.hang is not None:
            job = replace(job, limits=replace(job.limits, seconds=job.shortcuts.hang or bug.hang))
        attempt = self._run(job)
        run = attempt.run
        if bug.hang is not None and run.end is End.TIMED_OUT:
            hang = Failure("hang", f"no exit within {bug.hang:g} s", stage=attempt.stage)
            return self._judged([hang], hang, run)
        if bug.test is not None and run.end is End.EXITED and not outside_fault(run):
            if (run.status != 0) != bug.test_must_fail:
                return Outcome(Verdict.NO_BUG, run=run)
            message = f"{Path(bug.test).name} exits {'non-zero' if run.status else '0'}"
            return Outcome(Verdict.SAME_BUG, Failure("test", message), run)
        if bug.emits is not None and run.ok:
            if run.seen or any(_holds(path, bug.emits) for path in job.outputs.rglob("*")):
                return Outcome(Verdict.SAME_BUG, Failure("emits", f"the output holds {bug.emits}"), run)
            return Outcome(Verdict.NO_BUG, run=run)
        return self._read(attempt, job)

    def _read(self, attempt: Attempt, job: Job) -> Outcome:
        """The verdict on a run, going by its errors."""
        run, bug = attempt.run, self.bug
        if run.end is not End.EXITED:
            return Outcome(Verdict.COULD_NOT_TEST, run=run, reason=f"the tool {run.end.value}")
        if reason := outside_fault(run):
            return Outcome(Verdict.COULD_NOT_TEST, run=run, reason=reason)
        matching, first = reading.failures(run, attempt.imported or job.file, bug.patterns)
        if bug.crash:
            matching = [failure for failure in matching if failure.kind == "crash"]
        elif not (bug.patterns or bug.is_unnamed):
            matching = []
        outcome = self._judged(
            [replace(failure, stage=attempt.stage) for failure in matching],
            first and replace(first, stage=attempt.stage),
            run,
        )
        if outcome.failure and attempt.imported:
            return replace(outcome, failure=_in_model(outcome.failure, attempt.imported))
        return outcome

    def _judged(self, matching: list[Failure], first: Failure | None, run: Run) -> Outcome:
        pin = None if self.bug.any_match else self.pin
        for failure in matching:
            if pin is None or pin.same_as(failure):
                steady = replace(failure, frames=pin.frames) if pin and self._is_widened else failure
                return Outcome(Verdict.SAME_BUG, steady, run)
        if other := matching[0] if matching else first:
            return Outcome(Verdict.OTHER_FAILURE, other, run)
        return Outcome(Verdict.NO_BUG, run=run)

    def _compare(self, job: Job) -> Outcome:
        from oracles import mismatch

        want = self._reference(job)
        if not want.run.ok:
            failed = self._read(want, job)
            why = failed.reason or (failed.failure.summary if failed.failure else "")
            return Outcome(Verdict.COULD_NOT_TEST, run=want.run, reason=f"the reference fails: {why}")
        got = self._run(job)
        if not got.run.ok:
            return self._read(got, job)
        if not (found := mismatch.differences(got, want, self.bug)):
            return Outcome(Verdict.NO_BUG, run=got.run)
        failure = mismatch.failure(found, want)
        if self.pin and not self.bug.any_match and not self.pin.same_as(failure):
            return Outcome(Verdict.COULD_NOT_TEST, run=got.run, reason="the mismatch is faint, or not finite")
        if reason := mismatch.doubt(found, want, job, self._reference):
            return Outcome(Verdict.COULD_NOT_TEST, run=got.run, reason=reason)
        return Outcome(Verdict.SAME_BUG, failure, got.run, beside=want.run.seconds)

    def _failed_control(self, job: Job) -> str:
        if self.needs_working_reference and not self._reference(job).run.ok:
            return "it fails without optimisation too"
        if self.bug.control is not None:
            run = run_shell(self.bug.control, job, self.env)
            if not run.ok:
                said = run.stderr.strip().partition("\n")[0][:300]
                return f"--control fails on it ({said or f'exit status {run.status}'})"
        return ""


def _runner(bug: Bug, tool: Tool, env: Environment, is_onnx: bool) -> Runner:
    if bug.test is not None:
        local = os.sep not in bug.test and (env.cwd / bug.test).exists()
        return Command((f"./{bug.test}" if local else bug.test, "{}"), env, None)
    if tool.command or tool.shell is not None:
        if bug.mismatch and bug.reference is None:
            raise InputError("--mismatch with your own command needs --reference 'CMD {}' to compare it with.")
        return Command(tool.command or tool.shell or "", env, bug.reference)
    if bug.reference is not None:
        raise InputError("--reference compares what two commands print. Name the other with --shell or --.")
    if tool.builtin in (None, "iree"):
        return Iree(tool, env, is_onnx, bug.mismatch)
    if not is_onnx:
        raise InputError(f"--with {tool.builtin} reads ONNX models, not MLIR.")
    if tool.builtin == "onnxruntime":
        return OnnxRuntime(env, tool.provider)
    if bug.mismatch:
        raise InputError("onnx-checker computes no results. For --mismatch, use --with iree or onnxruntime.")
    return OnnxChecker(env)


def failed_start(run: Run) -> str:
    """Why the tool can't run at all, whatever the file."""
    if run.status in UNAVAILABLE:
        said = run.stderr.strip().rpartition("\n")[2][:300]
        return f"the tool did not start: {said}"
    if run.status and _NO_LINKER.search(run.output):
        return (
            "IREE can't start its linker, as happens where the linker's path has a space. "
            "Install IREE elsewhere, or set IREE_LLVM_EMBEDDED_LINKER_PATH to a link to its iree-lld"
        )
    return ""


def outside_fault(run: Run) -> str:
    """A fault of the machine, which says nothing about the file."""
    if reason := failed_start(run):
        return reason
    if run.status in (-9, 137, 247, -15, -2, -25):
        return "the tool was killed from outside, perhaps for want of memory"
    if run.status and "No space left on device" in run.stderr:
        return "the disk is full"
    return ""


def _holds(path: Path, text: str) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(text.encode()) >= 0


def _in_model(failure: Failure, imported: Path) -> Failure:
    """Turn a line of the imported MLIR into the ONNX op there, and its rank among ops of its kind."""
    if not failure.lines:
        return failure
    with imported.open(encoding="utf-8", errors="replace") as file:
        lines = itertools.islice(file, failure.lines[0])
        ops = [m[1] if (m := re.search(r'"(onnx\.\w+)"', line[:400])) else "" for line in lines]
    source = ops[-1] if ops else ""
    return replace(failure, lines=(), source=source, ordinal=ops.count(source) - 1 if source else -1)
