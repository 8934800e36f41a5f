"""Tells whether IR from the middle of a pass pipeline still gives the right results, when the reference runs it."""

from dataclasses import replace
from pathlib import Path

from oracles.kinds import mismatch
from reducer.diagnose.locate.finished import FailingFile, FinishedReduction
from reducer.runs.service import patience

_LEAST_SECONDS = 3.0  # IR from the middle of a pass may loop for ever, so the wait is short.


class MidwayJudge:
    """Compares the results of such IR with the reference's results for one file and its inputs."""

    def __init__(self, repro: FailingFile, reduction: FinishedReduction, work: Path) -> None:
        assert reduction.oracle.reference_runner
        self._reduction = reduction
        self._midway = replace(repro, file=work / "midway.mlir")
        self._reference = replace(reduction.oracle, runner=reduction.oracle.reference_runner, runs=reduction.other_runs)
        self._want = reduction.reference_results(repro)

    def is_wrong(self, ir: bytes) -> bool | None:
        """None if the reference can't run this IR."""
        reduction = self._reduction
        self._midway.file.write_bytes(ir.strip() + b"\n")
        seconds = reduction.settings.timeout or patience(self._want.run.seconds, _LEAST_SECONDS)
        question = reduction.question("midway", self._reference, self._midway)
        got = reduction.runs.results(replace(question, seconds=seconds))
        reduction.require_time()
        return bool(mismatch.between(got, self._want, reduction.oracle)) if got.run.ok else None
