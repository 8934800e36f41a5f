"""`--emits`: a poor lowering."""

import mmap
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from oracles import dumps
from oracles.job import Job
from oracles.kinds.base import RUN, Kind, LitLine, OracleView
from oracles.kinds.error import read_errors
from oracles.outcome import Outcome, Verdict
from oracles.process import Run
from oracles.spec import Bug
from oracles.standalone.failure import Failure


class Emits(Kind):
    """A successful run whose output, printed or written, holds a text."""

    name, verb, role_of_pass = "emits", "lowers poorly", "first makes the text appear"

    def is_asked(self, bug: Bug) -> bool:
        return bug.emits is not None

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        if not (attempt := oracle.run(job)).run.ok:
            return read_errors(oracle, attempt, job)
        if attempt.run.seen or any(_holds(path, job.watch) for path in job.outputs.rglob("*")):
            return Outcome(Verdict.SAME_BUG, Failure(self.name, f"the output holds {job.watch}"), attempt.run)
        return Outcome(Verdict.NO_BUG, run=attempt.run)

    def miss(self, bug: Bug, run: Run) -> str:
        return f"the tool succeeds, and its output does not hold {bug.emits!r}"

    def place_in_dumps(self, log: bytes, run: Run, bug: Bug, failure: Failure) -> int | None:
        return dumps.place_of_text(log, bug.emits or "")

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        return (
            f"{RUN}[ $status = 0 ] || return 2\n"
            "{ cat stdout; find out -type f -exec cat {} +; } | tr -d '\\000' >>log\n"
            f"[[ $(<log) == *{shlex.quote(oracle.bug.emits or '')}* ]]"
        )

    def lit(self, line: LitLine, template: Sequence[str], bug: Bug, failure: Failure) -> list[str]:
        if not bug.emits or template[0] == "bash" or not bug.emits.isprintable() or bug.emits != bug.emits.strip():
            return []
        pairs = zip(["", *template], template, strict=False)
        printing = ["-" if before == "-o" else re.sub(r"^(--?o=).*", r"\1-", word) for before, word in pairs]
        return [f'RUN: {line(printing)} 2>&1 | FileCheck --allow-empty "%s"', f"CHECK-NOT{{LITERAL}}: {bug.emits}"]


def _holds(path: Path, text: str) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(text.encode()) >= 0
