"""A Resize whose sizes are only known at run time, as Gathers and weighted sums, an axis at a time.

Coordinates are computed in float32 and in onnxruntime's order, so that one that lies halfway is rounded the same way.
Where onnxruntime departs from the definition, this follows onnxruntime, whose results the model's users have seen.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from strategies.onnx import graphs
from strategies.rewrites import sizes
from strategies.rewrites.base import DoesNotApply, Site, require

_FLOAT = TensorProto.FLOAT
_X, _ROI, _SCALES, _SIZES = range(4)


@dataclass(frozen=True)
class _Axis:
    """An axis that may be resized. The values are float32 scalars."""

    index: int
    position: int  # in the operands that list scales, sizes or the region
    old_size: str
    new_size: str
    scale: str


def as_gathers(site: Site) -> list[str]:
    x = site.input(_X)
    is_static = None not in graphs.dims(site.type(x))
    require(not (is_static and all(site.is_constant(name) for name in site.node.input[1:] if name)))
    is_nearest = site.attributes.get("mode", b"nearest") == b"nearest"
    require(is_nearest or site.working_element(x) == _FLOAT)
    value = x if is_nearest else site.widened(x)
    outside = ""
    for axis in _axes(site):
        coordinates = _coordinates(site, axis)
        if is_nearest:
            value = site.op("Gather", value, _indices(site, _nearest(site, coordinates), axis), axis=axis.index)
        else:
            value = _interpolated(site, value, coordinates, axis)
        if _crops(site):
            is_outside = _along(site, _is_outside(site, coordinates, axis), axis)
            outside = site.op("Or", outside, is_outside) if outside else is_outside
    value = value if is_nearest else site.narrowed(value, x)
    if outside:
        fill = site.constant(site.attributes.get("extrapolation_value", 0), site.dtype(x))
        value = site.op("Where", outside, fill, value)
    return [sizes.as_result(site, value)]


def _crops(site: Site) -> bool:
    return bool(site.attributes.get("coordinate_transformation_mode") == b"tf_crop_and_resize")


def _axes(site: Site) -> list[_Axis]:
    op = site.op
    rank = site.rank(site.input(_X))
    indices = [axis % rank for axis in site.attributes.get("axes", range(rank))]
    old = site.cast(op("Gather", op("Shape", site.input(_X)), site.constant(indices)), _FLOAT)
    changed = list(range(len(indices)))
    if site.input(_SIZES) and site.size(site.input(_SIZES), 0):
        new = site.cast(site.input(_SIZES), _FLOAT)
        scales = op("Div", new, old)
        policy = site.attributes.get("keep_aspect_ratio_policy", b"stretch")
        if policy != b"stretch":
            common = site.over_axes("ReduceMin" if policy == b"not_larger" else "ReduceMax", scales, [0])
            scales = op("Mul", common, _number(site, np.ones(len(indices))))
            new = op("Floor", op("Add", op("Mul", scales, old), _number(site, 0.5)))
    else:
        # With scales, the definition and onnxruntime differ on the size of a cropped result.
        require(site.input(_SCALES) and not _crops(site))
        scales = site.input(_SCALES)
        new = op("Floor", op("Mul", scales, old))
        if site.is_constant(scales):
            changed = np.flatnonzero(site.value(scales) != 1).tolist()
    scales = op("Where", _is_copied(site, old, new), _number(site, 1), scales)
    return [
        _Axis(indices[position], position, *(sizes.item(site, values, position) for values in (old, new, scales)))
        for position in changed
    ]


def _is_copied(site: Site, old: str, new: str) -> str:
    """onnxruntime ignores a scale such as 1.1 if no size changes, and under antialiasing if its own axis keeps its."""
    if site.attributes.get("antialias"):
        return site.op("Equal", old, new)
    change = site.over_axes("ReduceSum", site.op("Abs", site.op("Sub", old, new)), [0])
    return site.op("Equal", change, _number(site, 0))


def _coordinates(site: Site, axis: _Axis) -> str:
    """For each index of the result, where it lies in the operand. onnxruntime does not crop an axis of scale 1."""
    places = site.cast(sizes.count_up_to(site, site.cast(axis.new_size, sizes.INT64)), _FLOAT)
    is_unscaled = site.op("Equal", axis.scale, _number(site, 1))
    return site.op("Where", is_unscaled, places, _transformed(site, places, axis))


def _transformed(site: Site, places: str, axis: _Axis) -> str:
    op = site.op
    zero, half, one = (_number(site, each) for each in (0, 0.5, 1))
    old_span = op("Sub", axis.old_size, one)
    new_span = op("Sub", axis.new_size, one)
    has_several = op("Greater", axis.new_size, one)
    centred = op("Div", op("Add", places, half), axis.scale)
    mode = site.attributes.get("coordinate_transformation_mode", b"half_pixel")
    if mode in (b"half_pixel_symmetric", b"tf_crop_and_resize"):
        # onnxruntime rounds these differently, so at a tie it may find another element the nearest.
        require(site.attributes.get("mode", b"nearest") != b"nearest")
    if mode == b"half_pixel":
        return op("Sub", centred, half)
    if mode == b"pytorch_half_pixel":
        return op("Where", has_several, op("Sub", centred, half), zero)
    if mode == b"half_pixel_symmetric":
        share = op("Div", axis.new_size, op("Mul", axis.scale, axis.old_size))
        offset = op("Mul", op("Mul", axis.old_size, half), op("Sub", one, share))
        return op("Sub", op("Add", offset, centred), half)
    if mode == b"asymmetric":
        return op("Div", places, axis.scale)
    if mode == b"align_corners":
        return op("Where", has_several, op("Div", op("Mul", places, old_span), new_span), zero)
    if mode == b"tf_crop_and_resize":
        region = site.reshape(site.cast(site.input(_ROI), _FLOAT), [2, -1])
        start, end = (sizes.item(site, sizes.item(site, region, row), axis.position) for row in (0, 1))
        offsets = op("Div", op("Mul", op("Mul", places, op("Sub", end, start)), old_span), new_span)
        middle = op("Mul", op("Mul", half, op("Add", start, end)), old_span)
        return op("Where", has_several, op("Add", op("Mul", start, old_span), offsets), middle)
    raise DoesNotApply


def _nearest(site: Site, coordinates: str) -> str:
    mode = site.attributes.get("nearest_mode", b"round_prefer_floor")
    if mode in (b"floor", b"ceil"):
        return site.op("Floor" if mode == b"floor" else "Ceil", coordinates)
    below = site.op("Floor", coordinates)
    compare = "Greater" if mode == b"round_prefer_floor" else "GreaterOrEqual"
    rounds_up = site.op(compare, site.op("Sub", coordinates, below), _number(site, 0.5))
    return site.op("Add", below, site.cast(rounds_up, _FLOAT))


def _interpolated(site: Site, value: str, coordinates: str, axis: _Axis) -> str:
    """The taps of each result lie along a further axis, behind the resized one, which is then summed."""
    op = site.op
    zero, one = _number(site, 0), _number(site, 1)
    is_cubic = site.attributes.get("mode") == b"cubic"
    is_antialiased = site.attributes.get("antialias")
    if not is_cubic and not is_antialiased:
        coordinates = _inside(site, coordinates, axis)
    # Antialiasing widens the filter by as much as the axis shrinks.
    narrowing = op("Min", axis.scale, one) if is_antialiased else one
    reach = site.cast(op("Ceil", op("Div", _number(site, 2 if is_cubic else 1), narrowing)), sizes.INT64)
    offsets = op("Range", op("Sub", site.constant(1), reach), op("Add", reach, site.constant(1)), site.constant(1))
    column = site.over_axes("Unsqueeze", coordinates, [1])
    places = op("Add", op("Floor", column), site.cast(offsets, _FLOAT))
    distances = op("Mul", op("Abs", op("Sub", places, column)), narrowing)
    weights = _cubic(site, distances) if is_cubic else op("Max", op("Sub", one, distances), zero)
    if site.attributes.get("exclude_outside"):
        weights = op("Where", _is_outside(site, places, axis), zero, weights)
    weights = op("Div", weights, site.over_axes("ReduceSum", weights, [1]))

    # A tap of no weight turns an infinity into NaN, as it does in a runtime's kernel. But a kernel reads no tap outside
    # the operand or the widened filter, and none along an axis that keeps its size, such as the batch.
    is_unread = op("Equal", weights, zero)
    if not is_antialiased:
        is_unread = op("And", is_unread, op("Or", op("Equal", axis.scale, one), _is_outside(site, places, axis)))
    trailing = site.rank(site.input(_X)) - 1 - axis.index
    if trailing:
        weights = site.over_axes("Unsqueeze", weights, range(2, 2 + trailing))
        is_unread = site.over_axes("Unsqueeze", is_unread, range(2, 2 + trailing))
    terms = op("Mul", op("Gather", value, _indices(site, places, axis), axis=axis.index), weights)
    return site.over_axes("ReduceSum", op("Where", is_unread, zero, terms), [axis.index + 1], keepdims=0)


def _cubic(site: Site, distances: str) -> str:
    """Keys' kernel, as products of its roots, so that it is exactly zero at a distance of 1 or 2."""
    op = site.op
    a = site.attributes.get("cubic_coeff_a", -0.75)
    one, two = _number(site, 1), _number(site, 2)
    past_one = op("Sub", distances, one)
    past_two = op("Sub", distances, two)
    slope = op("Sub", op("Mul", _number(site, a + 2), distances), one)
    near = op("Mul", past_one, op("Sub", op("Mul", slope, distances), one))
    far = op("Mul", op("Mul", _number(site, a), past_one), op("Mul", past_two, past_two))
    return op("Where", op("Less", distances, one), near, op("Where", op("Less", distances, two), far, _number(site, 0)))


def _indices(site: Site, places: str, axis: _Axis) -> str:
    return site.cast(_inside(site, places, axis), sizes.INT64)


def _inside(site: Site, places: str, axis: _Axis) -> str:
    """A place outside the operand moves to its edge. One that is NaN moves to the start, as in onnxruntime."""
    zero = _number(site, 0)
    last = site.op("Sub", axis.old_size, _number(site, 1))
    places = site.op("Where", site.op("Greater", places, zero), places, zero)
    return site.op("Where", site.op("Greater", places, last), last, places)


def _is_outside(site: Site, places: str, axis: _Axis) -> str:
    last = site.op("Sub", axis.old_size, _number(site, 1))
    return site.op("Or", site.op("Less", places, _number(site, 0)), site.op("Greater", places, last))


def _along(site: Site, vector: str, axis: _Axis) -> str:
    return site.reshape(vector, [-1, *[1] * (site.rank(site.input(_X)) - 1 - axis.index)])


def _number(site: Site, values: object) -> str:
    return site.constant(values, np.float32)
