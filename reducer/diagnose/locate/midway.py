"""Tells whether IR from the middle of a pipeline still computes what the file did, by the reference's path."""

from dataclasses import replace
from pathlib import Path

from oracles.kinds import mismatch
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from reducer.runs.service import patience

_LEAST_SECONDS = 3.0  # IR from the middle of a pass may loop for ever


class MidwayJudge:
    """For one file and its inputs."""

    def __init__(self, repro: FailingFile, reduction: FinishedReduction, work: Path) -> None:
        assert reduction.oracle.trusted
        self._reduction, self._midway = reduction, replace(repro, file=work / "midway.mlir")
        self._reference = replace(reduction.oracle, runner=reduction.oracle.trusted, runs=reduction.other_runs)
        self._want = reduction.results(reduction.oracle.trusted, repro)
        if not self._want.run.ok:
            raise CannotLocate("the reference fails on a further run")

    def is_wrong(self, ir: bytes) -> bool | None:
        """None where the reference can't run it."""
        reduction = self._reduction
        self._midway.file.write_bytes(ir.strip() + b"\n")
        seconds = reduction.settings.timeout or patience(self._want.run.seconds, _LEAST_SECONDS)
        got = reduction.runs.results(
            replace(reduction.question("midway", self._reference, self._midway), seconds=seconds)
        )
        reduction.require_time()
        return bool(mismatch.between(got, self._want, reduction.oracle)) if got.run.ok else None
