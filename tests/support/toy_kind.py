"""`--warns TEXT`: a toy kind of bug. tests/engine/test_new_kind.py adds this file to a copy of the product."""

import shlex

from oracles.kinds.base import RUN, Kind, KindOption
from oracles.kinds.error import read_errors
from oracles.standalone.failure import Failure


class Warns(Kind):
    name = "warns"
    verb = "warns"
    options = (KindOption("--warns", "The tool succeeds, with a warning that contains TEXT.", str, "TEXT"),)

    def see(self, oracle, job):
        attempt = oracle.run(job)
        if not attempt.run.ok:
            return read_errors(oracle, attempt, job)
        text = oracle.bug.kind_options["--warns"]
        warnings = [Failure(self.name, line) for line in attempt.run.stderr.splitlines() if text in line]
        return oracle.judge(warnings, None, attempt.run)

    def is_same(self, pin, other):
        return pin.message == other.message

    def signature(self, failure):
        return failure.message

    def replay(self, oracle, failure):
        return f"{RUN}[ $status = 0 ] || return 2\ngrep -qF {shlex.quote(failure.message)} log"
