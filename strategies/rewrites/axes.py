"""Ops whose axes or bounds come at run time, as ops whose axes are constant.

The declared shape of the result would often tell what such an operand is. But nothing holds a caller to it, so these
rewrites compute the shape from the operand, and are right for each of its values.
"""

import numpy as np

from strategies.onnx import graphs
from strategies.rewrites import sizes
from strategies.rewrites.base import Site, require
from strategies.rewrites.sizes import INT64

# A bound beyond every size. The ends of int64 would overflow, and onnxruntime sums integers in float64.
_FAR = 1 << 52


def squeeze_as_reshape(site: Site) -> list[str]:
    x = site.input(0)
    count = sizes.run_time_count(site, 1)
    require(count)
    return [sizes.without_axes(site, x, sizes.named_axes(site, site.input(1), site.rank(x)), count)]


def unsqueeze_as_reshape(site: Site) -> list[str]:
    x = site.input(0)
    rank = site.rank(x) + sizes.run_time_count(site, 1)
    is_kept = site.op("Sub", site.constant(1), sizes.named_axes(site, site.input(1), rank))
    # A kept axis looks up its size by its number among the kept ones, from 1. A new axis looks up the 1 before them.
    choices = site.op("Concat", site.constant([1]), site.op("Shape", x), axis=0)
    shape = site.op("Gather", choices, site.op("Mul", sizes.running_total(site, is_kept, rank), is_kept))
    return [sizes.reshaped(site, x, shape, may_be_empty=not all(graphs.dims(site.type(x))))]


def slice_as_gathers(site: Site) -> list[str]:
    value, starts, ends, axes, steps = (site.input(position) for position in range(5))
    rank = site.rank(value)
    count = site.size(starts, 0)
    is_static = None not in graphs.dims(site.type(value))
    # With all of that known, a Gather of constant indices is simpler.
    require(count and not (is_static and all(site.is_constant(name) for name in site.node.input[1:] if name)))
    shape = site.op("Shape", value)
    matched = sizes.matches(site, axes or site.constant(range(count)), rank)

    def spread(values: str, default: str) -> str:
        near = sizes.clamped(site, site.cast(values, INT64), site.constant(-_FAR), site.constant(_FAR))
        return sizes.for_each_axis(site, near, matched, default)

    step = spread(steps, site.constant(1)) if steps else site.constant([1] * rank)
    end = spread(_with_open_ends(site, ends, steps) if steps else ends, shape)
    first, length = _first_and_length(site, spread(starts, site.constant(0)), end, step, shape)
    for axis in sizes.possible_axes(site, axes, rank) if axes else range(count):
        offsets = site.op("Mul", sizes.count_up_to(site, sizes.item(site, length, axis)), sizes.item(site, step, axis))
        value = site.op("Gather", value, site.op("Add", sizes.item(site, first, axis), offsets), axis=axis)
    return [sizes.as_result(site, value)]


def _with_open_ends(site: Site, ends: str, steps: str) -> str:
    """onnxruntime reads the greatest int32 or int64 as "to the end", also where the slice goes backwards."""
    ends = site.cast(ends, INT64)
    is_greatest = [site.op("Equal", ends, site.constant(np.iinfo(dtype).max)) for dtype in (np.int32, np.int64)]
    goes_backwards = site.op("Less", site.cast(steps, INT64), site.constant(0))
    is_open = site.op("And", site.op("Or", *is_greatest), goes_backwards)
    return site.op("Where", is_open, site.constant(-_FAR), ends)


def _first_and_length(site: Site, start: str, end: str, step: str, shape: str) -> tuple[str, str]:
    """For each axis. Going backwards, a slice starts at the last index at most, and may end before the first."""
    op = site.op
    zero = site.constant(0)
    one = site.constant(1)
    backwards = site.cast(op("Less", step, zero), INT64)
    highest = op("Sub", shape, backwards)
    start = sizes.clamped(site, sizes.from_zero(site, start, shape), zero, highest)
    end = sizes.clamped(site, sizes.from_zero(site, end, shape), op("Neg", backwards), highest)
    direction = op("Sub", one, op("Add", backwards, backwards))
    distance = sizes.clamped(site, op("Mul", op("Sub", end, start), direction), zero, shape)
    stride = op("Mul", step, direction)
    return start, op("Div", op("Add", distance, op("Sub", stride, one)), stride)


def pad_as_gathers(site: Site) -> list[str]:
    """A negative amount cuts the axis first, and the other end is then padded from what is left."""
    value, pads, fill, axes = (site.input(position) for position in range(4))
    mode = site.attributes.get("mode", b"constant")
    rank = site.rank(value)
    require(rank and not site.is_constant(pads))
    halves = site.reshape(pads, [2, -1])
    before, after = (sizes.item(site, halves, row) for row in (0, 1))
    zero = site.constant(0)
    if axes:
        matched = sizes.matches(site, axes, rank)
        before, after = (sizes.for_each_axis(site, each, matched, zero) for each in (before, after))
    shape = site.op("Shape", value)
    length = site.op("Add", shape, site.op("Add", before, after))
    cut_before = site.op("Neg", site.op("Min", before, zero))
    left = site.op("Add", site.op("Sub", shape, cut_before), site.op("Min", after, zero))
    added_before = site.op("Max", before, zero)
    if mode == b"constant":
        require(site.dtype(value).kind != "O" and all(site.shape(value)))
        fill = site.reshape(fill, []) if fill else site.constant(0, site.dtype(value))

    for axis in sizes.possible_axes(site, axes, rank) if axes else range(rank):
        places = sizes.count_up_to(site, sizes.item(site, length, axis))
        places = site.op("Sub", places, sizes.item(site, added_before, axis))
        inside = _folded_inside(site, places, sizes.item(site, left, axis), mode)
        indices = site.op("Add", inside, sizes.item(site, cut_before, axis))
        if mode != b"constant":
            value = site.op("Gather", value, indices, axis=axis)
            continue
        # If all of the axis is cut, every index is out of range. They only have to be valid, as all are replaced.
        last = site.constant(site.size(site.input(0), axis) - 1)
        value = site.op("Gather", value, sizes.clamped(site, indices, zero, last), axis=axis)
        is_inside = site.op("And", site.op("Equal", places, inside), site.op("GreaterOrEqual", places, zero))
        value = site.op("Where", site.reshape(is_inside, [-1, *[1] * (rank - 1 - axis)]), value, fill)
    return [sizes.as_result(site, value)]


def _folded_inside(site: Site, places: str, size: str, mode: bytes) -> str:
    """For each place, which may lie outside an axis of this size, the place whose element it gets."""
    one = site.constant(1)
    last = site.op("Sub", size, one)
    if mode == b"wrap":
        return _remainder(site, places, site.op("Max", size, one))
    if mode == b"reflect":
        period = site.op("Max", site.op("Add", last, last), one)
        phase = _remainder(site, places, period)
        return site.op("Min", phase, site.op("Sub", period, phase))
    return sizes.clamped(site, places, site.constant(0), last)


def _remainder(site: Site, value: str, divisor: str) -> str:
    """Never negative. Div rounds towards zero."""
    rest = site.op("Sub", value, site.op("Mul", site.op("Div", value, divisor), divisor))
    return sizes.from_zero(site, rest, divisor)
