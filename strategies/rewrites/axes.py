"""Ops whose axes or bounds come at run time, as ops whose axes are constant.

The declared shape of the result would often tell what such an operand is. But nothing holds a caller to it, so these
rewrites compute the shape from the operand, and are right for each of its values.
"""

import numpy as np
from onnx import TensorProto

from strategies.onnx import graphs
from strategies.rewrites.base import Site, require

_INT64 = TensorProto.INT64
# A bound beyond every size. The ends of int64 would overflow, and onnxruntime sums integers in float64.
_FAR = 1 << 52


def squeeze_as_reshape(site: Site) -> list[str]:
    x = site.input(0)
    count = run_time_count(site, 1)
    require(count)
    is_named = named_axes(site, site.input(1), site.rank(x))
    return [without_axes(site, x, site.op("Shape", x), is_named, site.rank(x), count)]


def unsqueeze_as_reshape(site: Site) -> list[str]:
    x = site.input(0)
    rank = site.rank(x) + run_time_count(site, 1)
    is_kept = site.op("Sub", site.constant(1), named_axes(site, site.input(1), rank))
    # A kept axis looks up its size by its number among the kept ones, from 1. A new axis looks up the 1 before them.
    sizes = site.op("Concat", site.constant([1]), site.op("Shape", x), axis=0)
    shape = site.op("Gather", sizes, site.op("Mul", _running_total(site, is_kept, rank), is_kept))
    return [_reshaped(site, x, shape)]


def slice_as_gathers(site: Site) -> list[str]:
    value, starts, ends, axes, steps = (site.input(position) for position in range(5))
    require(not all(site.is_constant(name) for name in (starts, ends, axes, steps) if name))
    rank = site.rank(value)
    count = site.size(starts, 0)
    if not axes:
        candidates = list(range(count))
    elif site.is_constant(axes):
        candidates = [int(axis) % rank for axis in site.value(axes)]
    else:
        candidates = list(range(rank))
    named = from_zero(site, axes, site.constant(rank)) if axes else site.constant(range(count))
    if steps:
        ends = _with_open_ends(site, ends, steps)
    shape = site.op("Shape", value)
    for axis in candidates:
        size = site.op("Gather", shape, site.constant(axis))
        is_this = site.op("Equal", named, site.constant(axis))
        start = _entry(site, starts, is_this, site.constant(0))
        end = _entry(site, ends, is_this, size)
        step = _entry(site, steps, is_this, site.constant(1)) if steps else site.constant(1)
        value = site.op("Gather", value, _slice_indices(site, start, end, step, size), axis=axis)
    return [value]


def _with_open_ends(site: Site, ends: str, steps: str) -> str:
    """onnxruntime reads the greatest int32 or int64 as "to the end", also where the slice goes backwards."""
    ends = site.cast(ends, _INT64)
    is_greatest = [site.op("Equal", ends, site.constant(np.iinfo(dtype).max)) for dtype in (np.int32, np.int64)]
    goes_backwards = site.op("Less", site.cast(steps, _INT64), site.constant(0))
    is_open = site.op("And", site.op("Or", *is_greatest), goes_backwards)
    return site.op("Where", is_open, site.constant(-_FAR), ends)


def _entry(site: Site, values: str, is_this: str, default: str) -> str:
    """The one of `values` at which `is_this` holds, or else the default."""
    chosen = site.cast(is_this, _INT64)
    is_named = site.op("Greater", _total(site, chosen), site.constant(0))
    values = _clamped(site, site.cast(values, _INT64), site.constant(-_FAR), site.constant(_FAR))
    return site.op("Where", is_named, _total(site, site.op("Mul", chosen, values)), default)


def _slice_indices(site: Site, start: str, end: str, step: str, size: str) -> str:
    """As the definition clamps them: going backwards, the last index is the first that a slice can start at."""
    op = site.op
    zero = site.constant(0)
    one = site.constant(1)
    backwards = site.cast(op("Less", step, zero), _INT64)
    highest = op("Sub", size, backwards)
    start = _clamped(site, from_zero(site, start, size), zero, highest)
    end = _clamped(site, from_zero(site, end, size), op("Neg", backwards), highest)
    direction = op("Sub", one, op("Add", backwards, backwards))
    distance = op("Mul", op("Sub", end, start), direction)
    stride = op("Mul", step, direction)
    count = op("Div", op("Add", _clamped(site, distance, zero, size), op("Sub", stride, one)), stride)
    return op("Add", start, op("Mul", op("Range", zero, count, one), step))


def _clamped(site: Site, value: str, low: str, high: str) -> str:
    value = site.op("Where", site.op("Less", value, low), low, value)
    return site.op("Where", site.op("Greater", value, high), high, value)


def run_time_count(site: Site, position: int) -> int:
    """The length of an operand that lists axes, and is not constant."""
    name = site.input(position)
    require(name and not site.is_constant(name) and site.rank(name) == 1)
    return site.size(name, 0)


def from_zero(site: Site, positions: str, size: str) -> str:
    """A negative position counts from the end."""
    positions = site.cast(positions, _INT64)
    is_negative = site.op("Less", positions, site.constant(0))
    return site.op("Add", positions, site.op("Mul", site.cast(is_negative, _INT64), size))


def named_axes(site: Site, axes: str, rank: int) -> str:
    """For each axis of a tensor of this rank, 1 if `axes` has it, and else 0."""
    row = site.reshape(from_zero(site, axes, site.constant(rank)), [1, -1])
    matches = site.cast(site.op("Equal", row, site.constant(np.arange(rank).reshape(-1, 1))), _INT64)
    return site.cast(site.op("Greater", _total(site, matches, axis=1), site.constant(0)), _INT64)


def without_axes(site: Site, value: str, shape: str, is_named: str, rank: int, count: int) -> str:
    """`value` without the `count` axes that `is_named` marks. On the other axes it has the sizes of `shape`."""
    require(count <= rank)
    if count == rank:
        return site.reshape(value, [])
    is_kept = site.op("Sub", site.constant(1), is_named)
    numbers = site.op("Mul", _running_total(site, is_kept, rank), is_kept)
    places = site.op("Equal", numbers, site.constant(np.arange(1, rank - count + 1).reshape(-1, 1)))
    return _reshaped(site, value, _total(site, site.op("Mul", site.cast(places, _INT64), shape), axis=1))


def _reshaped(site: Site, value: str, shape: str) -> str:
    """Without `allowzero`, a size of 0 would stand for another."""
    may_be_empty = not all(graphs.dims(site.type(site.input(0))))
    return site.op("Reshape", value, shape, **({"allowzero": 1} if may_be_empty else {}))


def _running_total(site: Site, values: str, count: int) -> str:
    return _total(site, site.op("Mul", site.constant(np.tri(count)), values), axis=1)


def _total(site: Site, values: str, axis: int = 0) -> str:
    return site.over_axes("ReduceSum", values, [axis], keepdims=0)
