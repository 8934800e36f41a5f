"""Reads a reduced file's report, and checks afresh that the file shows the bug."""

from dataclasses import dataclass, replace
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer import files
from reducer.errors import InputError, NotReproduced
from reducer.formats import table as formats
from reducer.reports import report as reports
from reducer.reports.report import Report
from reducer.runs import flaky
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs
from reducer.search import reproduce


@dataclass(frozen=True)
class Case:
    """A reduced file that has just shown its bug."""

    file: Path
    inputs: Path | None
    report: Report
    is_changed: bool  # since its report
    oracle: Oracle  # under the smallest command that shows the bug
    failure: Failure
    tries: int
    runs: Runs

    @property
    def bug(self) -> Bug:
        return self.oracle.bug

    def shows_bug(self, file: Path) -> bool:
        """Whether another form of the file does too."""
        return same_bug(self.runs, self.oracle, self.failure, file, self.inputs, self.tries).shows_bug


def load(file: Path, report_path: Path | None, runs: Runs) -> Case:
    """The caller closes its oracle."""
    formats.require_model(file)
    if (format := formats.of(file)).is_text_form(file):
        raise InputError(f"{file} is a model's text. Name the binary model, {file.with_suffix(format.suffixes[0])}.")
    path = report_path or files.report_of(file)
    if report_path is None and not path.exists():
        raise InputError(f"{file} has no report beside it ({path}). Run `reduce` first, or name one with --report.")
    report = reports.read(path)
    if (pin := report.failure) is None or not report.sha256:
        raise InputError(f"{path} is not the report of a reduction. Run `reduce` on {file} first.")
    if not report.command:
        raise InputError(f"{file} was reduced under a Python function, which no script can replay. Use --test SCRIPT.")
    inputs, tries = _inputs(file, report), max(flaky.tries_of_replay(report.rate), kinds.of(pin).least_tries)
    for tool in filter(None, (report.minimal_tool, report.tool)):
        oracle = _oracle(replace(report.bug, control=None), tool, format.name)
        outcome = same_bug(runs, oracle, pin, file, inputs, tries)
        if outcome.shows_bug and outcome.failure:
            is_changed = files.digest(file) != report.sha256
            return Case(file, inputs, report, is_changed, oracle, outcome.failure, tries, runs)
        oracle.close()
    raise NotReproduced(f"{reproduce.explain(outcome, oracle)}\nNo bundle was written.")


def same_bug(runs: Runs, oracle: Oracle, pin: Failure, file: Path, inputs: Path | None, tries: int) -> Outcome:
    # The tool may have been rebuilt since, which moves a crash's addresses.
    oracle = oracle.pinned(
        None
        if pin.has_addresses
        else replace(pin, stage=pin.stage if oracle.tool.builtin or oracle.tool.transform else "")
    )
    for _ in range(tries):
        outcome = runs.ask(Question("bundle", oracle, OnDisk(file, inputs), Shortcuts(direct=True)))
        if outcome.shows_bug and outcome.failure:
            if oracle.bug.any_match or kinds.is_same_elsewhere(pin, outcome.failure):
                break
            outcome = replace(outcome, verdict=Verdict.OTHER_FAILURE)
    return outcome


def _oracle(bug: Bug, tool: Tool, format: str) -> Oracle:
    try:
        return Oracle.open(bug, tool, format)
    except InputError as error:
        raise InputError(f"{error} attach needs the folder and the PATH that `reduce` had.") from None


def _inputs(file: Path, report: Report) -> Path | None:
    if not report.inputs:
        return None
    for path in (files.inputs_of(file), file.with_name(Path(report.inputs).name)):
        if path.is_file():
            return path
    raise InputError(f"The bug needs the inputs that `reduce` wrote, and {files.inputs_of(file)} is missing.")
