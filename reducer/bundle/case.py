"""Reads a reduced file's report, and checks afresh that the file shows the bug."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer import files
from reducer.bundle import variables
from reducer.diagnose import reproduce
from reducer.diagnose.confirm.known_bug import same_bug
from reducer.errors import InputError, NotReproduced
from reducer.formats import table as formats
from reducer.runs import flaky
from reducer.runs.service import Runs
from reducer.stored import report as reports
from reducer.stored import trust
from reducer.stored.report import Report

_EXTRAS = {
    "minimal_tool": "The minimal command",
    "imported": "The imported MLIR",
    "one_pass": "The one-pass repro",
    "script": "The Python script",
}


@dataclass(frozen=True)
class CheckedRepro:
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


def load(
    file: Path, report_path: Path | None, runs: Runs, consent: trust.Consent, note: Callable[[str], None]
) -> CheckedRepro:
    """The caller closes its oracle."""
    formats.require_model(file)
    if (format := formats.of(file)).is_text_form(file):
        raise InputError(f"{file} is a model's text. Name the binary model, {file.with_suffix(format.suffixes[0])}.")
    format.companions(file)  # refuses weights outside the model's folder, which would be copied into the bundle
    path = report_path or files.report_of(file)
    if report_path is None and not path.exists():
        raise InputError(f"{file} has no report beside it ({path}). Run `reduce` first, or name one with --report.")
    report = reports.read(path)
    pin = report.failure
    if pin is None or not report.sha256:
        raise InputError(f"{path} is not the report of a reduction. Run `reduce` on {file} first.")
    if not report.commands.command:
        raise InputError(f"{file} was reduced under a Python function, which no script can replay. Use --test SCRIPT.")
    inputs = _inputs(file, report)
    # A control keeps a reduction's candidates honest. A bundle has only one file.
    if report.bug.control is not None:
        note("--control is no part of the bundle: repro.sh runs only the tool under test.")
    report = replace(report, bug=replace(report.bug, control=None))
    report = _trusted_part(report, path, file, inputs, consent, note)
    if inputs:
        from oracles.standalone import arrays

        arrays.load(inputs)  # a damaged file is bad input, and must not look like a bug that has gone
    tries = max(flaky.tries_of_replay(report.rate), kinds.of(pin).least_tries)
    for tool in filter(None, (report.commands.minimal_tool, report.tool)):
        oracle = _oracle(report.bug, tool, format.name)
        outcome = same_bug(runs, oracle, pin, file, inputs, tries)
        if outcome.shows_bug and outcome.failure:
            is_changed = files.digest(file) != report.sha256
            return _without_needless_variables(
                CheckedRepro(file, inputs, report, is_changed, oracle, outcome.failure, tries, runs)
            )
        oracle.close()
    raise NotReproduced(f"{reproduce.explain(outcome, oracle)}\nNo bundle was written.")


def _without_needless_variables(case: CheckedRepro) -> CheckedRepro:
    """One that the user has exported too can't be tested in this way, so it stays."""
    for name in variables.names(case.oracle.tool):
        tool = variables.without(case.oracle.tool, name)
        if name in os.environ or tool == case.oracle.tool:
            continue
        try:
            oracle = Oracle.open(case.bug, tool, case.oracle.format)
        except InputError:
            continue
        outcome = same_bug(case.runs, oracle, case.failure, case.file, case.inputs, case.tries)
        if outcome.shows_bug and outcome.failure:
            case.oracle.close()
            report = replace(case.report, tool=variables.without(case.report.tool, name))
            case = replace(case, oracle=oracle, failure=outcome.failure, report=report)
        else:
            oracle.close()
    return case


def _trusted_part(
    report: Report, path: Path, file: Path, inputs: Path | None, consent: trust.Consent, note: Callable[[str], None]
) -> Report:
    """The report without the extras that this user has not agreed to. Without its tool there is no bundle at all."""
    needed = [*trust.of_bug(report, report.bug), *trust.of_tool(report, report.tool)]
    if inputs:
        needed += trust.of_inputs(report, file, inputs)
    script = report.commands.script and file.with_name(Path(report.commands.script.file).name)
    extras = {
        "minimal_tool": trust.of_tool(report, report.commands.minimal_tool),
        "imported": trust.of_derived(report, report.location.imported),
        "one_pass": trust.of_derived(report, report.location.one_pass),
        "script": [trust.of_file(report, trust.SCRIPT, script)] if script and script.is_file() else [],
    }
    optional = [request for requests in extras.values() for request in requests]
    if report.tool.trust_run_line or consent.is_given:
        optional.append(trust.of_file_itself(file))
    consent.settle(path, needed, optional)

    left_out: dict[str, Any] = {name: None for name, requests in extras.items() if not trust.are_known(requests)}
    for name in left_out:
        note(f"{_EXTRAS[name]} is left out, since you did not make it here. If you trust the report, give --trust.")
    report = report.updated(**left_out)
    is_trusted = consent.is_given or trust.believed(report.tool, file).trust_run_line
    minimal_tool = report.commands.minimal_tool and replace(report.commands.minimal_tool, trust_run_line=is_trusted)
    return report.updated(tool=replace(report.tool, trust_run_line=is_trusted), minimal_tool=minimal_tool)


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
