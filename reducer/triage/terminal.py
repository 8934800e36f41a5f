"""What the user sees of a triage in the terminal: its progress, each repro as it is ready, and the results.

A "group" is the models that fail by one bug. The "baseline" is an earlier triage to compare with.
"""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from reducer.terminal.screen import console
from reducer.triage import blocking, layout
from reducer.triage.grouping import Group
from reducer.triage.summary import GroupSummary, Summary
from reducer.wording import counted, listed, printable, shortened

# Longer lists are cut short. The page and `triage.json` have them in full.
_MOST_UNGROUPED_SHOWN = 10
_MOST_BLOCKED_SHOWN = 60
_LONGEST_LINE = 300
_SECONDS_BETWEEN_LOG_LINES = 30.0


class Watcher:
    """Is told of a triage's progress. This base class shows nothing, which suits the Python API."""

    def note(self, text: str) -> None:
        pass

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """The user's own command has the terminal within this block."""
        yield

    def checked(self, done: int, models: int) -> None:
        pass

    def surveyed(self, done: int, models: int) -> None:
        """Under `--all`, every bug has been listed for `done` of the models that fail."""

    def reduced(self, group: Group) -> None:
        pass


class Terminal(Watcher):
    """Shows the progress on standard error: as a spinner at a terminal, and otherwise as a line now and then."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._last_logged = time.monotonic()
        self._status = self._console.status("Looking at the models and the tool")

    def __enter__(self) -> "Terminal":
        if self._console.is_terminal:
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._status.stop()

    def note(self, text: str) -> None:
        self._console.print(printable(text))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.__exit__()
        yield
        self.__enter__()

    def checked(self, done: int, models: int) -> None:
        self._count("Checked", done, models)

    def surveyed(self, done: int, models: int) -> None:
        if models:
            self._count("Listed the bugs of", done, models)

    def reduced(self, group: Group) -> None:
        assert group.repro
        models = counted(len(group.models), "model")
        if group.folder and group.repro.report:
            ops = counted(group.repro.report.effort.after.ops, "op")
            self.note(f"Reduced the bug of {models} to {ops}: {group.folder / group.repro.file}")
        else:
            self.note(f"Could not reduce the bug of {models}: {_one_line(group.members[0].failure.summary)}")

    def _count(self, what: str, done: int, models: int) -> None:
        line = f"{what} {done:,} of {counted(models, 'model')}."
        self._status.update(Text(line if done < models else "Reducing"))
        is_log_due = time.monotonic() > self._last_logged + _SECONDS_BETWEEN_LOG_LINES
        if done == models or (is_log_due and not self._console.is_terminal):
            self._last_logged = time.monotonic()
            self.note(line)


def headline(summary: Summary) -> str:
    failed = len({model for group in summary.groups for model in group.members})
    parts = [f"{failed:,} failed, in {counted(len(summary.groups), 'group')}", f"{len(summary.passed):,} passed"]
    parts += [f"{len(rows):,} {heading.lower()}" for heading, rows in summary.ungrouped.items() if rows]
    return f"{counted(summary.models, 'model')}: {'; '.join(parts)}.{_about_tests(summary)}"


def _about_tests(summary: Summary) -> str:
    grouped = len({test for group in summary.groups for test in group.tests})
    apart = sum(map(len, summary.tests_apart.values()))
    return f" The groups have {counted(grouped, 'test')}, and {apart:,} more failed." if grouped or apart else ""


def clean_copy_note(summary: Summary) -> str:
    """Says which models passed only as the copy that we make of a file that can run code. It is empty if none did."""
    models = summary.passed_as_copy
    if not models:
        return ""
    return (
        f"For {counted(len(models), 'model')} that passed ({listed(models, 3)}), the tool was given a clean copy, "
        "since loading such a file can run code. --trust runs the original."
    )


def advice(summary: Summary) -> str:
    """Under `--all`, says how many bugs to fix first, and how many models should then pass."""
    return blocking.advice(summary.fixes or (), summary.blockers or (), summary.models)


def show(summary: Summary, out: Path) -> None:
    """Prints the results. The totals come last, where they stay in view below a long table."""
    if summary.groups:
        console().print(_table(summary, out), soft_wrap=False)
    _show_bugs_of_each_model(summary)
    _show_changes_since_baseline(summary)
    _show_ungrouped(summary)
    _show_command(summary)
    _say(headline(summary), style="bold")
    if summary.passed_as_copy:
        _say(clean_copy_note(summary))
    if summary.fixes:
        _say(advice(summary), style="bold")
    work = f"{counted(summary.checked, 'check')} and {counted(summary.reduced, 'reduction')}"
    _say(f"This run made {work}, in {summary.seconds:,.1f} s. See {out / layout.PAGE}")


def _say(text: str, *, style: str = "") -> None:
    console().print(Text(printable(text), style))


def _one_line(text: str) -> str:
    return shortened(" ".join(text.split()), _LONGEST_LINE)


def _say_how_many_more(total: int, shown: int) -> None:
    if total > shown:
        _say(f"  ... and {total - shown:,} more")


def _fix_numbers(summary: Summary) -> dict[str, int]:
    """The place of each group in the order of fixes, from 1, by its signature."""
    return {fix.signature: number for number, fix in enumerate(summary.fixes or (), 1)}


def _show_bugs_of_each_model(summary: Summary) -> None:
    if not summary.blockers:
        return
    numbers = _fix_numbers(summary)
    _say("The bugs of each model, in the order in which it meets them:", style="bold")
    for model in summary.blockers[:_MOST_BLOCKED_SHOWN]:
        line = f"  {model.model}: " + ", ".join(f"#{numbers[bug.signature]}" for bug in model.bugs)
        _say(line if model.complete else f"{line}. {_one_line(model.rest)}")
    _say_how_many_more(len(summary.blockers), _MOST_BLOCKED_SHOWN)


def _show_changes_since_baseline(summary: Summary) -> None:
    for group in summary.groups:
        if group.bisection:
            _say(f"{group.status.capitalize()}: {group.title}", style="bold")
            _say(f"  Bisection: {group.bisection}")
        elif group.bisect:
            _say(f"New: {group.title}", style="bold")
            _say(f"  To find what broke it: {group.bisect}")
            if group.bisect_note:
                _say(f"  {group.bisect_note}")
    if summary.regressed:
        models = listed(summary.regressed, _MOST_UNGROUPED_SHOWN)
        _say(f"These passed in the baseline, and no longer do: {models}", style="bold")
    for gone in summary.gone:
        _say(f"{gone.status.capitalize()}: {gone.title}", style="bold")
        _say(f"  {gone.reason}")


def _show_ungrouped(summary: Summary) -> None:
    for heading, rows in summary.ungrouped.items():
        if not rows:
            continue
        _say(f"{heading}:", style="bold")
        for row in rows[:_MOST_UNGROUPED_SHOWN]:
            _say(f"  {row.model}: {_one_line(row.reason)}")
        _say_how_many_more(len(rows), _MOST_UNGROUPED_SHOWN)
    if summary.like_empty:
        _say(
            "Where an empty program fails in the same way, the model's ops are not the cause. "
            "First look at the command, and then at the rest of the file, such as its opset or its attributes."
        )


def _show_command(summary: Summary) -> None:
    for heading, rows in summary.tests_apart.items():
        if rows:
            _say(f"{heading}:", style="bold")
            for row in rows[:_MOST_UNGROUPED_SHOWN]:
                _say(f"  {row.test}: {_one_line(row.error)}")
            _say_how_many_more(len(rows), _MOST_UNGROUPED_SHOWN)
    if summary.tests_unexplained and not summary.bug.mismatch:
        _say("If those tests fail by wrong results, --mismatch compares their programs with a reference.")
    for text in summary.not_recorded[:_MOST_UNGROUPED_SHOWN]:
        _say(text)
    if summary.is_cut_short:
        _say(f"{summary.command} This triage may not cover all that is wrong with it.", style="bold")


def _table(summary: Summary, out: Path) -> Table:
    """One row for each group. Under `--all` they are in the order in which to fix them."""
    numbers = _fix_numbers(summary)
    passing = {fix.signature: fix.passing for fix in summary.fixes or ()}
    groups = sorted(summary.groups, key=lambda group: numbers[group.signature]) if numbers else summary.groups
    # The cells of each column, by its heading.
    figures: dict[str, list[str]] = {}
    if numbers:
        figures["Bug"] = [f"#{numbers[group.signature]}" for group in groups]
    figures["Models"] = [f"{len(group.members):,}" for group in groups]
    if numbers:
        figures["Passing\nonce fixed"] = [f"{passing[group.signature]:,}" for group in groups]
    figures["Ops in\nrepro"] = ["" if group.ops is None else f"{group.ops:,}" for group in groups]
    words: dict[str, list[str]] = {}
    if summary.baseline:
        words["Status"] = [group.status for group in groups]
    if len({group.tool for group in groups}) > 1:
        words["Tool"] = [group.tool or "" for group in groups]

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in figures:
        table.add_column(heading, justify="right")
    for heading in words:
        table.add_column(heading)
    table.add_column("Failure, and its repro", overflow="fold")
    descriptions = [_description(group, out) for group in groups]
    for row in zip(*figures.values(), *words.values(), descriptions, strict=True):
        table.add_row(*row)
    return table


def _description(group: GroupSummary, out: Path) -> Text:
    details = [str(out / group.repro) if group.repro else "no repro"]
    if group.tests:
        details.append(f"{counted(len(group.tests), 'test')}: {listed(group.tests, 5)}")
    if group.problem:
        details.append(group.problem.split("\n")[0])
    if group.cure:
        details.append(f"`reducer fix` avoids it: {group.cure}")
    if group.needs_no_input:
        details.append("An empty program fails in the same way, so the bug needs no input.")
    below = "\n".join(shortened(line, _LONGEST_LINE) for line in details)
    return Text.assemble(printable(group.title), "\n", (printable(below), "dim"))
