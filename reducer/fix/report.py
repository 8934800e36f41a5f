"""The report of `fix`, and its words. `docs/fix.md` describes the fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oracles.spec import Bug, Tool
from reducer.stored import report as reports
from reducer.wording import counted, listed, shortened, size

FORMAT = 1
_MOST_REJECTED_SHOWN = 8


@dataclass(frozen=True)
class AppliedRewrite:
    """One cure or rewrite, wherever it was applied."""

    bug: str
    rewrite: str  # its name in the table
    summary: str
    places: list[str] = field(default_factory=list)  # nodes by their first outputs; none for the whole model
    where: list[str] = field(default_factory=list)
    caveat: str = ""
    nodes: int = 0  # that it adds
    bytes: int = 0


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
    repro: str | None = None


@dataclass(frozen=True, kw_only=True)
class FixReport:
    """It is written after every change, so that `--resume` loses none."""

    input: str
    fingerprint: str
    bug: Bug
    tool: Tool
    output: str | None = None  # set only for a model that was seen to work
    finished: bool = False
    runs: int = 0
    seconds: float = 0.0
    failure: str = ""  # the original's first
    changes: list[AppliedRewrite] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    checked: str = ""  # how the results were compared, or why they could not be
    hint: str = ""  # what to try next, where no model was written
    reference_seconds: list[float] = field(default_factory=list)  # to load and run the original, and the output
    settings: list[str] = field(default_factory=list)
    settings_compared: bool = False  # the results under `settings` were seen to be right
    unfixed: list[Unfixed] = field(default_factory=list)
    exclude: list[str] | None = None
    figure: str = ""  # how close the results are with `exclude`

    @property
    def has_fix(self) -> bool:
        return bool(self.output or self.settings)


def as_dict(report: FixReport) -> dict[str, Any]:
    return {"format": FORMAT, **reports.to_json(report)}


def read(path: Path) -> FixReport:
    return reports.from_json(reports.load(path, "a report of fix", FORMAT), FixReport, f"The report {path}")


def rows(report: FixReport) -> Iterator[tuple[str, str]]:
    effort = f"{counted(report.runs, 'run')}, {report.seconds:.1f} s"
    stopped = "" if report.finished else ". --max-time ran out, and --resume goes on"
    made = f"{report.output} works under your tool" if report.output else "no model was written"
    yield "Fixed" if report.output else "Model", f"{made} ({effort}){stopped}"
    if report.checked:
        yield "Checked", report.checked
    if not report.output:
        yield from _failure_rows(report)
    yield from _change_rows(report)
    if not report.output:
        yield from _rejected_rows(report.rejected)
    if report.output and report.reference_seconds:
        before, after = report.reference_seconds
        yield "Time", f"the reference loads and runs it in {after:.2f} s, and the original in {before:.2f} s"
    if report.exclude is not None:
        yield "Exclude" if report.output else "Best", f"{listed(report.exclude, 30) or 'no node'}: {report.figure}"
    seen = "seen to work on the original" if report.settings_compared else "it passes, but no results were compared"
    for line in report.settings:
        yield "Or" if report.output else "Avoid it", f"{line} ({seen})"
    for each in report.unfixed:
        yield "Unfixed", shortened(each.summary, 200)
        if each.repro:
            yield "", f"{each.repro} is its repro, for `reducer attach`"
    if report.hint:
        yield "Hint", report.hint


def _failure_rows(report: FixReport) -> Iterator[tuple[str, str]]:
    is_listed_below = report.failure in [each.summary for each in report.unfixed]
    if report.failure and not is_listed_below:
        yield "Failure", shortened(report.failure, 200)
    elif not (report.failure or report.finished or report.exclude is not None):
        yield "Failure", "none was seen, since the first run of the tool had not ended"


def _change_rows(report: FixReport) -> Iterator[tuple[str, str]]:
    for change in report.changes:
        cost = f"{change.nodes:+,} nodes, {'-' if change.bytes < 0 else '+'}{size(abs(change.bytes))}"
        yield "Change" if report.output else "Tried", f"{_described(change)} ({cost})"
        yield "", f"for {shortened(change.bug, 200)}"
        if change.caveat:
            yield "", f"Note that {change.caveat}."


def _rejected_rows(rejected: list[Rejected]) -> Iterator[tuple[str, str]]:
    for each in rejected[-_MOST_REJECTED_SHOWN:]:
        yield "Rejected", f"{_described(each)}: {shortened(each.reason, 200)}"
    if len(rejected) > _MOST_REJECTED_SHOWN:
        yield "", f"and {len(rejected) - _MOST_REJECTED_SHOWN} more before those, which the report lists"


def _described(change: AppliedRewrite | Rejected) -> str:
    where = f"{listed(change.where, 3)}: " if change.where else "the whole model, with "
    return where + change.summary
