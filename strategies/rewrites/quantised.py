"""Quantised ops as float ones. Sums of products are exact in float32 up to 2^24."""

import numpy as np
from onnx import TensorProto

from strategies.rewrites.base import Site, require

_FLOAT = TensorProto.FLOAT
# In these, each operand comes with its scale and zero point, and those of the result follow.
LINEAR = {"QLinearAdd": 2, "QLinearMul": 2, "QLinearMatMul": 2, "QLinearConv": 2, "QLinearSigmoid": 1}
LINEAR |= {"QLinearLeakyRelu": 1, "QLinearGlobalAveragePool": 1}


def integer_op(site: Site) -> list[str]:
    """ConvInteger and MatMulInteger."""
    is_conv = site.node.op_type == "ConvInteger"
    left = _centred(site, site.input(0), site.input(2), -2)
    right = _centred(site, site.input(1), site.input(3), 0 if is_conv else -1)
    return [site.cast(site.op("Conv" if is_conv else "MatMul", left, right, **site.attributes), TensorProto.INT32)]


def linear_op(site: Site) -> list[str]:
    op_type, given = site.node.op_type.removeprefix("QLinear"), site.attributes
    require(not given.pop("channels_last", 0))
    count, axes = LINEAR[site.node.op_type], (1, 0) if op_type == "Conv" else (-2, -1)
    operands = [_dequantised(site, 3 * n, axes[n]) for n in range(count)]
    if bias := site.input(3 * count + 2):
        operands.append(site.op("Mul", site.cast(bias, _FLOAT), site.op("Mul", site.input(1), site.input(4))))
    result = site.op(op_type, *operands, **given)
    return [_quantised(site, result, site.input(3 * count), site.input(3 * count + 1), site.input(0), -1)]


def dequantize(site: Site) -> list[str]:
    result = _dequantised(site, 0, site.attributes.get("axis", 1))
    return [site.cast(result, site.element(site.node.output[0]))]


def quantize(site: Site) -> list[str]:
    value, axis = site.cast(site.input(0), _FLOAT), site.attributes.get("axis", 1)
    return [_quantised(site, value, site.input(1), site.input(2), site.node.output[0], axis)]


def _centred(site: Site, name: str, zero: str, axis: int) -> str:
    value = site.cast(name, _FLOAT)
    return site.op("Sub", value, _spread(site, zero, name, axis)) if zero else value


def _dequantised(site: Site, position: int, axis: int) -> str:
    name, scale, zero = map(site.input, range(position, position + 3))
    return site.op("Mul", _centred(site, name, zero, axis), _spread(site, scale, name, axis))


def _quantised(site: Site, value: str, scale: str, zero: str, like: str, axis: int) -> str:
    require((dtype := site.dtype(zero or like)).kind in "iu")
    value = site.op("Round", site.op("Div", value, _spread(site, scale, like, axis)))
    value = site.op("Add", value, _spread(site, zero, like, axis)) if zero else value
    low, high = (site.constant(end, np.float32) for end in (np.iinfo(dtype).min, np.iinfo(dtype).max))
    return site.cast(site.cast(site.op("Clip", value, low, high), TensorProto.INT32), site.element(zero or like))


def _spread(site: Site, parameter: str, like: str, axis: int) -> str:
    """A scale or zero point in float32, so that it broadcasts: one for all, for each index of an axis, or a block."""
    value = site.cast(parameter, _FLOAT)
    if block := site.attributes.get("block_size"):
        return site.op("Gather", value, site.constant(np.arange(site.shape(like)[axis]) // block), axis=axis)
    if site.rank(parameter) != 1 or site.shape(parameter) == [1]:
        return value
    return site.reshape(value, [-1, *[1] * (site.rank(like) - 1 - axis % site.rank(like))])
