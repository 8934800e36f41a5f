"""`--hang`: no exit in time."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from oracles.kinds.base import Kind, LitLine
from oracles.kinds.error import read_errors
from oracles.outcome import Outcome
from oracles.process import End, Run
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from oracles.tools.base import Job

if TYPE_CHECKING:
    from oracles.oracle import Oracle


class Hang(Kind):
    """Candidates get a shorter wait than the user's, and the result gets all of it."""

    name, verb = "hang", "hangs"

    def is_asked(self, bug: Bug) -> bool:
        return bug.hang is not None

    def see(self, oracle: "Oracle", job: Job) -> Outcome:
        seconds = oracle.bug.hang or 0
        attempt = oracle.run(job := replace(job, limits=replace(job.limits, seconds=job.shortcuts.hang or seconds)))
        if attempt.run.end is not End.TIMED_OUT:
            return read_errors(oracle, attempt, job)
        return oracle.judge([failure_after(seconds, attempt.stage)], None, attempt.run)

    def place_in_dumps(self, log: bytes, run: Run, bug: Bug, failure: Failure) -> int | None:
        return len(log) if run.end is End.TIMED_OUT else None

    def replay(self, oracle: "Oracle", failure: Failure) -> str:
        return (
            "export -f run check\nexport python\n"
            f"timeout -k 2 {oracle.bug.hang} bash -o pipefail -c 'run || exit 2' >log 2>&1 </dev/null\n"
            "case $? in 0) return 1 ;; 124 | 137) ;; *) return 2 ;; esac\n"
            f"echo {shlex.quote(failure.message)} >>log"
        )

    def lit(self, line: LitLine, template: Sequence[str], bug: Bug, failure: Failure) -> list[str]:
        return [f"RUN: timeout {bug.hang:g} {line(template)}"]


def failure_after(seconds: float, stage: str = "") -> Failure:
    return Failure(Hang.name, f"no exit within {seconds:g} s", stage=stage)
