"""`--test`: the user's own script decides."""

from pathlib import Path

from oracles.job import Job
from oracles.kinds.base import RUN, Kind, OracleView
from oracles.kinds.error import read_errors
from oracles.outcome import Outcome, Verdict, outside_fault
from oracles.process import End, Run
from oracles.spec import Bug
from oracles.standalone.failure import Failure


class ScriptTest(Kind):
    """Nothing pins it but the script's exit status."""

    name = "test"

    def is_asked(self, bug: Bug) -> bool:
        return bug.test is not None

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        run = (attempt := oracle.run(job)).run
        if run.end is not End.EXITED or outside_fault(run):
            return read_errors(oracle, attempt, job)
        if (run.status != 0) != oracle.bug.test_must_fail:
            return Outcome(Verdict.NO_BUG, run=run)
        message = f"{Path(oracle.bug.test or '').name} exits {'non-zero' if run.status else '0'}"
        return Outcome(Verdict.SAME_BUG, Failure(self.name, message), run)

    def miss(self, bug: Bug, run: Run) -> str:
        return f"the test exits {run.status}"

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        return (
            f"{RUN}cat stdout >>log\ncase $status in 125 | 126 | 127 | 137) return 2 ;; esac\n"
            f"[ $status {'!=' if oracle.bug.test_must_fail else '='} 0 ]"
        )
