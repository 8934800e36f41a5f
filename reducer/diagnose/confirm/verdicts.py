"""The answer to "does this file show the bug?": one of the oracle's four verdicts, and a reason where it needs one."""

from dataclasses import dataclass
from enum import Enum, auto

from oracles.outcome import Outcome, Verdict, failed_start, outside_fault
from oracles.process import End
from oracles.standalone.failure import Failure


class Reason(Enum):
    """Why a file has the verdict COULD_NOT_TEST."""

    # The file failed, but the failure did not come back in further runs.
    SHOWED_ONCE = auto()
    # A program with no ops fails in the same way, so the command is at fault and not the file.
    LIKE_EMPTY_PROGRAM = auto()
    # The file is no valid program, and the tool only said so.
    INVALID_FILE = auto()
    TIME_LIMIT = auto()
    MEMORY_LIMIT = auto()
    # The tool did not start or the disk is full, so no other file would fare better.
    TOOL_CANNOT_RUN = auto()
    # Something outside the tool spoiled this run, such as a kill. Another run may succeed.
    OUTSIDE_FAULT = auto()
    # The run ended, but allows no conclusion. For example, the reference failed.
    INCONCLUSIVE = auto()


@dataclass(frozen=True)
class Confirmation:
    """What all the runs of one file have shown."""

    verdict: Verdict
    # The first run that the verdict rests on.
    first: Outcome
    # Only COULD_NOT_TEST has a reason.
    reason: Reason | None = None
    # The failure that was seen, whether or not it counts as the bug.
    failure: Failure | None = None
    # More about the reason, in words.
    detail: str = ""
    # The lines that the tool also prints for an empty program.
    noise: frozenset[str] = frozenset()
    # An empty program shows the failure too, but it is of a kind that is a bug all the same, such as a crash.
    needs_no_input: bool = False

    @property
    def is_confirmed(self) -> bool:
        return self.verdict is Verdict.SAME_BUG


def why_untested(outcome: Outcome) -> Reason:
    """The reason for a run that neither passed nor had a failure."""
    run = outcome.run
    if run.end is End.TIMED_OUT:
        return Reason.TIME_LIMIT
    if run.end is not End.EXITED:
        return Reason.MEMORY_LIMIT
    if failed_start(run) or "No space left on device" in run.stderr:
        return Reason.TOOL_CANNOT_RUN
    if outside_fault(run):
        return Reason.OUTSIDE_FAULT
    return Reason.INCONCLUSIVE
