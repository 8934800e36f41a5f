"""Quantised ops as plain arithmetic. Sums of products stay whole numbers, however long they are."""

import math

import numpy as np
from onnx import TensorProto

from strategies.rewrites.base import Site, require

_FLOAT = TensorProto.FLOAT
_INT32 = TensorProto.INT32
_EXACT_IN_FLOAT32 = 1 << 24
_LARGEST_CENTRED = 255  # the magnitude of an 8-bit value less its zero point

INTEGER_PRODUCTS = ("ConvInteger", "MatMulInteger")
LINEAR_PRODUCTS = ("QLinearConv", "QLinearMatMul")
# Each with its number of operands. An operand comes with its scale and zero point, and those of the result follow.
LINEAR_OPS = {
    "com.microsoft.QLinearAdd": 2,
    "com.microsoft.QLinearMul": 2,
    "com.microsoft.QLinearSigmoid": 1,
    "com.microsoft.QLinearLeakyRelu": 1,
    "com.microsoft.QLinearGlobalAveragePool": 1,
}
QUANTIZE = ("QuantizeLinear", "com.microsoft.QuantizeLinear")
DEQUANTIZE = ("DequantizeLinear", "com.microsoft.DequantizeLinear")


def integer_product(site: Site) -> list[str]:
    return [_product(site, site.input(0), site.input(2), site.input(1), site.input(3))]


def linear_product(site: Site) -> list[str]:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias = (site.input(position) for position in range(9))
    total = _product(site, x, x_zero, w, w_zero)
    if site.node.op_type == "QLinearConv":
        # The result has the channels of the weights on its axis 1.
        scales = [_spread(site, x_scale, x, 1), _spread(site, w_scale, w, 1)]
        if bias:
            total = site.op("Add", total, _spread(site, bias, w, 1, _INT32))
    else:
        scales = [_spread(site, x_scale, x, -2), _spread(site, w_scale, w, -1)]
    require(math.prod(site.shape(y_scale)) == 1)
    factor = site.op("Div", site.op("Mul", *scales), _spread(site, y_scale, x, 0))
    steps = site.op("Mul", site.cast(total, _FLOAT), factor)
    return [_rounded(site, steps, _spread(site, y_zero, x, 0), y_zero)]


def linear_op(site: Site) -> list[str]:
    """onnxruntime defines each as its float op between a DequantizeLinear and a QuantizeLinear."""
    given = site.attributes
    require(not given.pop("channels_last", 0))
    count = LINEAR_OPS[f"{site.node.domain}.{site.node.op_type}"]
    operands = [_dequantised(site, 3 * number, 0) for number in range(count)]
    result = site.op(site.node.op_type.removeprefix("QLinear"), *operands, **given)
    x, scale, zero = site.input(0), site.input(3 * count), site.input(3 * count + 1)
    steps = site.op("Div", result, _spread(site, scale, x, 0))
    return [_rounded(site, steps, zero and _spread(site, zero, x, 0), x)]


def dequantize(site: Site) -> list[str]:
    result = _dequantised(site, 0, site.attributes.get("axis", 1))
    return [site.cast(result, site.attributes.get("output_dtype") or site.element(site.input(1)))]


def quantize(site: Site) -> list[str]:
    x, scale, zero = (site.input(position) for position in range(3))
    require(site.attributes.get("precision", 0) in (0, _FLOAT))
    axis = site.attributes.get("axis", 1)
    steps = site.op("Div", site.cast(x, _FLOAT), _spread(site, scale, x, axis))
    return [_rounded(site, steps, zero and _spread(site, zero, x, axis), zero or site.node.output[0])]


def dynamic_quantize(site: Site) -> list[str]:
    x = site.input(0)
    zero = site.constant(0, np.float32)
    steps = site.constant(255, np.float32)
    lowest = site.op("Min", site.op("ReduceMin", x, keepdims=0), zero)
    highest = site.op("Max", site.op("ReduceMax", x, keepdims=0), zero)
    scale = site.op("Div", site.op("Sub", highest, lowest), steps)
    # If all values are zero, the formula would divide by zero. onnxruntime then takes a scale of 1.
    scale = site.op("Where", site.op("Equal", highest, lowest), site.constant(1, np.float32), scale)
    like = site.node.output[0]
    offset = site.op("Neg", site.op("Div", lowest, scale))
    # A lowest value of minus infinity makes that NaN, and leaves all steps to the values below zero.
    zero_point = _rounded(site, site.op("Where", site.op("Less", offset, steps), offset, steps), "", like)
    return [_rounded(site, site.op("Div", x, scale), site.cast(zero_point, _FLOAT), like), scale, zero_point]


def _product(site: Site, x: str, x_zero: str, w: str, w_zero: str) -> str:
    """The convolution or the matrix product of the operands less their zero points, in int32."""
    require(all(site.dtype(name) in (np.int8, np.uint8) for name in (x, w)))
    if "MatMul" in site.node.op_type:
        return site.op("MatMul", _centred(site, x, x_zero, -2, _INT32), _centred(site, w, w_zero, -1, _INT32))

    # Conv takes only floats. So the weights are split into digits, small enough for float32 to hold every sum.
    terms = max(math.prod(site.shape(w)[1:]), 1)
    largest_digit = _EXACT_IN_FLOAT32 // (terms * _LARGEST_CENTRED)
    require(largest_digit >= 2)
    base = 1 << (largest_digit.bit_length() - 1)
    image = _centred(site, x, x_zero, 1)
    rest = _centred(site, w, w_zero, 0)

    def convolved(digit: str, place: int) -> str:
        sums = site.cast(site.op("Conv", image, digit, **site.attributes), _INT32)
        return sums if place == 1 else site.op("Mul", sums, site.constant(place, np.int32))

    parts = []
    place = 1
    while place * base < _LARGEST_CENTRED:
        higher = site.op("Floor", site.op("Mul", rest, site.constant(1 / base, np.float32)))
        parts.append(convolved(site.op("Sub", rest, site.op("Mul", higher, site.constant(base, np.float32))), place))
        rest = higher
        place *= base
    total = convolved(rest, place)
    for part in parts:
        total = site.op("Add", total, part)
    return total


def _centred(site: Site, name: str, zero: str, axis: int, element: int = _FLOAT) -> str:
    value = site.cast(name, element)
    return site.op("Sub", value, _spread(site, zero, name, axis, element)) if zero else value


def _dequantised(site: Site, position: int, axis: int) -> str:
    name, scale, zero = (site.input(each) for each in range(position, position + 3))
    return site.op("Mul", _centred(site, name, zero, axis), _spread(site, scale, name, axis))


def _rounded(site: Site, steps: str, zero: str, like: str) -> str:
    """A float32 number of steps from the zero point, as the nearest value of the type of `like`."""
    dtype = site.dtype(like)
    require(dtype.kind in "iu" and dtype.itemsize <= 2)
    value = site.op("Round", steps)
    if zero:
        value = site.op("Add", value, zero)
    low = site.constant(np.iinfo(dtype).min, np.float32)
    high = site.constant(np.iinfo(dtype).max, np.float32)
    # Unlike a Clip, this leaves no NaN, whose cast is undefined. It becomes the lowest value, as in onnxruntime.
    value = site.op("Where", site.op("Greater", value, low), site.op("Min", value, high), low)
    return site.cast(site.cast(value, _INT32), site.element(like))


def _spread(site: Site, parameter: str, like: str, axis: int, element: int = _FLOAT) -> str:
    """A scale or a zero point, so that it broadcasts: one for all, for each index of an axis, or for each block."""
    value = site.cast(parameter, element)
    block = site.attributes.get("block_size")
    if site.rank(parameter) == 0:
        return value
    if site.rank(parameter) == 1 and site.size(parameter, 0) == 1:
        return site.reshape(value, [])
    if block:
        return site.op("Gather", value, site.constant(np.arange(site.size(like, axis)) // block), axis=axis)
    if site.rank(parameter) > 1:
        return value
    rank = site.rank(like)
    require(-rank <= axis < rank)
    return site.reshape(value, [-1, *[1] * (rank - 1 - axis % rank)])
