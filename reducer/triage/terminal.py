"""What the user sees of a triage: its progress, each repro as it is ready, and the table."""

import time
from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from reducer.reduce import controls
from reducer.screen import console
from reducer.triage import layout
from reducer.triage.grouping import Group
from reducer.triage.summary import Summary
from reducer.wording import counted, printable

SHOWN_ROWS = 10  # of each list of models that are in no group
_LOG_EVERY = 30.0
_LOG_WIDTH = 200


class Watcher:
    """Hears a triage's progress, and shows nothing."""

    def note(self, text: str) -> None:
        pass

    def checked(self, done: int, models: int) -> None:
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
        line = f"Checked {done:,} of {counted(models, 'model')}."
        self._status.update(Text(line if done < models else "Reducing"))
        if done == models or (not self._console.is_terminal and time.monotonic() > self._logged + _LOG_EVERY):
            self._logged = time.monotonic()
            self.note(line)

    def reduced(self, group: Group) -> None:
        assert group.repro
        size = counted(len(group.members), "model")
        if group.folder and group.repro.report:
            ops = counted(group.repro.report.after.ops, "op")
            self.note(f"{size:>12}, {ops}: {group.folder / group.repro.file}")
        else:
            self.note(f"{size:>12}, no repro: {group.signature[:160]}")


def headline(summary: Summary) -> str:
    failed = sum(len(group.members) for group in summary.groups)
    parts = [f"{failed:,} failed, in {counted(len(summary.groups), 'group')}", f"{len(summary.passed):,} passed"]
    parts += [f"{len(rows):,} {title.lower()}" for title, rows in summary.ungrouped.items() if rows]
    return f"{counted(summary.models, 'model')}: {'; '.join(parts).replace('no verdict', 'got no verdict')}."


def show(summary: Summary, out: Path) -> None:
    screen = console()
    if not screen.is_terminal:
        screen.width = _LOG_WIDTH

    def say(text: str, style: str = "") -> None:
        screen.print(Text(printable(text), style))

    if summary.groups:
        screen.print(_table(summary, out), soft_wrap=False)
    for group in summary.groups:
        if group.bisect:
            say(f"New: {group.signature}", "bold")
            say(f"  {group.bisect}" + (f"\n  {group.bisect_note}" if group.bisect_note else ""))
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
    work = f"{counted(summary.checked, 'check')} and {counted(summary.reduced, 'reduction')}"
    say(f"This run made {work}, in {summary.seconds:,.1f} s. See {out / layout.PAGE}")


def _table(summary: Summary, out: Path) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Models", justify="right")
    table.add_column("Ops", justify="right")
    varying = {"status": bool(summary.baseline), "tool": len({each.tool for each in summary.groups}) > 1}
    extra = [name for name, is_shown in varying.items() if is_shown]
    for name in extra:
        table.add_column(name.capitalize())
    table.add_column("Bug, and its repro", overflow="fold")
    for group in summary.groups:
        lines = [str(out / group.repro) if group.repro else "no repro", (group.problem or "").split("\n")[0]]
        lines += [controls.NEEDS_NO_INPUT] * group.needs_no_input
        below = printable(": ".join(filter(None, lines))[:300])
        bug = Text.assemble(printable(group.signature[:300]), "\n", (below, "dim"))
        ops = "" if group.ops is None else f"{group.ops:,}"
        table.add_row(f"{len(group.members):,}", ops, *(getattr(group, name) or "" for name in extra), bug)
    return table
