"""Operands that are only known at run time, such as axes, where the static shapes tell what they can be."""

import itertools

import numpy as np
from onnx import TensorProto

from strategies.onnx import graphs
from strategies.rewrites.base import Site, require

RESHAPES = ("Reshape", "Squeeze", "Unsqueeze")
REDUCTIONS = tuple(f"Reduce{name}" for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split())  # noqa: SIM905
OP_TYPES = (*RESHAPES, "Expand", "Tile", "Split", "TopK", "ConstantOfShape", "Resize", "CenterCropPad")
_KEEP_SHAPE = ("Cast", "CastLike", "Identity", "Sqrt", "Log", "Exp", "Neg", "Abs", "Relu", "Sigmoid", "Tanh")
_MOST_CHOICES = 8


def as_constant(site: Site) -> list[str]:
    op_type, given = site.node.op_type, site.attributes
    position = {"ConstantOfShape": 0, "Resize": 3}.get(op_type, 1)
    require(site.input(position) and not site.is_constant(site.input(position)))
    after = _result_shape(site)
    if op_type in RESHAPES:
        return [_reshaped(site, site.input(0), after)]
    if op_type == "Tile":
        require(all(before := site.shape(site.input(0))))
        value = [new // old for old, new in zip(before, after, strict=True)]
    elif op_type in ("Split", "TopK"):
        outputs, axis = (site.node.output, 0) if op_type == "Split" else (site.node.output[:1], -1)
        value = [site.shape(name)[given.get("axis", axis)] for name in outputs]
    else:
        value = [after[axis] for axis in given.get("axes", range(len(after)))]
        require(given.get("keep_aspect_ratio_policy", b"stretch") == b"stretch")
    return site.again([site.constant(value) if n == position else name for n, name in enumerate(site.node.input)])


def each_possible_reduction(site: Site) -> list[str]:
    """Where several sets of axes fit the shapes, all are computed, and the operand chooses."""
    require(site.input(1) and not site.is_constant(site.input(1)))
    before, after, (count, *_) = site.shape(site.input(0)), _result_shape(site), site.shape(site.input(1))
    keeps_dims = site.attributes.get("keepdims", 1)

    def result(axes: tuple[int, ...]) -> list[int]:
        return [1 if n in axes else size for n, size in enumerate(before) if keeps_dims or n not in axes]

    fitting = [axes for axes in itertools.combinations(range(len(before)), count) if not count or result(axes) == after]
    require(0 < len(fitting) <= _MOST_CHOICES)
    value, *others = (site.again([site.input(0), site.constant(axes) if axes else ""])[0] for axes in fitting)
    for axes, other in zip(fitting[1:], others, strict=True):
        weights = site.constant([n in axes for n in range(len(before))])
        hits = _sum(site, site.op("Gather", weights, _from_zero(site, site.input(1), len(before))))
        value = site.op("Where", site.op("Equal", hits, site.constant(count)), other, value)
    return [value]


def slice_as_gathers(site: Site) -> list[str]:
    """The result's sizes are known, so each axis needs only its start and its step."""
    require(site.input(1) and not all(map(site.is_constant, filter(None, site.node.input[1:]))))
    value, before, (count, *_) = site.input(0), site.shape(site.input(0)), site.shape(site.input(1))
    axes = _from_zero(site, site.input(3), len(before)) if site.input(3) else site.constant(range(count))
    for axis, (old, new) in enumerate(zip(before, _result_shape(site), strict=True)):
        is_named = site.cast(site.op("Equal", axes, site.constant(axis)), TensorProto.INT64)
        start = _sum(site, site.op("Mul", is_named, _from_zero(site, site.input(1), old)))
        start = site.op("Min", site.op("Max", start, site.constant(0)), site.constant(old - 1))
        offsets = site.constant(np.arange(new))
        if site.input(4):
            beyond_one = site.op("Sub", site.cast(site.input(4), TensorProto.INT64), site.constant(1))
            step = site.op("Add", _sum(site, site.op("Mul", is_named, beyond_one)), site.constant(1))
            offsets = site.op("Mul", offsets, step)
        value = site.op("Gather", value, site.op("Add", start, offsets), axis=axis)
    return [value]


def _result_shape(site: Site) -> list[int]:
    """Inference can't tell it, but the model may declare it for a later value that has the same."""
    name = site.node.output[0]
    while not (graphs.is_typed(known := site.model.type_of(name)) and known and None not in graphs.dims(known)):
        require(users := [u for u in site.model.users.get(name, ()) if u.op_type in _KEEP_SHAPE and u.input[0] == name])
        name = users[0].output[0]
    return site.shape(name)


def _reshaped(site: Site, name: str, shape: list[int]) -> str:
    return site.op("Reshape", name, site.constant(shape), **({"allowzero": 1} if 0 in shape else {}))


def _from_zero(site: Site, positions: str, size: int) -> str:
    """A negative one counts from the end."""
    positions = site.cast(positions, TensorProto.INT64)
    is_negative = site.cast(site.op("Less", positions, site.constant(0)), TensorProto.INT64)
    return site.op("Add", positions, site.op("Mul", is_negative, site.constant(size)))


def _sum(site: Site, name: str) -> str:
    return site.op("ReduceSum", name, *([site.constant([0])] if site.opset >= 13 else []), keepdims=0)
