"""The summary that `reduce` prints when it ends.

It is made of rows, each a label and a line; a row with an empty label continues the one above. The rows come in four
blocks: the result, what to do next, where in the tool the bug arises, and the evidence. The *repro* is the reduced
file, and the *original* is the file that the user gave.
"""

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from oracles import placeholders
from oracles.standalone.failure import Failure
from oracles.tools import messages
from reducer import files
from reducer.formats import table as formats
from reducer.reports import located, remains, slowdown
from reducer.stored.report import ListedBug, Remainder, Report
from reducer.terminal.screen import console
from reducer.wording import counted, joined, printable, shortened, size

if TYPE_CHECKING:
    from rich.table import Table

Row = tuple[str, str]

# The repro's own text is printed above the summary only if it is this small.
SHORT_LINES = 60
_SHORT_CHARACTERS = 8000
# A repro has barely shrunk if it has more ops than this, and more than this share of the original's.
_MANY_OPS = 20
_LARGE_SHARE = 0.8
_MOST_ORIGINS = 6
_MESSAGE_WIDTH = 160
_LABEL_WIDTH = 9
_LINE_DID_NOT_WORK = "We tried that line, and it did not show the bug: {}"


def show(report: Report, text: str | None, *, report_file: Path | None = None, fix_line: str = "") -> None:
    """Prints the repro's `text`, if it is short, and then the summary.

    `report_file` is where the JSON report was written, and `fix_line` is a `reducer fix` command to suggest.
    """
    if text and text.count("\n") <= SHORT_LINES and len(text) <= _SHORT_CHARACTERS:
        print(f"\n{printable(text).strip()}")
    for block in _blocks(report, list(_next_steps(report, report_file, fix_line))):
        print()
        show_rows(block)
    if report.bugs and report.remainder:
        print()
        console().print(bug_table(report), soft_wrap=False)
        print(f"\n{printable(rest_of_model(report.remainder))}")


def show_rows(labelled_lines: Iterable[Row]) -> None:
    for label, line in labelled_lines:
        column = printable(label).ljust(_LABEL_WIDTH - 1) + " "
        if sys.stdout and sys.stdout.isatty():
            console().print(column, style="bold", end="")
            column = ""
        print(column + printable(line), flush=True)


def rows(report: Report) -> Iterator[Row]:
    """The rows of the summary in their order, apart from the commands that it suggests."""
    for block in _blocks(report, next_steps=[]):
        yield from block


def _blocks(report: Report, next_steps: list[Row]) -> list[list[Row]]:
    out = Path(report.output)
    findings = list(located.rows(report, located.Style(place=lambda name: str(out.with_name(name)))))
    workarounds = [row for row in findings if row[0] == located.WORKAROUND_LABEL]
    other_findings = [row for row in findings if row[0] != located.WORKAROUND_LABEL]
    blocks = [
        list(_result(report)),
        [*_ways_to_run(report), *workarounds, *next_steps],
        [*other_findings, *slowdown.profile_rows(report), *_derived_files(report), *located.misses(report)],
        [*evidence(report), *_how_it_was_read(report), *remains.rows(report), *_other_failures(report)],
    ]
    return [block for block in blocks if block]


def _result(report: Report) -> Iterator[Row]:
    names = " and ".join(name for name in (report.output, report.inputs) if name)
    yield "Repro", f"{names} (verified: {_like_original(report)})" if is_verified(report) else names
    if not is_verified(report):
        yield "Warning", standing(report)
    yield "Slowdown" if report.slowdown else "Failure", report.summary
    yield from slowdown.rows(report)
    if report.rate is not None:
        yield "Flaky", f"the bug shows in {report.rate:.0%} of runs"
    yield from origins(report)
    if report.effort.before.ops and not report.effort.after.ops:
        yield "Empty", "it fails with no ops left, so the cause is a signature, a type, a setting or the command"
    yield "Reduced", sizes(report)
    if _has_barely_shrunk(report):
        why = "no tool that we found can parse it"
        if not report.caveat:
            why = "removing almost any op makes the bug go away, or makes the tool reject the file"
        yield "Note", f"The file has barely shrunk, because {why}."
    if report.caveat:
        yield "Note", report.caveat


def is_verified(report: Report) -> bool:
    """Whether the repro failed in its last run, and no other bug could pass for the original's."""
    return report.verified and not report.evidence.weak_pin


def standing(report: Report) -> str:
    """A sentence on how sure we are that the repro has the original's bug."""
    if not report.verified:
        return "The repro was not run a last time, so it may not show the bug."
    if report.evidence.weak_pin:
        return f"Not confirmed to be the same bug: {report.evidence.weak_pin}."
    return f"Verified: {_like_original(report)}."


def _like_original(report: Report) -> str:
    return "it has the original's slowdown" if report.slowdown else "it fails as the original does"


def sizes(report: Report) -> str:
    effort = report.effort
    before = f"{counted(effort.before.ops, 'op')}, {size(effort.before.bytes)}"
    after = f"{counted(effort.after.ops, 'op')}, {size(effort.after.bytes)}"
    stopped = "" if report.finished else ", stopped by --max-time"
    return f"{before} -> {after} ({counted(effort.runs, 'run')}, {effort.seconds:.1f} s{stopped})"


def _has_barely_shrunk(report: Report) -> bool:
    return report.finished and report.effort.after.ops > max(_MANY_OPS, _LARGE_SHARE * report.effort.before.ops)


def origins(report: Report) -> Iterator[Row]:
    """Where the repro's ops are in the original."""
    places = report.evidence.origins
    lines = []
    for place in places[:_MOST_ORIGINS]:
        is_line_of_a_part = report.reading and "line " in place
        lines.append(f"{place} (counting from the start of the part that we read)" if is_line_of_a_part else place)
    if len(places) > _MOST_ORIGINS:
        lines.append(f"and {len(places) - _MOST_ORIGINS} more, which the JSON report lists")
    advice = formats.of(Path(report.output)).advice_on_origins(places)
    if report.evidence.call_site:
        lines.append(f"in the program that {report.evidence.call_site} hands to the tool")
    elif advice:
        lines.append(advice)
    return _under_one_label("Where", lines)


def _ways_to_run(report: Report) -> Iterator[Row]:
    commands = report.commands
    yield "Run", commands.paste or ""
    if commands.paste_problem:
        yield "", _LINE_DID_NOT_WORK.format(commands.paste_problem)
    if commands.minimal_tool and commands.minimal_command != commands.command:
        yield from _command_rows(report, "Minimal", commands.minimal_command, Path(report.output))
    if commands.script:
        file = Path(report.output).with_name(commands.script.file)
        if commands.script.problem:
            yield "Script", f"{file}, but when we ran it, it did not show the bug: {commands.script.problem}"
        elif commands.script.stands_alone:
            yield "Script", f"{file} fails in the same way, also in an empty folder"
        else:
            yield "Script", f"{file} fails in the same way, but needs other files from here"


def _command_rows(report: Report, label: str, command: list[str], file: Path) -> Iterator[Row]:
    """A line to paste: the one that we tried, where the report has it."""
    tried = (report.commands.lines or {}).get(label)
    if tried is None:
        yield label, shlex.join(placeholders.fill_command(command, file))
        return
    yield label, tried.text
    if tried.problem:
        yield "", _LINE_DID_NOT_WORK.format(tried.problem)


def _next_steps(report: Report, report_file: Path | None, fix_line: str) -> Iterator[Row]:
    steps = []
    if not report.finished:
        steps.append("to reduce it further: run the same command with --resume")
    # A bug that a Python function judged has no command, and `attach` can't replay it.
    if report.commands.command:
        steps.append(f"to write a bug report: {_attach_line(report, report_file)}")
    if fix_line:
        steps.append(f"to look for a model that works: {fix_line}")
    return _under_one_label("Next", steps)


def _attach_line(report: Report, report_file: Path | None) -> str:
    # A name that starts with a dash would be taken for a flag.
    words = ["reducer", "attach", f"./{report.output}" if report.output.startswith("-") else report.output]
    if report_file and report_file != files.report_of(Path(report.output)):
        words.append(f"--report={report_file}")
    if len(report.bugs) > 1:
        words.append("--all")
    return shlex.join(words)


def _derived_files(report: Report) -> Iterator[Row]:
    """The files that the tool made from the repro: its imported form, and the IR just before the failing pass."""
    location = report.location
    for label, derived in (("Imported", location.imported), ("One pass", location.one_pass)):
        if derived is None:
            continue
        file = Path(report.output).with_name(derived.file)
        if derived.failure:
            yield from _command_rows(report, label, derived.command, file)
        else:
            yield label, str(file)
    if location.no_one_pass:
        yield "One pass", f"none: {location.no_one_pass}"


def evidence(report: Report) -> Iterator[Row]:
    """Why we take the repro to have the original's bug."""
    found = report.evidence
    checks = list(found.controls)
    if found.pinned_by:
        checks.insert(0, f"while reducing, we recognised the bug by {joined(found.pinned_by)}")
    yield from _under_one_label("Checked", checks)
    if found.cause:
        verdict = {True: "confirmed", False: "not confirmed", None: "not checked"}[found.cause_checked]
        yield "Cause", f"{verdict}: {found.cause}"
    earlier_failures = report.remainder.stepped_over if report.remainder else []
    lines = [
        f"to reach this bug, we removed the ops of another failure: {shortened(message, _MESSAGE_WIDTH)}"
        for message in earlier_failures
    ]
    yield from _under_one_label("Skipped", lines)


def _how_it_was_read(report: Report) -> Iterator[Row]:
    if report.reading:
        yield "Read", report.reading
    if report.reader:
        yield "Reader", f"we parsed the file with {report.reader}. To use another, give --opt-tool"


def _other_failures(report: Report) -> Iterator[Row]:
    for other in report.other_failures:
        yield "Also", f"{other.file} fails in another way: {other.message[:_MESSAGE_WIDTH]}"


def _under_one_label(label: str, lines: Sequence[str]) -> Iterator[Row]:
    for number, line in enumerate(lines):
        yield label if number == 0 else "", line


def bug_table(report: Report) -> "Table":
    """The bugs that `--all` found. Repros in which one op fails in the same words share a number."""
    from rich.table import Table
    from rich.text import Text

    table = Table("", "Bug", "Places", "Where", "Repro", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for number, group in enumerate(_grouped(report.bugs), 1):
        for bug in group:
            if bug is group[0]:
                cells = [str(number), shortened(labelled(bug.failure), _MESSAGE_WIDTH)]
            else:
                cells = ["", "  the same failure, in another form of the op"]
            cells.append(str(bug.places or "?"))
            cells.append(shortened(bug.origins[-1], 60) if bug.origins else "")
            cells.append(bug.repro if bug.finished else f"{bug.repro} (unfinished)")
            table.add_row(*(Text(printable(cell)) for cell in cells))
    return table


def _grouped(bugs: Sequence[ListedBug]) -> list[list[ListedBug]]:
    groups: dict[object, list[ListedBug]] = {}
    for bug in bugs:
        op = bug.failure.source or bug.failure.op
        key = (op, bug.failure.wording) if op else bug.repro
        groups.setdefault(key, []).append(bug)
    return list(groups.values())


def labelled(failure: Failure) -> str:
    """The tool's message for a heading or a table. It starts with the op, since many messages fit any op."""
    message = replace(failure, message=messages.without_clutter(failure.message)).summary
    op = failure.source or failure.op
    return message if op in message else f"{op}: {message}"


def rest_of_model(rest: Remainder) -> str:
    """Sentences on what `--all` found once it had removed the ops of every bug."""
    sentences = []
    if rest.cure_summary:
        sentences.append(
            f"Bug 1 goes away with {rest.cure_summary}, so we looked for further bugs after that change "
            "(--list-each looks without it)."
        )
    if rest.cut:
        sentences.append(f"We removed {counted(len(rest.cut), 'op')} to get at the rest of the model.")
    sentences.append(rest.text)
    if rest.untested:
        sentences.append(
            f"We also removed the ops of {counted(rest.untested, 'failure')} that our own edits may have caused. "
            "Those ops are untested."
        )
    return " ".join(sentences)
