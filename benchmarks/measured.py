"""Runs `reduce`, and measures our own process apart from the tools that it starts. Linux only."""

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


@dataclass(frozen=True)
class Measured:
    status: int
    seconds: float
    own_cpu: float
    all_cpu: float  # without warm workers' forks, which nobody waits for
    own_bytes: int  # peak resident memory
    report: dict[str, Any]
    log: str


def reduce(file: Path, out: Path, arguments: Sequence[str], env: Mapping[str, str] | None = None) -> Measured:
    with tempfile.NamedTemporaryFile("r") as usage:
        argv = [sys.executable, __file__, usage.name, str(file), "-o", str(out), *arguments]
        start = time.monotonic()
        done = subprocess.run(argv, env=env, cwd=out.parent, capture_output=True, text=True)
        seconds = time.monotonic() - start
        own_cpu, all_cpu, own_bytes = json.load(usage)
    report = json.loads(path.read_text()) if (path := out.with_suffix(".json")).exists() else {}
    return Measured(done.returncode, seconds, own_cpu, all_cpu, own_bytes, report, done.stderr)


if __name__ == "__main__":
    target = Path(sys.argv.pop(1))
    try:
        from reducer.cli import reduce_main

        reduce_main()
    finally:
        times, peak = os.times(), re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        target.write_text(json.dumps([sum(times[:2]), sum(times[:4]), int(peak[0]) * 1024]))
