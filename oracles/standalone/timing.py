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
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import sharing
from .measurement import CPU, METRIC, WALL, amount_text
from .wrappers import unwrapped

_TIMES = re.compile(r"(?m)^(\S+) ms of CPU time, (\S+) ms of wall time$")
_METRIC = re.compile(r"(?m)^The metric is (\S+)$")
LARGEST_RATIO = 1e6  # It stands in where the reference's amount is zero.
_SECONDS_OF_A_SAMPLE = 0.08
_LEAST_CALLS = 3
_SECONDS_FOR_LEAST_CALLS = 0.6
_PAIRS_OF_A_REPLAY = {CPU: 5, WALL: 15, METRIC: 7}


def time_calls(call: Callable[[], object]) -> dict[str, float]:
    """Warms up, and then calls it again and again. On a shared core, it goes on for as long as the other side does."""
    seat = sharing.Seat.from_environment()
    call()
    if seat:
        seat.meet()
    wall: list[float] = []
    started = time.perf_counter()
    cpu_before = time.process_time() + cpu_time_of_children()
    while True:
        before = time.perf_counter()
        call()
        now = time.perf_counter()
        wall.append(now - before)
        if now - started < (_SECONDS_OF_A_SAMPLE if len(wall) >= _LEAST_CALLS else _SECONDS_FOR_LEAST_CALLS):
            continue
        if seat:
            seat.say(sharing.DONE)
        if seat is None or seat.other_is(sharing.DONE):
            cpu = time.process_time() + cpu_time_of_children() - cpu_before
            return {CPU: cpu / len(wall), WALL: statistics.median(wall)}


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
    sharing.meet_once()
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
    """Compares two shell lines that each print a sample.

    The slowdown shows if the ratio is nearer to the reported one than to 1.
    """
    pairs = [_pair([of_tool, of_reference], quantity, n) for n in range(_PAIRS_OF_A_REPLAY[quantity])]
    ours, theirs = zip(*pairs)
    ratios = sorted(map(ratio_of, ours, theirs))
    ratio = statistics.median(ratios)
    amounts = " against ".join(amount_text(statistics.median(side), quantity) for side in (ours, theirs))
    print(f"{quantity} is {ratio:.3g} times the reference's: {amounts}")
    print(f"{len(ratios)} pairs of runs gave ratios from {ratios[0]:.3g} to {ratios[-1]:.3g}")
    return 0 if ratio > min(math.sqrt(float(known_ratio)), 2) else 1


def _pair(lines: list[str], quantity: str, number: int) -> list[float]:
    if quantity != CPU:
        order = (0, 1) if number % 2 else (1, 0)
        amounts = {side: _sample(lines[side], quantity, None) for side in order}
        return [amounts[0], amounts[1]]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        seats = [sharing.Seat(Path(first), Path(second)), sharing.Seat(Path(second), Path(first))]
        with sharing.on_shared_core(), ThreadPoolExecutor(2) as pool:
            return list(pool.map(_sample, lines, [quantity] * 2, seats))


def _sample(line: str, quantity: str, seat: sharing.Seat | None) -> float:
    variables = {**os.environ, **(seat.variables if seat else {})}
    argv = ["bash", "-o", "pipefail", "-c", line]
    done = subprocess.run(argv, env=variables, capture_output=True, text=True, errors="replace")
    if seat:
        seat.say(sharing.READY, sharing.DONE)
    samples = samples_in(done.stdout)
    if done.returncode or not samples:
        raise RuntimeError(f"`{line}` gave no measurement:\n{done.stderr}")
    return samples[-1][quantity]
