"""Runs `reduce`, and measures our own process apart from the tools that it starts. Linux only."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_STEPS, _STEPS_AT_1A56170 = "reducer.diagnose.locate.steps", "reducer.followup.steps"


@dataclass(frozen=True)
class Measured:
    status: int
    seconds: float
    own_cpu: float
    all_cpu: float  # without warm workers' forks, which nobody waits for
    own_bytes: int  # peak resident memory
    report: dict[str, Any]
    log: str
    runs_before_locating: int  # all before the steps that look for the pass, the minimal command and the one-pass repro


def reduce(file: Path, out: Path, arguments: Sequence[str], env: Mapping[str, str] | None = None) -> Measured:
    with tempfile.NamedTemporaryFile("r") as usage:
        argv = [sys.executable, __file__, usage.name, str(file), "-o", str(out), *arguments]
        start = time.monotonic()
        done = subprocess.run(argv, env=env, cwd=out.parent, capture_output=True, text=True)
        seconds = time.monotonic() - start
        own_cpu, all_cpu, own_bytes, runs = json.load(usage)
    report = json.loads(path.read_text()) if (path := out.with_suffix(".json")).exists() else {}
    return Measured(done.returncode, seconds, own_cpu, all_cpu, own_bytes, report, done.stderr, runs)


def _count_runs_before_locating(counts: list[int]) -> None:
    steps: Any = importlib.import_module(
        _STEPS if importlib.util.find_spec("reducer.diagnose.locate") else _STEPS_AT_1A56170
    )
    run = steps.run

    def counted(first: Any, *rest: Any) -> Any:
        counts.append(getattr(first.oracle.runs, "count", first.oracle.runs))
        return run(first, *rest)

    steps.run = counted


if __name__ == "__main__":
    target, counts = Path(sys.argv.pop(1)), list[int]()
    try:
        from reducer.cli import reduce_main

        _count_runs_before_locating(counts)
        reduce_main()
    finally:
        times, peak = os.times(), re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        target.write_text(json.dumps([sum(times[:2]), sum(times[:4]), int(peak[0]) * 1024, sum(counts[:1])]))
