"""Loops of known length as straight code, and an `If` without its branches."""

import numpy as np

from strategies.onnx import graphs
from strategies.rewrites.base import Site, require

MOST_NODES = 5000  # that unrolling may give


def unrolled_loop(site: Site) -> list[str]:
    body, carried = site.attributes["body"], list(site.node.input[2:])
    trips = int(site.value(site.input(0)).item())
    require(0 < trips * len(body.node) <= MOST_NODES)
    goes_on = body.output[0].name
    while (node := site.model.producer.get(goes_on)) and node.op_type == "Identity":
        goes_on = node.input[0]
    if site.input(1):  # without that operand, the body's condition counts for nothing
        require(site.value(site.input(1)).all() and (goes_on == body.input[1].name or site.value(goes_on).all()))
    scanned: list[list[str]] = []
    for trip in range(trips):
        _, *results = site.inline(body, [site.constant(trip), site.constant(True, np.bool_), *carried])
        carried, scanned = results[: len(carried)], [*scanned, results[len(carried) :]]
    return [*carried, *(_stacked(site, values, 0) for values in zip(*scanned, strict=True))]


def unrolled_scan(site: Site) -> list[str]:
    given, count = site.attributes, site.attributes["num_scan_inputs"]
    require(site.opset >= 9 and not any(any(given.get(f"scan_{side}_directions", ())) for side in ("input", "output")))
    body, carried, sequences = given["body"], list(site.node.input[:-count]), site.node.input[-count:]
    axes = given.get("scan_input_axes", [0] * count)
    require(0 < (trips := site.shape(sequences[0])[axes[0]]) * len(body.node) <= MOST_NODES)
    scanned: list[list[str]] = []
    for trip in range(trips):
        items = [site.op("Gather", name, site.constant(trip), axis=a) for name, a in zip(sequences, axes, strict=True)]
        results = site.inline(body, [*carried, *items])
        carried, scanned = results[: len(carried)], [*scanned, results[len(carried) :]]
    axes = given.get("scan_output_axes", [0] * len(scanned[0]))
    return [*carried, *(_stacked(site, each, at) for each, at in zip(zip(*scanned, strict=True), axes, strict=True))]


def taken_branch(site: Site) -> list[str]:
    return site.inline(site.attributes["then_branch" if site.value(site.input(0)).all() else "else_branch"], [])


def both_branches(site: Site) -> list[str]:
    """Only where they give the same static shapes, since `Where` would broadcast others."""
    branches = [site.attributes[name] for name in ("then_branch", "else_branch")]
    shapes = [list(map(site.shape, graphs.output_names(each))) for each in branches]
    require(shapes[0] == shapes[1])
    condition = site.reshape(site.input(0), []) if site.rank(site.input(0)) else site.input(0)
    return [site.op("Where", condition, *pair) for pair in zip(*(site.inline(b, []) for b in branches), strict=True)]


def _stacked(site: Site, values: tuple[str, ...], axis: int) -> str:
    if site.opset < 13:
        return site.op("Concat", *(site.op("Unsqueeze", each, axes=[axis]) for each in values), axis=axis)
    axes = site.constant([axis])
    return site.op("Concat", *(site.op("Unsqueeze", each, axes) for each in values), axis=axis)
