"""Tells whether IR from the middle of a pipeline still computes what the file did, by the reference's path."""

import math
from dataclasses import replace
from pathlib import Path

from oracles.kinds import mismatch
from oracles.tools.base import Attempt
from reducer import copies
from reducer.locate.budget import Budget, Repro, Unavailable

_LEAST_SECONDS = 3.0  # IR from the middle of a pass may loop for ever


class Judge:
    """For one file and its inputs."""

    def __init__(self, repro: Repro, budget: Budget, work: Path) -> None:
        self._repro, self._budget, self._file = repro, budget, work / "midway.mlir"
        self._known: dict[bytes, bool | None] = {}
        self._patience = math.inf
        with copies.private(repro.file) as copy:
            if not (want := self._run(copy)):
                raise Unavailable("the reference fails on a further run")
        self._want, self._patience = want, budget.settings.timeout or max(_LEAST_SECONDS, 20 * want.run.seconds)

    def is_wrong(self, ir: bytes) -> bool | None:
        """None where the reference can't run it."""
        if (key := ir.strip()) not in self._known:
            self._file.write_bytes(ir)
            got = self._run(self._file)
            self._known[key] = bool(mismatch.between(got, self._want, self._budget.oracle)) if got else None
        return self._known[key]

    def _run(self, file: Path) -> Attempt | None:
        budget = self._budget
        budget.require_time()
        budget.other_runs.add()
        limits = budget.limits_for(self._repro)
        limits = replace(limits, seconds=min(limits.seconds, self._patience))
        attempt = budget.oracle.reference(file, self._repro.inputs, limits)
        if attempt and attempt.run.ok:
            return attempt
        budget.require_time()
        return None
