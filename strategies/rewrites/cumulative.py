"""CumSum and CumProd as a few shifted additions or multiplications, each of which doubles the reach of the last."""

import numpy as np

from strategies.rewrites import sizes
from strategies.rewrites.base import LARGEST_TABLE, Site, require

# Each with its step, and the value that this step leaves unchanged.
OPS = {"CumSum": ("Add", 0), "CumProd": ("Mul", 1)}


def by_doubling(site: Site) -> list[str]:
    x, axis_operand = site.node.input
    rank = site.rank(x)
    require(rank)
    value = site.widened(x)
    candidates = sizes.possible_axes(site, axis_operand, rank)
    result = _along(site, value, candidates[0])
    for axis in candidates[1:]:
        named = sizes.from_zero(site, site.reshape(axis_operand, []), site.constant(rank))
        result = site.op("Where", site.op("Equal", named, site.constant(axis)), _along(site, value, axis), result)
    return [site.narrowed(result, x)]


def _along(site: Site, value: str, axis: int) -> str:
    size = site.size(site.input(0), axis)
    require(size * size.bit_length() <= LARGEST_TABLE)
    if site.attributes.get("exclusive"):
        value = _shifted(site, value, axis, 1)
    reach = 1
    while reach < size:
        value = site.op(OPS[site.node.op_type][0], value, _shifted(site, value, axis, reach))
        reach *= 2
    return value


def _shifted(site: Site, value: str, axis: int, distance: int) -> str:
    """Each element is the one that lies `distance` before it, in the op's direction, or else the neutral value."""
    x = site.input(0)
    size = site.size(x, axis)
    sources = np.arange(size) + (distance if site.attributes.get("reverse") else -distance)
    exists = (sources >= 0) & (sources < size)
    moved = site.op("Gather", value, site.constant(np.where(exists, sources, 0)), axis=axis)
    mask = site.constant(exists.reshape(-1, *[1] * (site.rank(x) - 1 - axis)), np.bool_)
    return site.op("Where", mask, moved, site.number(OPS[site.node.op_type][1], x))
