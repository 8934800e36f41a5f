"""What the user sees of a reduction: a live line on a terminal, and plain lines in a log."""

import sys
from typing import TYPE_CHECKING

from reducer.terminal.progress import Progress, Snapshot
from reducer.wording import counted, printable, size

if TYPE_CHECKING:
    from rich.console import Console

_LOG_EVERY = 30.0  # seconds without a gain
_LOG_WIDTH = 200


def console(stderr: bool = False) -> "Console":
    """One that takes all text as it is."""
    from rich.console import Console

    screen = Console(stderr=stderr, highlight=False, markup=False, emoji=False, soft_wrap=True)
    if not screen.is_terminal:
        screen.width = _LOG_WIDTH
    return screen


class Prompt(Progress):
    """Notes and questions on standard error, for a command with no live line."""

    def note(self, text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)

    def agrees(self, question: str) -> bool:
        if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
            return False
        print(printable(question), "[y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")


class Screen(Prompt):
    """Progress on standard error."""

    def __init__(self) -> None:
        self._logged = (0.0, -1, -1)
        self._live = None
        if sys.stderr and sys.stderr.isatty():
            from rich.live import Live
            from rich.spinner import Spinner

            self._spinner = Spinner("dots", "running the tool on the untouched file")
            self._live = Live(self._spinner, console=console(stderr=True), transient=True)

    def __enter__(self) -> "Screen":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def note(self, text: str) -> None:
        if self._live:
            self._live.console.print(printable(text))
        else:
            super().note(text)

    def agrees(self, question: str) -> bool:
        if not self._live:
            return False
        self._live.stop()
        is_agreed = super().agrees(question)
        self._live.start()
        return is_agreed

    def step(self, step: Snapshot, is_gain: bool) -> None:
        ops = "1 op " if step.ops == 1 else counted(step.ops, "op")
        line = f"{step.strategy:16}{ops:>11} {size(step.bytes):>10} {step.runs:6} runs {step.seconds:7.1f} s"
        if self._live:
            self._spinner.update(text=line)
        elif (is_gain and (step.ops, step.bytes) != self._logged[1:]) or step.seconds > self._logged[0] + _LOG_EVERY:
            self._logged = step.seconds, step.ops, step.bytes
            print(line, file=sys.stderr, flush=True)
