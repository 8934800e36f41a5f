"""Draws ops against time, a panel for each case that peers ran on."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import pyplot

COLOURS = {
    "ir-reducer": "#0072B2",
    "mlir-reduce": "#999999",
    "cvise": "#E69F00",
    "shrinkray": "#009E73",
    "polygraphy": "#CC79A7",
}
COLUMNS = 4


def draw(rows: list[dict[str, Any]], file: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    names = list(dict.fromkeys(row["case"] for row in rows if row["reducer"] != "ir-reducer"))
    height = -(-len(names) // COLUMNS)
    figure, grid = pyplot.subplots(height, COLUMNS, figsize=(10, 0.4 + 2 * height), squeeze=False, layout="constrained")
    lines = {}
    for name, axes in zip(names, grid.flat, strict=False):
        for row in (row for row in rows if row["case"] == name):
            seconds, ops = [0.3], [row["before"]]
            for at, left in [*row["history"], (row["seconds"], ops[0])]:
                seconds.append(max(at, 0.3))
                ops.append(max(1, min(left, ops[-1])))
            (lines[row["reducer"]],) = axes.step(seconds, ops, where="post", color=COLOURS[row["reducer"]])
        axes.set(title=name, xscale="log", yscale="log", xlabel="seconds", ylabel="ops")
    for axes in grid.flat[len(names) :]:
        axes.remove()
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines), frameon=False)
    figure.savefig(file, metadata={"Date": None, "Creator": None})
