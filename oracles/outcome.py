"""The four verdicts, and the faults of the machine that allow none but the last."""

import os
import re
from dataclasses import dataclass
from enum import Enum
from typing import NoReturn

from oracles.job import UNAVAILABLE, Attempt
from oracles.process import Run
from oracles.standalone import jobs
from oracles.standalone.failure import Failure
from oracles.standalone.measurement import Measurement

# IREE gives its linker's path to a shell unquoted. These are the wait statuses of that shell's exits 126 and 127.
_NO_LINKER = re.compile(r"(?m)^Linking failed; escaped command line returned exit code (?:32256|32512):")

# What a tool says of a write that Landlock refused. LLVM says the last also if it could not make the file's folder.
_REFUSED = re.compile(r"Permission denied|PERMISSION_DENIED|Invalid cross-device link|cannot open output file")


class Verdict(Enum):
    """What one run says of a file."""

    SAME_BUG = "same bug"
    NO_BUG = "no bug"
    OTHER_FAILURE = "other failure"
    COULD_NOT_TEST = "could not test"


class Answer(Enum):
    """To "does this file show the bug?". Only PASSES supports a claim that it does not, so this is no bool."""

    SHOWS = "shows"
    PASSES = "passes"
    CANT_TELL = "can't tell"  # another failure, a time-out, or a fault of the machine

    def __bool__(self) -> NoReturn:
        raise TypeError("an answer has three values, so compare it with one of them")


@dataclass(frozen=True)
class Outcome:
    """A verdict with its evidence."""

    verdict: Verdict
    failure: Failure | None = None  # set for SAME_BUG and OTHER_FAILURE
    run: Run = Run(0)  # noqa: RUF009
    reason: str = ""  # why a file could not be tested, or why a failure that matches does not count
    waited: float = 0.0  # seconds of the reference or the controls that a SAME_BUG also had to wait for
    also: tuple[Failure, ...] = ()  # further errors of the run that match BUG, where nothing is pinned
    follows: bool = False  # another error came before it
    phase: str | None = None  # the first that the tool did not get through, or ""; known with `Shortcuts.notes_phase`
    sides: tuple[Attempt, Attempt] | None = None  # of a mismatch: the tool's results, and the reference's
    remark: str = ""  # why a run passes although something looked like the bug
    measurement: Measurement | None = None  # for a slowdown, whatever the verdict

    @property
    def shows_bug(self) -> bool:
        return self.verdict is Verdict.SAME_BUG

    @property
    def passes(self) -> bool:
        return self.verdict is Verdict.NO_BUG

    @property
    def answer(self) -> Answer:
        return Answer.SHOWS if self.shows_bug else Answer.PASSES if self.passes else Answer.CANT_TELL

    def __bool__(self) -> NoReturn:
        raise TypeError("an outcome is no bool: ask whether it `shows_bug` or `passes`")


def untested(reason: str) -> Outcome:
    return Outcome(Verdict.COULD_NOT_TEST, reason=reason)


def full_disk() -> str:
    return f"the disk is full. Our work folders are in {os.environ.get('TMPDIR', '/tmp')}, and TMPDIR names another"


def refusal(what: str) -> str:
    """The reason for a run that failed because it was confined."""
    return (
        f"{what}. A run that you did not type may write only to its private folder, so this says nothing of the tool. "
        "If you trust the file, --trust lifts that limit"
    )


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
        return full_disk()
    if run.status and run.was_confined and _REFUSED.search(run.stderr):
        said = next(line for line in run.stderr.splitlines() if _REFUSED.search(line))
        return refusal(f"the tool was refused a file ({said.strip()[:300]})")
    if run.status == jobs.OUR_FAULT and jobs.OUR_FAULT_SAYS in run.stderr:
        return run.stderr[run.stderr.index(jobs.OUR_FAULT_SAYS) :].strip()[:300]
    return ""
