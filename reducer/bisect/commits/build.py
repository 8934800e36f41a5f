"""Runs one build, and says how far it has come."""

import math
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from oracles import process
from oracles.deadline import OutOfTime
from oracles.errors import VersionUnavailable
from oracles.releases import cache
from oracles.standalone.diagnostics import plain
from reducer.bisect.commits import recipes

REPORT_EVERY = 30.0  # seconds
# Ninja's and Bazel's count of steps, and the percentage of CMake's makefiles.
_DONE = re.compile(r"(?m)^\s*\[ *(?:([\d,]+) ?/ ?([1-9][\d,]*)|(\d+)%)\]")


def run_build(command: str, tree: Path, log: Path, progress: Callable[[str], None], seconds: float = math.inf) -> None:
    """The log is written as the build goes, so that it can be followed, and is whole after Ctrl-C."""
    argv = ["bash", "-c", 'exec bash -o pipefail -c "$1" >"$2" 2>&1', "bash", recipes.shell_line(command), str(log)]
    variables: dict[str, str] = {}
    if shutil.which("ccache"):  # CMake reads these since 3.17
        variables |= {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX")}
    ended, started = threading.Event(), time.monotonic()

    def watch() -> None:
        pace = Pace()
        while not ended.wait(REPORT_EVERY):
            progress(f"  {pace.status(_tail(log), time.monotonic() - started)}")

    threading.Thread(target=watch, daemon=True).start()
    try:
        run = process.run(argv, process.Limits(seconds, sys.maxsize), cwd=tree, env=variables | dict(os.environ))
    finally:
        ended.set()
    if run.end is process.End.TIMED_OUT:
        raise OutOfTime
    if not run.ok:
        text = _tail(log)
        # On a full disk, the log can't take the message that says so.
        cache.require_room(text + run.stderr if shutil.disk_usage(tree).free > 1 << 20 else os.strerror(28))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        errors = (line for line in lines if re.search(r"(?i)(?<![\w/-])error\b(?!\.)", line))
        said = next(errors, lines[-1] if lines else "")
        raise VersionUnavailable(f"it does not build ({said[:200] or f'exit status {run.status}'}). The log is {log}")


class Pace:
    """The time left of one build, by its pace since it began to count. Configuring is no guide to that."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def status(self, log: str, seconds: float) -> str:
        text = f"building for {duration(seconds)}"
        for done, steps, percent in _DONE.findall(log)[-1:]:
            share = int(percent) / 100 if percent else int(done.replace(",", "")) / int(steps.replace(",", ""))
            text += f", {percent}% done" if percent else f", step {done} of {steps}"
            since, start = self._first = self._first if self._first and self._first[1] <= share else (seconds, share)
            if start < share < 1:
                text += f", about {duration((seconds - since) * (1 - share) / (share - start))} left"
        return text


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _tail(log: Path) -> str:
    if not log.exists():
        return ""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - (1 << 16)))
        return plain(file.read().decode(errors="replace"))
