"""`--out-of-memory`: the tool needs more memory than it should."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from oracles import machine
from oracles.errors import InputError
from oracles.job import Job
from oracles.kinds.base import LitLine, OracleView
from oracles.kinds.hang import Hang
from oracles.process import End, Limits, Run
from oracles.spec import Bug
from oracles.standalone.failure import Failure

_MARGIN = 1.5


class OutOfMemory(Hang):
    """Resident memory, with that of its children. Pinned as a hang is: by the program and the pass that is stopped."""

    name, verb = "out-of-memory", "runs out of memory"
    end = End.OUT_OF_MEMORY

    def is_asked(self, bug: Bug) -> bool:
        return bug.out_of_memory is not None

    def within(self, bug: Bug, job: Job) -> Limits:
        if (wanted := int((bug.out_of_memory or 0) * 1e9)) > machine.memory():
            raise InputError(
                f"--out-of-memory {bug.out_of_memory:g} is more than this machine can spare. "
                f"Give at most {machine.memory() // 10**8 / 10:g}."
            )
        return replace(job.limits, memory=wanted)

    def with_margin(self, bug: Bug) -> Bug:
        return replace(bug, out_of_memory=min((bug.out_of_memory or 0) * _MARGIN, machine.memory() // 10**8 / 10))

    def message(self, bug: Bug) -> str:
        return f"it needs more than {bug.out_of_memory:g} GB of memory"

    def pinned_by(self, failure: Failure) -> list[str]:
        return [each.replace("a hang", "the lack of memory") for each in super().pinned_by(failure)]

    def miss(self, bug: Bug, run: Run) -> str:
        return f"the tool succeeds within {bug.out_of_memory:g} GB"

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        return (
            "export -f run check\nexport python\n"
            f"check needs_memory {oracle.bug.out_of_memory} bash -o pipefail -c run >log 2>&1 </dev/null || return\n"
            f"echo {shlex.quote(failure.message)} >>log"
        )

    def lit(self, line: LitLine, template: Sequence[str], bug: Bug, failure: Failure) -> list[str]:
        return []
