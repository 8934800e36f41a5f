"""Lays a small graph out in rows, with data flowing down."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from strategies.outline import Node, short_name

MOST_NODES = 80
HEIGHT = 40
_ROW = 70
_GAP = 12
_LETTER = 7.3  # the width of one, in the page's 12 px monospace
_LONGEST_LINE = 34


@dataclass(frozen=True)
class Box:
    """A node at its place."""

    node: Node
    lines: tuple[str, ...]
    x: float  # of its middle
    y: float  # of its top
    width: float


@dataclass(frozen=True)
class Drawing:
    """What the template draws."""

    width: float
    height: float
    boxes: list[Box]
    edges: list[str]  # as SVG paths


def laid_out(nodes: Sequence[Node]) -> Drawing | None:
    if not 0 < len(nodes) <= MOST_NODES:
        return None
    lines = [_lines(node) for node in nodes]
    widths = [round(max(map(len, each)) * _LETTER + 18) for each in lines]
    rows, routes = _rows(nodes), []
    # An edge that spans rows gets a narrow place of its own in each, and so passes between the boxes.
    for n, node in enumerate(nodes):
        for source in dict.fromkeys(node.sources):
            between = range(rows[source] + 1, rows[n])
            routes.append([source, *range(len(rows), len(rows) + len(between)), n])
            rows += between
            widths += [0] * len(between)
    xs, width = _across(rows, widths, routes)
    boxes = [Box(node, lines[n], xs[n], 1 + rows[n] * _ROW, widths[n]) for n, node in enumerate(nodes)]
    edges = []
    for route in routes:
        path = f"M{xs[route[0]]} {1 + rows[route[0]] * _ROW + HEIGHT}"
        for upper, lower in pairwise(route):
            top, is_last = 1 + rows[lower] * _ROW, lower == route[-1]
            lean = max(-0.35 * widths[lower], min(0.35 * widths[lower], (xs[upper] - xs[lower]) / 4))
            arrow = 6 if is_last else 0
            bend, x = top - (_ROW - HEIGHT + arrow) / 2, round(xs[lower] + lean, 1)
            path += f"C{xs[upper]} {bend} {x} {bend} {x} {top - arrow}V{top if is_last else top + HEIGHT}"
        edges.append(path)
    return Drawing(width, max(rows) * _ROW + HEIGHT + 2, boxes, edges)


def _lines(node: Node) -> tuple[str, ...]:
    title = short_name(node.kind)
    detail = " ".join(filter(None, (node.type, node.inside and f"in {short_name(node.inside)}")))
    return tuple(
        line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…" for line in (title, detail) if line
    ) or ("op",)


def _rows(nodes: Sequence[Node]) -> list[int]:
    rows: list[int] = []
    for node in nodes:
        rows.append(max((rows[source] + 1 for source in node.sources), default=0))
    for n, node in enumerate(nodes):  # an input stands just above its first user
        if not node.sources:
            rows[n] = min((rows[m] - 1 for m, user in enumerate(nodes) if n in user.sources), default=0)
    return rows


def _across(rows: list[int], widths: list[int], routes: list[list[int]]) -> tuple[list[float], float]:
    """Each row is centred, and sorted again and again by where its neighbours stand, so that few edges cross."""
    above, below = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for upper, lower in (pair for route in routes for pair in pairwise(route)):
        above[lower].append(upper)
        below[upper].append(lower)
    members = [[n for n, each in enumerate(rows) if each == row] for row in range(max(rows) + 1)]
    spans = [sum(widths[n] + _GAP for n in row) - _GAP for row in members]
    xs, width = [0.0] * len(rows), max(spans) + 2

    def place(row: int) -> None:
        left = (width - spans[row]) / 2
        for n in members[row]:
            xs[n], left = round(left + widths[n] / 2, 1), left + widths[n] + _GAP

    order = list(range(len(members)))
    for row in order:
        place(row)
    for sweep, neighbours in [(order[::-1], below), (order, above)] * 2:
        for row in sweep:
            wanted = {n: fmean(xs[m] for m in neighbours[n] or [n]) for n in members[row]}
            members[row].sort(key=wanted.__getitem__)
            place(row)
    return xs, width
