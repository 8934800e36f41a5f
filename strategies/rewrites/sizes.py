"""Arithmetic on axes, sizes and indices that are only known at run time. All are int64."""

import numpy as np
from onnx import TensorProto

from strategies.onnx import graphs
from strategies.rewrites.base import Site, require

INT64 = TensorProto.INT64


def run_time_count(site: Site, position: int) -> int:
    """The length of an operand that lists axes, and is not constant."""
    name = site.input(position)
    require(name and not site.is_constant(name) and site.rank(name) == 1)
    return site.size(name, 0)


def from_zero(site: Site, positions: str, size: str) -> str:
    """A negative position counts from the end."""
    positions = site.cast(positions, INT64)
    is_negative = site.op("Less", positions, site.constant(0))
    return site.op("Add", positions, site.op("Mul", site.cast(is_negative, INT64), size))


def clamped(site: Site, value: str, low: str, high: str) -> str:
    """Where `high` is less than `low`, it wins."""
    value = site.op("Where", site.op("Less", value, low), low, value)
    return site.op("Where", site.op("Greater", value, high), high, value)


def total(site: Site, values: str, axis: int = 0) -> str:
    return site.over_axes("ReduceSum", values, [axis], keepdims=0)


def running_total(site: Site, values: str, count: int) -> str:
    return total(site, site.op("Mul", site.constant(np.tri(count)), values), axis=1)


def item(site: Site, values: str, position: int) -> str:
    return site.op("Gather", values, site.constant(position))


def count_up_to(site: Site, count: str) -> str:
    return site.op("Range", site.constant(0), count, site.constant(1))


def matches(site: Site, axes: str, rank: int) -> str:
    """A row for each axis of a tensor of this rank, with a 1 at each place where `axes` has it."""
    row = site.reshape(from_zero(site, axes, site.constant(rank)), [1, -1])
    return site.cast(site.op("Equal", row, site.constant(np.arange(rank).reshape(-1, 1))), INT64)


def named_axes(site: Site, axes: str, rank: int) -> str:
    """For each axis of a tensor of this rank, 1 if `axes` has it, and else 0."""
    is_named = site.op("Greater", total(site, matches(site, axes, rank), axis=1), site.constant(0))
    return site.cast(is_named, INT64)


def for_each_axis(site: Site, values: str, matched: str, default: str) -> str:
    """`values` has an entry for each named axis. This has one for every axis, by the result of `matches`."""
    is_named = site.op("Greater", total(site, matched, axis=1), site.constant(0))
    return site.op("Where", is_named, total(site, site.op("Mul", matched, values), axis=1), default)


def possible_axes(site: Site, axes: str, rank: int) -> list[int]:
    """Those that an operand may name."""
    if site.is_constant(axes):
        return sorted({int(axis) % rank for axis in site.value(axes).ravel()})
    return list(range(rank))


def without_axes(site: Site, value: str, is_named: str, count: int) -> str:
    """`value` in the shape of the node's first operand, less the `count` axes that `is_named` marks."""
    rank = site.rank(site.input(0))
    require(count <= rank)
    if count == rank:
        return site.reshape(value, [])
    is_kept = site.op("Sub", site.constant(1), is_named)
    numbers = site.op("Mul", running_total(site, is_kept, rank), is_kept)
    places = site.op("Equal", numbers, site.constant(np.arange(1, rank - count + 1).reshape(-1, 1)))
    shape = total(site, site.op("Mul", site.cast(places, INT64), site.op("Shape", site.input(0))), axis=1)
    may_be_empty = not all(graphs.dims(site.type(site.input(0))))
    return reshaped(site, value, shape, may_be_empty=may_be_empty)


def reshaped(site: Site, value: str, shape: str, *, may_be_empty: bool) -> str:
    """Without `allowzero`, which came with opset 14, a size of 0 stands for the operand's size on that axis."""
    return site.op("Reshape", value, shape, allowzero=1) if may_be_empty else site.op("Reshape", value, shape)


def as_result(site: Site, value: str) -> str:
    """A Reshape to its own shape. IREE takes a declared static shape from a Reshape, but not from a dynamic Gather."""
    return site.op("Reshape", value, site.op("Shape", value))
