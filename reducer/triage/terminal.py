"""What the user sees of a triage: its progress, each repro as it is ready, and the table."""

import time
from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from reducer.diagnose import controls
from reducer.terminal.screen import console
from reducer.triage import blocking, layout
from reducer.triage.grouping import Group
from reducer.triage.summary import Summary
from reducer.wording import counted, listed, printable

SHOWN_ROWS = 10  # of each list of models that are in no group
_SHOWN_MODELS = 60  # with their blockers
_LOG_EVERY = 30.0


class Watcher:
    """Hears a triage's progress, and shows nothing."""

    def note(self, text: str) -> None:
        pass

    def checked(self, done: int, models: int) -> None:
        pass

    def surveyed(self, done: int, models: int) -> None:
        pass

    def reduced(self, group: Group) -> None:
        pass


class Terminal(Watcher):
    """Shows it on standard error."""

    def __init__(self) -> None:
        self._console, self._logged = console(stderr=True), time.monotonic()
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

    def checked(self, done: int, models: int) -> None:
        self._count("Checked", done, models)

    def surveyed(self, done: int, models: int) -> None:
        if models:
            self._count("Listed the blockers of", done, models)

    def _count(self, what: str, done: int, models: int) -> None:
        line = f"{what} {done:,} of {counted(models, 'model')}."
        self._status.update(Text(line if done < models else "Reducing"))
        if done == models or (not self._console.is_terminal and time.monotonic() > self._logged + _LOG_EVERY):
            self._logged = time.monotonic()
            self.note(line)

    def reduced(self, group: Group) -> None:
        assert group.repro
        size = counted(len(group.models), "model")
        if group.folder and group.repro.report:
            ops = counted(group.repro.report.effort.after.ops, "op")
            self.note(f"{size:>12}, {ops}: {group.folder / group.repro.file}")
        else:
            self.note(f"{size:>12}, no repro: {group.signature[:160]}")


def headline(summary: Summary) -> str:
    failed = len({model for group in summary.groups for model in group.members})
    parts = [f"{failed:,} failed, in {counted(len(summary.groups), 'group')}", f"{len(summary.passed):,} passed"]
    parts += [f"{len(rows):,} {title.lower()}" for title, rows in summary.ungrouped.items() if rows]
    return f"{counted(summary.models, 'model')}: {'; '.join(parts).replace('no verdict', 'got no verdict')}."


def advice(summary: Summary) -> str:
    return blocking.advice(summary.fixes or (), summary.blockers or (), summary.models)


def show(summary: Summary, out: Path) -> None:
    screen = console()

    def say(text: str, style: str = "") -> None:
        screen.print(Text(printable(text), style))

    if summary.groups:
        screen.print(_table(summary, out), soft_wrap=False)
    if summary.blockers:
        numbers = {fix.signature: n for n, fix in enumerate(summary.fixes or (), 1)}
        say("Blockers of each model, in the order in which they show:", "bold")
        for each in summary.blockers[:_SHOWN_MODELS]:
            bugs = ", ".join(f"#{numbers[bug.signature]}" for bug in each.bugs)
            say(f"  {each.model}: {bugs}" + ("" if each.complete else f". {' '.join(each.rest.split())[:300]}"))
        if hidden := summary.blockers[_SHOWN_MODELS:]:
            say(f"  ... and {len(hidden):,} more")
    for group in summary.groups:
        if group.bisect:
            say(f"New: {group.signature}", "bold")
            say(f"  {group.bisect}" + (f"\n  {group.bisect_note}" if group.bisect_note else ""))
    if summary.regressed:
        say(f"Passed in the baseline, and no longer: {listed(summary.regressed, SHOWN_ROWS)}", "bold")
    for gone in summary.gone:
        say(f"{gone.status.capitalize()}: {gone.signature}", "bold")
        say(f"  {gone.reason}")
    for title, rows in summary.ungrouped.items():
        if rows:
            say(f"{title}:", "bold")
            for row in rows[:SHOWN_ROWS]:
                say(f"  {row.model}: {' '.join(row.reason.split())[:240]}")
            if len(rows) > SHOWN_ROWS:
                say(f"  ... and {len(rows) - SHOWN_ROWS:,} more")
    if summary.like_empty:
        say("Where an empty program fails too, look at the command, and at what the file asks for outside its ops.")
    say(headline(summary), "bold")
    if summary.fixes:
        say(advice(summary), "bold")
    work = f"{counted(summary.checked, 'check')} and {counted(summary.reduced, 'reduction')}"
    say(f"This run made {work}, in {summary.seconds:,.1f} s. See {out / layout.PAGE}")


def _table(summary: Summary, out: Path) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in ("Fix", "Blocks", "Then pass", "Ops") if summary.fixes else ("Models", "Ops"):
        table.add_column(name, justify="right")
    varying = {"status": bool(summary.baseline), "tool": len({each.tool for each in summary.groups}) > 1}
    extra = [name for name, is_shown in varying.items() if is_shown]
    for name in extra:
        table.add_column(name.capitalize())
    table.add_column("Bug, and its repro", overflow="fold")
    fixes = {fix.signature: (n, fix) for n, fix in enumerate(summary.fixes or (), 1)}
    for group in sorted(summary.groups, key=lambda group: fixes[group.signature][0]) if fixes else summary.groups:
        counts = [f"{len(group.members):,}"]
        if fixes:
            number, fix = fixes[group.signature]
            counts = [f"#{number}", *counts, f"{fix.passing:,}"]
        lines = [str(out / group.repro) if group.repro else "no repro", (group.problem or "").split("\n")[0]]
        lines += [f"`reducer fix` cures it by {group.cure}"] if group.cure else []
        lines += [controls.NEEDS_NO_INPUT] * group.needs_no_input
        below = printable(": ".join(filter(None, lines))[:300])
        bug = Text.assemble(printable(group.signature[:300]), "\n", (below, "dim"))
        ops = "" if group.ops is None else f"{group.ops:,}"
        table.add_row(*counts, ops, *(getattr(group, name) or "" for name in extra), bug)
    return table
