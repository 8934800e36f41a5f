"""The jobs that time or profile a tool in the environment under test."""

from __future__ import annotations

import contextlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import sharing, timing

PROFILED_RUNS = 5


def _defined_by(script: str) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": "tool"}
    exec(script, names)
    return names


def measure(script: str, *files: str) -> None:
    """Prints one sample, by a tool's script for measuring."""
    with sharing.on_shared_core() if sharing.Seat.from_environment() else contextlib.nullcontext():
        print(timing.line_of(timing.time_calls(_defined_by(script)["prepared"](*files))))


def profile(script: str, model: str, inputs: str, output: str) -> None:
    """Writes the list that the script's function `profile` returns."""
    names = _defined_by(script)
    rows = names["profile"](names["load"], names["OPTIONS"], model, inputs, PROFILED_RUNS)
    Path(output).write_text(json.dumps(rows))


def iree_module(module: str, entry: str, device: str, inputs: str, *more: str) -> int:
    """Takes one sample of a compiled module. `more` are further flags of `iree-benchmark-module`."""
    from . import clock, iree_run
    from .reading import Finished

    def execute(flags: list[str]) -> Finished:
        done = clock.run("iree-benchmark-module", *flags, *more)
        return Finished(done.returncode, done.stdout, done.stderr)

    sharing.meet_once()
    with tempfile.TemporaryDirectory() as work:
        run, times = iree_run.benchmark(execute, Path(module), entry, device, Path(inputs), Path(work))
    print(run.stderr, end="", file=sys.stderr)
    if times:
        print(timing.line_of(times))
    return int(not times)
