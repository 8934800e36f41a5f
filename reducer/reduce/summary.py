"""What the user is told when a reduction ends."""

from collections.abc import Iterator

from rich.text import Text

from reducer import remains
from reducer.locate import steps
from reducer.report import Report
from reducer.screen import console
from reducer.wording import counted, printable, size

SHORT_LINES = 60


def show(report: Report, text: str | None) -> None:
    screen = console()
    if text and text.count("\n") <= SHORT_LINES and len(text) <= 8000:
        screen.print(f"\n{printable(text).strip()}")
    screen.print()
    for label, line in rows(report):
        screen.print(Text.assemble((f"{label:9}", "bold"), printable(line)))


def rows(report: Report) -> Iterator[tuple[str, str]]:
    before, after = (f"{counted(side.ops, 'op')}, {size(side.bytes)}" for side in (report.before, report.after))
    stopped = "" if report.finished else ", stopped by --max-time"
    yield "Reduced", f"{before} -> {after} ({report.runs} runs, {report.seconds:.1f} s{stopped})"
    if report.reading:
        yield "Read", report.reading
    yield "Repro", " and ".join(filter(None, (report.output, report.inputs))) + ", verified"
    yield "Failure", report.summary
    if report.rate is not None:
        yield "Flaky", f"it shows in {report.rate:.0%} of runs"
    if report.caveat:
        yield "Note", report.caveat
    yield from remains.rows(report)
    for other in report.other_failures:
        yield "Also", f"{other.file} fails in another way: {other.message[:160]}"
    yield "Run", report.paste or ""
    if report.paste_problem:
        yield "", f"We tried that line, and it did not show the bug: {report.paste_problem}"
    yield from steps.rows(report)
