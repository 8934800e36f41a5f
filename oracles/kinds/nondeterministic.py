"""`--nondeterministic`: two runs on the same file give different output."""

import hashlib
import shutil
from dataclasses import replace

from oracles.job import Attempt, Job
from oracles.kinds.base import Kind, OracleView
from oracles.kinds.error import read_errors
from oracles.outcome import Outcome, Verdict
from oracles.process import Run
from oracles.spec import Bug
from oracles.standalone.failure import Failure

RUNS = 6  # output that has two forms, each as likely, looks steady once in 32 times
_REPLAYED_RUNS = 24


class Nondeterministic(Kind):
    """What it prints, writes or computes. Standard error does not count, since logs hold times."""

    name, verb, role_of_pass = "nondeterministic", "is not deterministic", "is the first whose output varies"
    varies = True
    needs_own_process = True  # All forks have the same hash seed and the same addresses.

    def is_asked(self, bug: Bug) -> bool:
        return bug.nondeterministic

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        first: dict[str, bytes] | None = None
        for _ in range(RUNS):  # all in one folder, whose name may show in the output
            shutil.rmtree(job.outputs)
            if not (attempt := oracle.run(replace(job, wants_results=True))).run.ok:
                return read_errors(oracle, attempt, job)
            made = _made(attempt, job)
            first = made if first is None else first
            if varying := next((what for what in first | made if first.get(what) != made.get(what)), None):
                return oracle.judge([Failure(self.name, f"two runs differ in {varying}")], None, attempt.run)
        return Outcome(Verdict.NO_BUG, run=attempt.run)

    def miss(self, bug: Bug, run: Run) -> str:
        return f"{RUNS} runs print and write the same"

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        return (
            "first=\n"
            f"for ((n = 0; n < {_REPLAYED_RUNS}; n++)); do\n"
            "  run >stdout 2>log </dev/null || return 2\n"
            "  made=$(find . -type f ! -name log ! -name '*.pyc' -exec cksum {} + | sort)\n"
            '  [ "${first:=$made}" = "$made" ] || { echo "two runs give different output" >>log; return 0; }\n'
            "done\nreturn 1"
        )


def _made(attempt: Attempt, job: Job) -> dict[str, bytes]:
    made = {"what they print": attempt.run.stdout.encode()}
    for path in sorted(path for path in job.outputs.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            made[f"the file {path.name} that they write" if path.suffix else "what they write"] = hashlib.file_digest(
                file, "sha256"
            ).digest()
    for name, array in attempt.results.items() if isinstance(attempt.results, dict) else ():
        made[f"the result {name}"] = array.tobytes()
    return made
