"""What the user is told when a reduction ends."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oracles import placeholders
from oracles.standalone.failure import Failure
from reducer.reports import located, remains
from reducer.stored.report import ListedBug, Remainder, Report
from reducer.terminal.screen import console
from reducer.wording import counted, listed, printable, shortened, size

if TYPE_CHECKING:
    from rich.table import Table

SHORT_LINES = 60
_PROBLEM = "We tried that line, and it did not show the bug: {}"
_MANY_OPS = 20
_MOST_ORIGINS = 6
_CLUTTER = re.compile(
    r"\b\w{1,40}: \[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|/\S{1,300}\.(?:cc|h):\d+ [^()]{1,200}\([^()]{0,400}\)(?: const)?(?: \[[^]]{0,200}\])? "
    r'|: (?:%\S{1,40} = )?"[\w.]{1,200}"\(%.*'
)


def show(report: Report, text: str | None) -> None:
    is_short = text and text.count("\n") <= SHORT_LINES and len(text) <= 8000
    print(f"\n{printable(text).strip()}\n" if text and is_short else "")
    show_rows(rows(report))
    if report.bugs and report.remainder:
        print()
        console().print(bug_table(report), soft_wrap=False)
        rest = f"The rest of the model has {counted(len(report.remainder.cut), 'op')} cut out. "
        if cure := report.remainder.cure_summary:
            rest = f"Bug 1 goes with {cure}, and the list is of the model with that (--list-each does without). {rest}"
        print(f"\n{rest}{printable(of_remainder(report.remainder))}")


def show_rows(labelled_lines: Iterable[tuple[str, str]]) -> None:
    for label, line in labelled_lines:
        click.echo(click.style(f"{label:9}", bold=True) + printable(line))


def rows(report: Report) -> Iterator[tuple[str, str]]:
    before, after = (
        f"{counted(side.ops, 'op')}, {size(side.bytes)}" for side in (report.effort.before, report.effort.after)
    )
    stopped = "" if report.finished else ", stopped by --max-time"
    if report.effort.before.ops and not report.effort.after.ops:
        yield "Empty", "it fails with no op left: the cause is a signature, a type, the file's settings or the command"
    yield "Reduced", f"{before} -> {after} ({report.effort.runs} runs, {report.effort.seconds:.1f} s{stopped})"
    if report.reading:
        yield "Read", report.reading
    yield "Repro", f"{' and '.join(filter(None, (report.output, report.inputs)))}, {standing(report)}"
    if made := report.commands.script:
        said = "which stands alone" if made.stands_alone else "which reads the repro"
        said = (
            f"but when we ran it, it did not show the bug: {made.problem}"
            if made.problem
            else f"{said}, and fails alike"
        )
        yield "Script", f"{Path(report.output).with_name(made.file)}, {said}"
    yield "Failure", report.summary
    yield from evidence(report)
    if report.rate is not None:
        yield "Flaky", f"it shows in {report.rate:.0%} of runs"
    if report.reader:
        yield "Reader", f"{report.reader} read the MLIR. --opt-tool names another"
    if report.finished and report.effort.after.ops > max(_MANY_OPS, 0.8 * report.effort.before.ops):
        why = "no reader takes it" if report.caveat else "nearly every cut loses the bug, or the tool refuses it"
        yield "Note", f"It has barely shrunk, since {why}."
    if report.caveat:
        yield "Note", report.caveat
    yield from remains.rows(report)
    for other in report.other_failures:
        yield "Also", f"{other.file} fails in another way: {other.message[:160]}"
    yield "Run", report.commands.paste or ""
    if report.commands.paste_problem:
        yield "", _PROBLEM.format(report.commands.paste_problem)
    yield from _follow_up(report)


def _follow_up(report: Report) -> Iterator[tuple[str, str]]:
    def tried(label: str, command: list[str], file: Path) -> Iterator[tuple[str, str]]:
        line = (report.commands.lines or {}).get(label)
        yield label, line.text if line else shlex.join(placeholders.fill_command(command, file))
        if line and line.problem:
            yield "", _PROBLEM.format(line.problem)

    out = Path(report.output)
    if report.commands.minimal_tool and report.commands.minimal_command != report.commands.command:
        yield from tried("Minimal", report.commands.minimal_command, out)
    yield from located.rows(report, located.Style(place=lambda name: str(out.with_name(name))))
    yield from located.misses(report)
    for label, made in (("Imported", report.location.imported), ("One pass", report.location.one_pass)):
        if made:
            file = out.with_name(made.file)
            yield from tried(label, made.command, file) if made.failure else [(label, str(file))]
    if report.location.no_one_pass:
        yield "One pass", f"none: {report.location.no_one_pass}"


def standing(report: Report) -> str:
    return f"which fails, but is weakly pinned: {report.evidence.weak_pin}" if report.evidence.weak_pin else "verified"


def evidence(report: Report) -> Iterator[tuple[str, str]]:
    if report.evidence.pinned_by:
        yield "Checked", "; ".join([f"pinned by {listed(report.evidence.pinned_by, 6)}", *report.evidence.controls])
    if report.evidence.cause:
        verdict = {True: "confirmed", False: "not confirmed", None: "not checked"}[report.evidence.cause_checked]
        yield "Cause", f"{verdict}: {report.evidence.cause}"
    for n, origin in enumerate(report.evidence.origins[:_MOST_ORIGINS]):
        yield (
            "" if n else "Where",
            origin + (" (counted in what was read)" if report.reading and "line " in origin else ""),
        )
    if report.evidence.origins and all(
        re.match(r"stablehlo\S* in @\S*(?:, at line \d+)?$", each) for each in report.evidence.origins
    ):
        yield "", "For the line of Python, export with locations: jax.jit(f).lower(x).as_text(debug_info=True)"
    if hidden := report.evidence.origins[_MOST_ORIGINS:]:
        yield "", f"and {len(hidden)} more, which the report lists"
    for n, failure in enumerate(report.remainder.stepped_over if report.remainder else ()):
        yield "" if n else "Passed", f"another failure, whose ops were cut first: {shortened(failure, 160)}"


def bug_table(report: Report) -> "Table":
    from rich.table import Table
    from rich.text import Text

    table = Table("", "Bug", "Places", "Where", "Repro", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    alike: dict[object, list[ListedBug]] = {}  # one op that fails in the same words
    for bug in report.bugs:
        op = bug.failure.source or bug.failure.op
        alike.setdefault((op, bug.failure.wording) if op else bug.repro, []).append(bug)
    for number, forms in enumerate(alike.values(), 1):
        for bug in forms:
            said = shortened(labelled(bug.failure), 160)
            start = (str(number), said) if bug is forms[0] else ("", "  in another form")
            repro = bug.repro if bug.finished else f"{bug.repro} (unfinished)"
            cells = (*start, str(bug.places or "?"), shortened("".join(bug.origins[-1:]), 60), repro)
            table.add_row(*(Text(printable(cell)) for cell in cells))
    return table


def labelled(failure: Failure) -> str:
    """Without the codes and C++ sources that some tools start with, or a dump of the op. Many messages fit any op."""
    failure = replace(failure, message=_CLUTTER.sub("", failure.message) or failure.message)
    op = failure.source or failure.op
    return failure.summary if op in failure.summary else f"{op}: {failure.summary}"


def of_remainder(remainder: Remainder) -> str:
    if not remainder.untested:
        return remainder.text
    failures = counted(remainder.untested, "failure")
    return f"{remainder.text} We also cut the ops of {failures} that a cut may have caused. Those ops are untested."
