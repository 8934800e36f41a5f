"""`reduce --html`: the page of one reduction, or of all the bugs of one model."""

import os
from dataclasses import replace
from pathlib import Path

from oracles.spec import Tool
from oracles.standalone.failure import Failure
from reducer import files
from reducer.bundle import build
from reducer.errors import InputError, NotReproduced
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.owned import OwnedFiles
from reducer.page import render
from reducer.page.overview import UNLISTED, ModelOutline, Overview, Row
from reducer.reports import summary
from reducer.runs.service import Runs
from reducer.search.output import SHOWN_BYTES
from reducer.stored import report as reports
from reducer.stored import trust
from reducer.stored.report import ListedBug, Remainder, Report
from reducer.wording import counted, shortened
from strategies.outline import Node

_HEADING_WIDTH = 160


def write(report: Report, report_path: Path, text: str | None, runs: Runs) -> Path:
    """Writes the page beside the repro, whose `text` it shows. `runs` replays the bundle behind each issue text."""
    out = Path(report.output)
    path = out.with_suffix(".html")
    if path.resolve() in (each.resolve() for each in (out, report_path, Path(report.input))):
        raise InputError(f"The page would overwrite {path}. Give -o or --json another name.")
    if report.bugs and report.remainder:
        cards = [_listed_card(bug, report_path.parent, path, runs, report.tool) for bug in report.bugs]
        overview = _overview(report, report.remainder, runs)
    else:
        cards = [_card(out, report, report_path, text, path, runs)]
        overview = None
    html = render.html(Path(report.input).name, "", report.versions, cards, overview=overview)
    OwnedFiles(out).write_text(path, html)
    return path


def _card(repro: Path, report: Report, report_path: Path, text: str | None, page: Path, runs: Runs) -> render.Card:
    assert report.failure
    issue = None
    notes = [f"`reducer attach {repro}` writes the bundle that the issue text speaks of."]
    with files.work_folder() as work:
        stage = work / "bundle"
        try:
            build.build(repro, report_path, stage, runs, trust.Consent(), note=lambda _: None)
            issue = (stage / build.ISSUE).read_text("utf-8")
        except (InputError, NotReproduced) as error:
            notes = [f"There is no issue text. {error}"]
    return render.Card(
        _heading(report.failure),
        report.summary,
        report,
        text,
        subject.outline_of(repro, report.tool, runs),
        issue,
        links=[("Repro", os.path.relpath(repro, page.parent))],
        notes=notes,
    )


def _listed_card(bug: ListedBug, folder: Path, page: Path, runs: Runs, tool: Tool) -> render.Card:
    """`tool` is this run's. After `--resume`, the one in the bug's own report could be a stranger's."""
    repro, report_path = (Path(os.path.normpath(folder / name)) for name in (bug.repro, bug.report))
    try:
        report = replace(reports.read(report_path), tool=tool)
        files.require_readable(repro)
    except InputError as error:
        return render.Card(_heading(bug.failure), bug.summary, notes=[str(error)])
    return _card(repro, report, report_path, _text(repro), page, runs)


def _heading(failure: Failure) -> str:
    return shortened(summary.labelled(failure), _HEADING_WIDTH)


def _text(repro: Path) -> str | None:
    """The readable form of a repro. None if it has none, or if that is too large to show."""
    suffixes = formats.of(repro).text_suffixes
    file = repro.with_suffix(suffixes[0]) if suffixes else repro
    if not file.is_file() or file.stat().st_size > SHOWN_BYTES:
        return None
    text = file.read_text("utf-8", "replace")
    return None if "\0" in text else text


def _overview(report: Report, rest: Remainder, runs: Runs) -> Overview:
    marks = dict.fromkeys(rest.cut, UNLISTED)
    for number, bug in reversed(list(enumerate(report.bugs, 1))):
        marks |= dict.fromkeys(bug.ops, number)
    text = summary.rest_of_model(rest)
    rows = [Row([str(bug.places or "?")]) for bug in report.bugs]
    nodes = _original(report, runs)
    return Overview(counted(len(rows), "bug"), text, ["Places"], rows, ModelOutline(nodes, marks) if nodes else None)


def _original(report: Report, runs: Runs) -> list[Node]:
    """The graph of the user's file, or of the part of it that was reduced."""
    file = Path(report.input)
    if not report.reading:
        return subject.outline_of(file, report.tool, runs)
    with subject.readings(file, report.bug) as readings:
        found = next((each for each in readings if each.note and report.reading.startswith(f"{each.note} of ")), None)
        return subject.outline_of(found.file, report.tool, runs) if found else []
