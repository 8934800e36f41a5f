"""A reduction's size over time, as the parts of an SVG chart. Ops are on a log scale."""

import math
from dataclasses import dataclass

from reducer.stored.report import Report

WIDTH, HEIGHT = 420, 170
LEFT, TOP, RIGHT, BOTTOM = 52, 10, WIDTH - 22, HEIGHT - 24


@dataclass(frozen=True)
class Chart:
    """A line and its axes."""

    path: str
    across: list[tuple[float, str]]  # marks: a place and a label
    up: list[tuple[float, str]]
    width: int = WIDTH
    height: int = HEIGHT
    left: int = LEFT
    right: int = RIGHT
    bottom: int = BOTTOM


def of_report(report: Report) -> Chart:
    seconds, before = max(report.effort.seconds, 0.01), report.effort.before.ops
    gains = [(gain.seconds, gain.ops) for gain in report.effort.history]
    most = max(before, 2, *(ops for _, ops in gains))

    def x(time: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * min(time / seconds, 1), 1)

    def y(ops: int) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * math.log(max(ops, 1)) / math.log(most), 1)

    path = f"M{LEFT} {y(before)}" + "".join(f"H{x(time)}V{y(ops)}" for time, ops in gains) + f"H{RIGHT}"
    marks = [most, *(10**n for n in range(9) if 10**n < most and y(10**n) > y(most) + 14)]
    times = [seconds * n / 4 for n in range(5)]
    labels = [f"{time:.0f} s" if seconds >= 20 else f"{time:.1f} s" for time in times]
    return Chart(path, list(zip(map(x, times), labels, strict=True)), [(y(ops), f"{ops:,}") for ops in marks])
