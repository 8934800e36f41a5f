"""`--out-of-memory`: the tool needs more memory than it should."""

import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import psutil

from oracles.errors import InputError
from oracles.kinds.base import LitLine
from oracles.kinds.error import read_errors
from oracles.kinds.hang import Hang
from oracles.outcome import Outcome
from oracles.process import End, Limits, Run, default_memory
from oracles.sampling import Sampler
from oracles.spec import Bug
from oracles.standalone import stack
from oracles.standalone.failure import Failure
from oracles.tools.base import Job

if TYPE_CHECKING:
    from oracles.oracle import Oracle

_MARGIN = 1.5


class OutOfMemory(Hang):
    """Resident memory, with that of its children. Pinned as a hang is: by the program and the pass that is stopped."""

    name, verb = "out-of-memory", "runs out of memory"

    def is_asked(self, bug: Bug) -> bool:
        return bug.out_of_memory is not None

    def within(self, bug: Bug, limits: Limits) -> Limits:
        if (wanted := int((bug.out_of_memory or 0) * 1e9)) > default_memory():
            raise InputError(
                f"--out-of-memory {bug.out_of_memory:g} is more than this machine can spare. "
                f"Give at most {default_memory() // 10**8 / 10:g}."
            )
        return replace(limits, memory=wanted)

    def with_margin(self, bug: Bug) -> Bug:
        return replace(bug, out_of_memory=min((bug.out_of_memory or 0) * _MARGIN, default_memory() // 10**8 / 10))

    def see(self, oracle: "Oracle", job: Job) -> Outcome:
        sampler = Sampler(oracle.runner.programs())
        limits = replace(
            self.within(oracle.bug, job.limits), before_kill=lambda family, said: sampler(_largest(family), said)
        )
        attempt = oracle.run(job := replace(job, limits=limits))
        if attempt.run.end is not End.OUT_OF_MEMORY:
            return read_errors(oracle, attempt, job)
        place = stack.running_pass(attempt.run.stderr, oracle.pin.stuck_at if oracle.pin else ())
        message = f"it needs more than {oracle.bug.out_of_memory:g} GB of memory"
        failure = Failure(self.name, message, stage=attempt.stage, stuck_in=sampler.program, stuck_at=place)
        return oracle.judge([failure], None, attempt.run)

    def pinned_by(self, failure: Failure) -> list[str]:
        return [each.replace("a hang", "the use of memory") for each in super().pinned_by(failure)]

    def miss(self, bug: Bug, run: Run) -> str:
        return f"the tool succeeds within {bug.out_of_memory:g} GB"

    def place_in_dumps(self, log: bytes, run: Run, bug: Bug, failure: Failure) -> int | None:
        return len(log) if run.end is End.OUT_OF_MEMORY else None

    def replay(self, oracle: "Oracle", failure: Failure) -> str:
        return (
            "export -f run check\nexport python\n"
            f"check needs_memory {oracle.bug.out_of_memory} bash -o pipefail -c run >log 2>&1 </dev/null || return\n"
            f"echo {shlex.quote(failure.message)} >>log"
        )

    def lit(self, line: LitLine, template: Sequence[str], bug: Bug, failure: Failure) -> list[str]:
        return []


def _largest(family: list[psutil.Process]) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return sorted(family, key=lambda member: member.memory_info().rss)[-1:]
    return family
