"""The JSON report of `fix`, and the summary that is printed from it. The manual describes the fields."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oracles.spec import Bug, Tool
from reducer.stored import json_files
from reducer.stored.findings import RunLine
from reducer.wording import counted, listed, shortened, size

FORMAT = 1
_MOST_REJECTED_SHOWN = 8
_MOST_PYTHON_LINES_SHOWN = 12
_WIDEST_PYTHON_SHOWN = 300


@dataclass(frozen=True)
class AppliedRewrite:
    """One change: a rewrite of some nodes, or a cure, which changes the whole model."""

    bug: str  # the failure that it avoids
    rewrite: str  # its name in the table of its format
    summary: str
    places: list[str] = field(default_factory=list)  # each node's first output; empty for the whole model
    where: list[str] = field(default_factory=list)  # the same nodes, in words
    caveat: str = ""
    nodes: int = 0  # how many it adds, which may be negative
    bytes: int = 0
    python: str = ""  # the lines that make the same change in the user's script


@dataclass(frozen=True)
class Rejected:
    """A cure or rewrite that was tried and not kept."""

    rewrite: str
    summary: str
    where: list[str]
    reason: str


@dataclass(frozen=True)
class Unfixed:
    """A bug that remains."""

    summary: str
    repro: str | None = None  # the path of a small model that shows it


@dataclass(frozen=True, kw_only=True)
class FixReport:
    """The report is written after every change, so that `--resume` loses none."""

    input: str
    fingerprint: str  # of the input, by which `--resume` knows it
    bug: Bug  # the user's options that say what counts as the bug
    tool: Tool
    output: str | None = None  # set only for a model that was seen to work
    finished: bool = False
    runs: int = 0
    seconds: float = 0.0
    failure: str = ""  # the first failure of the original
    changes: list[AppliedRewrite] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    route: str = ""  # for an output of another format than the input, what it is and how it was made
    caveat: str = ""  # how the output differs from the input, apart from the changes
    command: RunLine | None = None  # that compiles and runs the output
    python_file: str | None = None  # with the `python` of all changes
    checked: str = ""  # how the results were compared, or why they could not be
    hint: str = ""  # what to try next, where no model was written
    reference_seconds: list[float] = field(default_factory=list)  # to load and run the original, and the output
    settings: list[str] = field(default_factory=list)  # of the tool, under which the original works
    settings_compared: bool = False  # the results under `settings` were seen to be right
    unfixed: list[Unfixed] = field(default_factory=list)
    exclude: list[str] | None = None  # the nodes that a quantiser must leave alone; None for any other tool
    figure: str = ""  # in words, how close the results are with `exclude`

    @property
    def has_fix(self) -> bool:
        return bool(self.output or self.settings)


def as_dict(report: FixReport) -> dict[str, Any]:
    return {"format": FORMAT, **json_files.to_json(report)}


def read(path: Path) -> FixReport:
    return json_files.from_json(json_files.load(path, "a report of fix", FORMAT), FixReport, f"The report {path}")


def rows(report: FixReport) -> Iterator[tuple[str, str]]:
    """The summary, as labels and lines. The result and what to do next come first, and then how we got there."""
    if report.output:
        yield from _rows_with_model(report)
    else:
        yield from _rows_without_model(report)
    yield "Took", f"{counted(report.runs, 'run')} of the tool, {report.seconds:.1f} s"


def _rows_with_model(report: FixReport) -> Iterator[tuple[str, str]]:
    yield "Fixed", f"{report.output} works under your tool"
    if report.route:
        yield "Format", f"It is no longer the format that you gave, but {report.route}."
    if report.caveat:
        yield "", f"{report.caveat}."
    yield from _command_rows(report.command)
    yield from _stopped_rows(report)
    yield from _change_rows("Change", report.changes)
    if report.python_file:
        yield "Python", f"{report.python_file} has the lines that make these changes in your own script"
    yield from _exclude_rows("Exclude", report)
    if report.checked:
        yield "Checked", report.checked
    if report.reference_seconds:
        before, after = report.reference_seconds
        yield (
            "Speed",
            f"the reference loads and runs the new model in {after:.2f} s, and the original in {before:.2f} s",
        )
    yield from _setting_rows("Or", report)


def _rows_without_model(report: FixReport) -> Iterator[tuple[str, str]]:
    if report.settings:
        yield "Result", "no model was written, but the original works with other settings"
    else:
        yield "Result", "no fix was found, so no model was written"
    yield from _stopped_rows(report)
    yield from _setting_rows("Avoid it", report)
    yield from _failure_rows(report)
    for each in report.unfixed:
        yield "Unfixed", shortened(each.summary, 200)
        if each.repro:
            yield "", f"To report it: {shlex.join(['reducer', 'attach', each.repro])}"
    if report.hint:
        yield "Hint", report.hint
    yield from _exclude_rows("Best", report)
    if report.checked:
        yield "Checked", report.checked
    yield from _change_rows("Tried", report.changes)
    yield from _rejected_rows(report.rejected)


def _command_rows(command: RunLine | None) -> Iterator[tuple[str, str]]:
    if command and command.text:
        yield "Run", command.text
        if command.problem:
            yield "", f"We tried that line, and it failed: {command.problem}"


def _stopped_rows(report: FixReport) -> Iterator[tuple[str, str]]:
    if not report.finished:
        yield "Stopped", "--max-time ran out. Use --resume to go on."


def _setting_rows(label: str, report: FixReport) -> Iterator[tuple[str, str]]:
    seen = "seen to work on the original" if report.settings_compared else "it passes, but no results were compared"
    for line in report.settings:
        yield label, f"{line} ({seen})"


def _exclude_rows(label: str, report: FixReport) -> Iterator[tuple[str, str]]:
    if report.exclude is not None:
        yield label, f"{listed(report.exclude, 30) or 'no node'}: {report.figure}"


def _failure_rows(report: FixReport) -> Iterator[tuple[str, str]]:
    if report.failure:
        is_listed_as_unfixed = any(each.summary == report.failure for each in report.unfixed)
        if not is_listed_as_unfixed:
            yield "Failure", shortened(report.failure, 200)
    elif not report.finished and report.exclude is None:
        yield "Failure", "none was seen, since the first run of the tool had not ended"


def _change_rows(label: str, changes: list[AppliedRewrite]) -> Iterator[tuple[str, str]]:
    for change in changes:
        yield label, _described(change) + _growth(change)
        yield "", f"It is meant to avoid: {shortened(change.bug, 200)}"
        if change.caveat:
            yield "", f"Note that {change.caveat}."
        lines = change.python.splitlines()
        if len(lines) <= _MOST_PYTHON_LINES_SHOWN and all(len(line) <= _WIDEST_PYTHON_SHOWN for line in lines):
            yield from (("", f"  {line}") for line in lines)


def _growth(change: AppliedRewrite) -> str:
    sign = "-" if change.bytes < 0 else "+"
    nodes = f"{change.nodes:+,} nodes, " if change.nodes else ""
    return f" ({nodes}{sign}{size(abs(change.bytes))})" if change.nodes or change.bytes else ""


def _rejected_rows(rejected: list[Rejected]) -> Iterator[tuple[str, str]]:
    for each in rejected[-_MOST_REJECTED_SHOWN:]:
        yield "Rejected", f"{_described(each)}: {shortened(each.reason, 200)}"
    if len(rejected) > _MOST_REJECTED_SHOWN:
        yield "", f"and {len(rejected) - _MOST_REJECTED_SHOWN} earlier ones, which the JSON report lists"


def _described(change: AppliedRewrite | Rejected) -> str:
    where = f"{listed(list(dict.fromkeys(change.where)), 3)}: " if change.where else "the whole model, with "
    return where + change.summary
