"""Writes a reduction's report: after every run, so that a killed one can be resumed, and in full at the end."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from reducer import files, report, resume
from reducer.reduction import Reduction

SHOWN_BYTES = 64 << 10


@dataclass(frozen=True)
class Result:
    output: Path
    report_path: Path
    report: dict[str, Any]
    text: str | None  # the repro, where it is small enough to read


class Record:
    def __init__(self, file: Path, inputs: Path | None, reduction: Reduction) -> None:
        self._file, self._inputs, self._reduction = file, inputs, reduction
        self._digest = "", ""

    def checkpoint(self) -> None:
        report.write(self._reduction.output.report, self._fields())

    def finish(self, extra: dict[str, Any]) -> Result:
        reduction = self._reduction
        output, best, format = reduction.output, reduction.saved, reduction.format
        assert best and format
        text = format.text(output.out) if best.bytes <= SHOWN_BYTES else None
        output.tidy(best, text)
        self._digest = "", ""  # OUT may have been printed anew
        inputs = None if best.inputs is None else str(output.inputs)
        fields = self._fields() | {
            "paste": reduction.oracle.runner.command(str(output.out), inputs),
            "weights_left": format.weights_left(best),
            "other_failures": [{"file": str(path), "message": f.summary} for path, f in output.save_others()],
            **extra,
        }
        report.write(output.report, fields)
        return Result(output.out, output.report, {"format": report.FORMAT, **fields}, text)

    @cached_property
    def _setting(self) -> dict[str, Any]:
        oracle = self._reduction.oracle
        return {
            "bug": asdict(oracle.bug),
            "tool": asdict(oracle.tool),
            "command": oracle.runner.template(),
            "minimal_command": oracle.runner.template(),
            "versions": oracle.runner.versions(),
        }

    @cached_property
    def _origin(self) -> dict[str, Any]:
        return {
            "input": resume.fingerprint(self._file, self._inputs),
            "programs": resume.programs(self._reduction.oracle),
        }

    def _fields(self) -> dict[str, Any]:
        reduction = self._reduction
        output, best, format = reduction.output, reduction.saved, reduction.format
        failure = reduction.outcome and reduction.outcome.failure
        assert best and format and failure
        if self._digest[0] != best.key:
            self._digest = best.key, files.digest(output.out)
        finished = reduction.verified and not reduction.out_of_time
        state = resume.state(reduction.oracle, reduction.missed, best.key, reduction.trials.limit)
        return {
            "input": str(self._file),
            "output": str(output.out),
            "sha256": self._digest[1],
            "inputs": None if best.inputs is None else output.inputs.name,
            "verified": reduction.verified,
            "finished": finished,
            "runs": reduction.oracle.runs,
            "seconds": round(reduction.seconds, 2),
            "before": reduction.before,
            "after": {"ops": best.ops, "bytes": output.out.stat().st_size},
            **self._setting,
            "failure": asdict(failure),
            "summary": failure.summary,
            "rate": reduction.rate,
            "caveat": format.caveat or None,
            "history": reduction.history,
            "resume": None if finished else self._origin | state,
        }
