"""What the user sees of a reduction: a live line on a terminal, plain lines in a log, and the result."""

import re
import sys
from types import TracebackType

from rich.console import Console
from rich.text import Text

from reducer.followup import steps as followup
from reducer.progress import Progress, Step
from reducer.record import Result

SHORT_LINES = 60
_LOG_EVERY = 30.0  # seconds without a gain
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def console(stderr: bool = False) -> Console:
    """One that takes all text as it is."""
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False, soft_wrap=True)


class Screen(Progress):
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._step: Step | None = None
        self._logged = (0.0, -1, -1)
        self._live = None
        if self._console.is_terminal:
            from rich.live import Live
            from rich.spinner import Spinner

            self._spinner = Spinner("dots", "running the tool on the untouched file")
            self._live = Live(self._spinner, console=self._console, transient=True)

    def __enter__(self) -> "Screen":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        if self._live:
            self._live.stop()

    def note(self, text: str) -> None:
        self._console.print(printable(text))

    def step(self, step: Step, is_gain: bool) -> None:
        ops = counted(step.ops, "op") + " " * (step.ops == 1)
        line = f"{step.strategy:16}{ops:>11} {size(step.bytes):>10} {step.runs:6} runs {step.seconds:7.1f} s"
        if self._live:
            self._spinner.update(text=Text(line))
        elif (is_gain and (step.ops, step.bytes) != self._logged[1:]) or step.seconds > self._logged[0] + _LOG_EVERY:
            self._logged = step.seconds, step.ops, step.bytes
            print(line, file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(count: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "bytes" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def show(result: Result) -> None:
    screen, report = console(), result.report

    def row(label: str, text: str) -> None:
        screen.print(Text.assemble((f"{label:9}", "bold"), printable(text)))

    if result.text and result.text.count("\n") <= SHORT_LINES and len(result.text) <= 8000:
        screen.print(f"\n{printable(result.text).strip()}")
    screen.print()
    before, after = (
        f"{counted(side['ops'], 'op')}, {size(side['bytes'])}" for side in (report["before"], report["after"])
    )
    stopped = "" if report["finished"] else ", stopped by --max-time"
    row("Reduced", f"{before} -> {after} ({report['runs']} runs, {report['seconds']:.1f} s{stopped})")
    row("Repro", " and ".join(filter(None, (str(result.output), report["inputs"]))) + ", verified")
    row("Failure", report["summary"])
    if report["rate"] is not None:
        row("Flaky", f"it shows in {report['rate']:.0%} of runs")
    if report["caveat"]:
        row("Note", report["caveat"])
    if (left := report["weights_left"]) is not None:
        row(
            "Weights",
            f"original values remain in {'; '.join(left)}" if left else "none of the original values remain",
        )
    for other in report["other_failures"]:
        row("Also", f"{other['file']} fails in another way: {other['message'][:160]}")
    row("Run", report["paste"])
    for label, text in followup.rows(report):
        row(label, text)


def printable(text: str) -> str:
    return _CONTROL.sub("", text.encode(errors="replace").decode())
