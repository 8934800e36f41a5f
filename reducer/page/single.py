"""`reduce --html`: the page of one reduction."""

import tempfile
from pathlib import Path

from oracles.failure import Failure
from reducer import report as reports
from reducer import subject
from reducer.attach import bundle
from reducer.errors import InputError, NotReproduced
from reducer.page import render
from reducer.record import Result


def write(result: Result) -> Path:
    report, path = result.report, result.output.with_suffix(".html")
    if path.resolve() in (each.resolve() for each in (result.output, result.report_path, Path(report["input"]))):
        raise InputError(f"The page would overwrite {path}. Give -o or --json another name.")
    issue, notes = None, [f"`reducer attach {result.output}` writes the bundle that the issue text speaks of."]
    with tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as work:
        try:
            made = bundle.make(result.output, result.report_path, Path(work, "bundle"))
            issue = (made.folder / "issue.md").read_text("utf-8")
        except (InputError, NotReproduced) as error:
            notes = [f"There is no issue text. {error}"]
    card = render.Card(
        Failure.from_json(report["failure"]).signature.removesuffix(":"), report["summary"], report, result.text,
        subject.outline_of(result.output, reports.tool_of(report)), issue,
        links=[("Repro", result.output.name)], notes=notes,
    )  # fmt: skip
    render.write(path, Path(report["input"]).name, "", report["versions"], [card])
    return path
