"""`reduce --html`: the page of one reduction."""

from pathlib import Path

from oracles.kinds import table as kinds
from reducer import files, subject
from reducer.attach import bundle
from reducer.errors import InputError, NotReproduced
from reducer.page import render
from reducer.report import Report


def write(report: Report, report_path: Path, text: str | None) -> Path:
    assert report.failure
    path = (out := Path(report.output)).with_suffix(".html")
    if path.resolve() in (each.resolve() for each in (out, report_path, Path(report.input))):
        raise InputError(f"The page would overwrite {path}. Give -o or --json another name.")
    issue, notes = None, [f"`reducer attach {out}` writes the bundle that the issue text speaks of."]
    with files.work_folder() as work:
        try:
            issue = (bundle.make(out, report_path, work / "bundle").folder / "issue.md").read_text("utf-8")
        except (InputError, NotReproduced) as error:
            notes = [f"There is no issue text. {error}"]
    card = render.Card(
        kinds.signature(report.failure).removesuffix(":"), report.summary, report, text,
        subject.outline_of(out, report.tool), issue, links=[("Repro", out.name)], notes=notes,
    )  # fmt: skip
    render.write(path, Path(report.input).name, "", report.versions, [card])
    return path
