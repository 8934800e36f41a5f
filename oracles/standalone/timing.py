"""Takes one sample of a tool's time, or of a metric that it prints, and gives a bundle its verdict on such samples.

A sample is passed on as a line of text, so that a person can read it too.
"""

from __future__ import annotations

import math
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from .measurement import CPU, METRIC, WALL, amount_text
from .wrappers import unwrapped

_TIMES = re.compile(r"(?m)^(\S+) ms of CPU time, (\S+) ms of wall time$")
_METRIC = re.compile(r"(?m)^The metric is (\S+)$")
LARGEST_RATIO = 1e6  # It stands in where the reference's amount is zero.


def print_time_of(call: Any) -> None:
    """Warms up, and then calls it again and again. Other work on the machine can only add CPU time."""
    import resource
    import statistics
    import time

    def cpu_time() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    call()
    cpu: list[float] = []
    wall: list[float] = []
    while sum(wall) < (0.3 if len(wall) < 3 else 0.05) and len(wall) < 1000:
        cpu_before, wall_before = cpu_time(), time.perf_counter()
        call()
        wall.append(time.perf_counter() - wall_before)
        cpu.append(cpu_time() - cpu_before)
    print(f"{min(cpu) * 1000:.6g} ms of CPU time, {statistics.median(wall) * 1000:.6g} ms of wall time")


def line_of(times: dict[str, float]) -> str:
    return f"{times[CPU] * 1000:.6g} ms of CPU time, {times[WALL] * 1000:.6g} ms of wall time"


def samples_in(text: str) -> list[dict[str, float]]:
    """Each sample has an amount for each quantity that was measured."""
    times = [{CPU: float(cpu) / 1000, WALL: float(wall) / 1000} for cpu, wall in _TIMES.findall(text)]
    return times + [{METRIC: float(number)} for number in _METRIC.findall(text)]


def cpu_time_of_children() -> float:
    """Of all those that have ended so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def metric_in(output: str, pattern: str) -> float | None:
    """The number in the group of the last match, since a benchmark prints its warm-up first and its summary last."""
    found = re.findall(pattern, output, re.MULTILINE)
    try:
        number = float(found[-1])
    except (IndexError, ValueError):
        return None
    return number if 0 <= number < math.inf else None


def ratio_of(amount: float, reference: float) -> float:
    if not (amount and reference):
        return LARGEST_RATIO ** (bool(amount) - bool(reference))
    return amount / reference


def program(wrapped: str, *argv: str) -> int:
    """Times a command. `wrapped` names the programs on PATH that are to start without pip's slow wrappers."""
    with tempfile.TemporaryDirectory() as binaries:
        for name in wrapped.split():
            found = shutil.which(name)
            if found and os.sep not in name and unwrapped(Path(found)) != Path(found):
                Path(binaries, name).symlink_to(unwrapped(Path(found)))
        variables = {**os.environ, "PATH": binaries + os.pathsep + os.environ["PATH"]}
        cpu_before, wall_before = cpu_time_of_children(), time.perf_counter()
        status = subprocess.run(argv, env=variables, stdout=subprocess.DEVNULL).returncode
        print(line_of({CPU: cpu_time_of_children() - cpu_before, WALL: time.perf_counter() - wall_before}))
    return int(status != 0)


def metric(pattern: str) -> int:
    """Finds the metric in standard input."""
    number = metric_in(sys.stdin.buffer.read().decode(errors="replace"), pattern)
    if number is None:
        print(f"no number matches {pattern}", file=sys.stderr)
        return 1
    print(f"The metric is {number!r}")
    return 0


def verdict(of_tool: str, of_reference: str, quantity: str, known_ratio: str) -> int:
    """On two files of samples. The slowdown shows if the ratio is nearer to the reported one than to 1."""
    ours, theirs = (
        [sample[quantity] for sample in samples_in(Path(name).read_text("utf-8", "replace"))]
        for name in (of_tool, of_reference)
    )
    if not ours or len(ours) != len(theirs):
        print("a run gave no measurement")
        return 2
    ratios = sorted(map(ratio_of, ours, theirs))
    ratio = statistics.median(ratios)
    amounts = " against ".join(amount_text(statistics.median(side), quantity) for side in (ours, theirs))
    print(f"{quantity} is {ratio:.3g} times the reference's: {amounts}")
    print(f"{len(ratios)} pairs of runs gave ratios from {ratios[0]:.3g} to {ratios[-1]:.3g}")
    return 0 if ratio > min(math.sqrt(float(known_ratio)), 2) else 1
