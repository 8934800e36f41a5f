"""`--hang`: no exit in time."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from oracles.kinds.base import Kind, LitLine
from oracles.kinds.error import read_errors
from oracles.outcome import Outcome
from oracles.process import End, Run
from oracles.programs import is_compiler
from oracles.sampling import Sampler
from oracles.spec import Bug
from oracles.standalone import stack
from oracles.standalone.failure import Failure
from oracles.tools.base import Job

if TYPE_CHECKING:
    from oracles.oracle import Oracle

_SAMPLES = 5  # runs, while the dump of the stack is spoiled


class Hang(Kind):
    """Pinned by where it hangs. Candidates get a shorter wait than the user's, and the result gets all of it."""

    name, verb = "hang", "hangs"

    def is_asked(self, bug: Bug) -> bool:
        return bug.hang is not None

    def with_margin(self, bug: Bug) -> Bug:
        return replace(bug, hang=2 * (bug.hang or 0))

    def see(self, oracle: "Oracle", job: Job) -> Outcome:
        seconds = oracle.bug.hang or 0
        for _ in range(_SAMPLES):
            sampler = Sampler(oracle.runner.programs())
            limits = replace(job.limits, seconds=job.shortcuts.hang or seconds, before_kill=sampler)
            attempt = oracle.run(job := replace(job, limits=limits))
            if not sampler.is_spoiled(attempt.run.stderr):
                break
        if attempt.run.end is not End.TIMED_OUT:
            return read_errors(oracle, attempt, job)
        place = stack.running_pass(attempt.run.stderr, oracle.pin.stuck_at if oracle.pin else ())
        failure = replace(failure_after(seconds, attempt.stage), stuck_in=sampler.program, stuck_at=place)
        return oracle.judge([failure], None, attempt.run)

    def is_same(self, pin: Failure, other: Failure) -> bool:
        return pin.stuck_in in ("", other.stuck_in) and pin.stuck_at in ((), other.stuck_at)

    def is_same_elsewhere(self, pin: Failure, other: Failure) -> bool:
        return True

    def widen(self, pin: Failure, seen: Failure) -> Failure | None:
        """A pass may go round through several calls of its own."""
        wider = replace(pin, stuck_at=())
        return wider if (pin.kind, pin.stage) == (seen.kind, seen.stage) and self.is_same(wider, seen) else None

    def pinned_by(self, failure: Failure) -> list[str]:
        where = failure.stuck_in or (failure.stage and f"the {failure.stage} stage")
        return [f"a hang in {where}" if where else "a hang", *(["the pass in its stack"] if failure.stuck_at else [])]

    def weakness(self, failure: Failure, is_cause: bool) -> str:
        return "" if failure.stuck_at else super().weakness(failure, is_cause)

    def may_be_own_loop(self, failure: Failure) -> bool:
        return not (failure.is_before_data or is_compiler(failure.stuck_in))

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
