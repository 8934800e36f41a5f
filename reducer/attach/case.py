"""Reads a reduced file's report, and checks afresh that the file shows the bug."""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles.failure import Failure
from oracles.oracle import Oracle, Outcome, Verdict
from oracles.spec import Bug, Tool
from reducer import copies, files, reproduce
from reducer import report as reports
from reducer.errors import InputError, NotReproduced
from reducer.followup import sameness

MISS = 1e-3
_CRASH_TRIES = 3  # where memory is corrupt, a crash now and then lands in another place


@dataclass(frozen=True)
class Case:
    file: Path
    inputs: Path | None
    report: dict[str, Any]
    is_changed: bool  # since its report
    oracle: Oracle  # under the smallest command that shows the bug
    outcome: Outcome
    failure: Failure
    tries: int

    @property
    def bug(self) -> Bug:
        return self.oracle.bug

    def shows_bug(self, file: Path) -> bool:
        """Whether another form of the file does too."""
        return same_bug(self.oracle, self.failure, file, self.inputs, self.tries).shows_bug


def tries_for(rate: object) -> int:
    """Enough that a miss is less likely than 1 in 1,000. A measured rate is rough, so a lower one is assumed."""
    if rate is None:
        return 1
    if not isinstance(rate, int | float) or not 0 < rate <= 1:
        raise InputError(f"The report's rate, {rate!r}, is not a share of runs.")
    return math.ceil(math.log(MISS) / math.log(1 - rate / 2))


def load(file: Path, report_path: Path | None) -> Case:
    """The caller closes its oracle."""
    files.require_readable(file)
    if files.is_onnx(file) and file.suffix.lower() != ".onnx":
        raise InputError(f"{file} is a model's text. Name the binary model, {file.with_suffix('.onnx')}.")
    path = report_path or files.report_of(file)
    if report_path is None and not path.exists():
        raise InputError(f"{file} has no report beside it ({path}). Run `reduce` first, or name one with --report.")
    report = reports.read(path)
    bug, tool, pin = reports.bug_of(report), reports.tool_of(report), reports.failure_of(report)
    if pin is None or "sha256" not in report:
        raise InputError(f"{path} is not the report of a reduction. Run `reduce` on {file} first.")
    if not report.get("command"):
        raise InputError(f"{file} was reduced under a Python function, which no script can replay. Use --test SCRIPT.")
    if is_changed := files.digest(file) != report["sha256"]:
        print(f"{file} has changed since its report, so it is verified afresh.", file=sys.stderr)
    inputs, tries = _inputs(file, report), tries_for(report.get("rate"))
    if pin.kind == "crash":
        tries = max(tries, _CRASH_TRIES)
    minimal = reports.tool_of({"tool": report.get("minimal_tool") or report.get("tool")})
    for each in [minimal] * (minimal != tool) + [tool]:
        oracle = _oracle(replace(bug, control=None), each, file)
        outcome = same_bug(oracle, pin, file, inputs, tries)
        if outcome.shows_bug and outcome.failure:
            return Case(file, inputs, report, is_changed, oracle, outcome, outcome.failure, tries)
        oracle.runner.close()
    raise NotReproduced(f"{reproduce.explain(outcome, bug)}\nNo bundle was written.")


def same_bug(oracle: Oracle, pin: Failure, file: Path, inputs: Path | None, tries: int) -> Outcome:
    # The tool may have been rebuilt since, which moves a crash's addresses.
    oracle.pin = None if pin.kind == "crash" else replace(pin, stage=pin.stage * bool(oracle.tool.builtin))
    for _ in range(tries):
        with copies.private(file) as copy:
            outcome = oracle.check(copy, inputs)
        if outcome.shows_bug and outcome.failure:
            if oracle.bug.any_match or sameness.is_same(pin, outcome.failure):
                break
            outcome = replace(outcome, verdict=Verdict.OTHER_FAILURE)
    return outcome


def _oracle(bug: Bug, tool: Tool, file: Path) -> Oracle:
    try:
        return Oracle(bug, tool, is_onnx=files.is_onnx(file))
    except InputError as error:
        raise InputError(f"{error} attach needs the folder and the PATH that `reduce` had.") from None


def _inputs(file: Path, report: dict[str, Any]) -> Path | None:
    if not report.get("inputs"):
        return None
    for path in (files.inputs_of(file), file.with_name(Path(report["inputs"]).name)):
        if path.is_file():
            return path
    raise InputError(f"The bug needs the inputs that `reduce` wrote, and {files.inputs_of(file)} is missing.")
