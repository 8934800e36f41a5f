"""An op that only moves data, as a Gather. The reference runs it on numbered elements, which gives the indices."""

import math

import numpy as np
from onnx import NodeProto

from strategies.data import Array
from strategies.onnx import graphs
from strategies.rewrites import probes
from strategies.rewrites.base import LARGEST_TABLE, Site, require

# Each op with the positions of the operands that it moves, or None for all. The others steer it, and must be constant.
MOVED: dict[str, tuple[int, ...] | None] = {
    "CenterCropPad": (0,),
    "Compress": (0,),
    "Concat": None,
    "DepthToSpace": (0,),
    "Expand": (0,),
    "Flatten": (0,),
    "Gather": (0,),
    "GatherElements": (0,),
    "GatherND": (0,),
    "Pad": (0, 2),
    "Reshape": (0,),
    "Resize": (0,),
    "ReverseSequence": (0,),
    "ScatterElements": (0, 2),
    "ScatterND": (0, 2),
    "Slice": (0,),
    "SpaceToDepth": (0,),
    "Split": (0,),
    "Squeeze": (0,),
    "TensorScatter": (0, 1),
    "Tile": (0,),
    "Transpose": (0,),
    "Trilu": (0,),
    "Unsqueeze": (0,),
    "Upsample": (0,),
    "Where": (1, 2),
}
_MOST_NUMBERED = 1 << 24  # float32 holds each whole number up to this
_FILL_ATTRIBUTES = ("value", "extrapolation_value")  # of an old Pad, and of a Resize


def as_gather(site: Site) -> list[str]:
    given = site.attributes
    require(given.get("reduction", b"none") == b"none")
    if site.node.op_type in ("Resize", "Upsample"):
        require(given.get("mode", b"nearest") == b"nearest" and not given.get("antialias"))
    moved = MOVED[site.node.op_type] or range(len(site.node.input))
    operands = {position: site.input(position) for position in moved if site.input(position)}
    total = sum(math.prod(site.shape(name)) for name in operands.values())
    require(0 < total <= _MOST_NUMBERED)

    # The elements are numbered from 1, since the op writes a 0 wherever it fills in a value of its own.
    numbered: dict[int, Array] = {}
    first = 1
    for position, name in operands.items():
        size = math.prod(site.shape(name))
        numbered[position] = np.arange(first, first + size).astype(np.float32).reshape(site.shape(name))
        first += size
    node = NodeProto()
    node.CopyFrom(site.node)
    graphs.keep(node.attribute, lambda attribute: attribute.name not in _FILL_ATTRIBUTES)
    results = probes.results_on(site, node, [numbered])[0]
    return [_gathered(site, list(operands.values()), result.astype(np.int64)) for result in results]


def _gathered(site: Site, names: list[str], numbers: Array) -> str:
    """The value that has, in each place, the element of `names` with that number."""
    require(numbers.size)
    lines = _index_for_each_axis(numbers - 1, site.shape(names[0]))
    if lines is not None:
        value = names[0]
        for axis, line in enumerate(lines):
            if not np.array_equal(line, np.arange(site.size(names[0], axis))):
                value = site.op("Gather", value, site.constant(line), axis=axis)
        return value
    require(numbers.size <= LARGEST_TABLE)
    parts = [site.reshape(name, [-1]) for name in names]
    if numbers.min() == 0:
        parts.insert(0, _fill(site, names[0]))
    else:
        numbers = numbers - 1
    flat = site.op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]
    return site.reshape(site.op("Gather", flat, site.constant(numbers.ravel())), numbers.shape)


def _index_for_each_axis(positions: Array, shape: list[int]) -> list[Array] | None:
    """If the positions lie in an array of this shape and can be reached an axis at a time, which needs small tables."""
    if positions.ndim != len(shape) or not shape or positions.min() < 0 or positions.max() >= math.prod(shape):
        return None
    indices = np.unravel_index(positions, shape)
    lines = [np.moveaxis(each, axis, -1)[(0,) * (len(shape) - 1)] for axis, each in enumerate(indices)]
    return lines if np.array_equal(np.ravel_multi_index(np.ix_(*lines), shape), positions) else None


def _fill(site: Site, like: str) -> str:
    require(site.dtype(like).kind != "O")
    value = next((site.attributes[name] for name in _FILL_ATTRIBUTES if name in site.attributes), 0)
    require(value == 0 or site.dtype(like).kind == "f")
    return site.constant([value], site.dtype(like))
