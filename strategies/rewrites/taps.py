"""A linear op as a weighted sum of the elements that each result reads: its taps.

A MatMul would be shorter, but it multiplies all other elements by zero, so one infinity or NaN spoils every result.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from strategies.data import Array
from strategies.rewrites import probes
from strategies.rewrites.base import LARGEST_TABLE, Site, require

# These work on each axis by itself, so that small tables do for a large tensor.
_SEPARABLE = ("AveragePool", "Resize", "Upsample")
# All are linear in their first operand while the others are constant, unless they add a bias or fill in a value.
LINEAR = (*_SEPARABLE, "Col2Im", "Conv", "ConvTranspose", "DFT", "GlobalAveragePool", "GridSample", "STFT")
_MOST_TAPS_APART = 16  # that get a Gather each. More are gathered at once, which takes more memory and fewer nodes


@dataclass(frozen=True)
class _Matrix:
    """Both arrays have a row for each result, and a column for each element of the operand."""

    weights: Array
    reads: Array  # a weight may be zero though the op reads the element, and then a NaN in it does spread


def as_weighted_taps(site: Site) -> list[str]:
    name = site.input(0)
    if site.node.op_type == "AveragePool":
        # A pool treats all images and channels alike, so one of each will do, and their numbers may be dynamic.
        shape = [1, 1, *(site.size(name, axis) for axis in range(2, site.rank(name)))]
    else:
        shape = site.shape(name)
    require(site.working_element(name) in (TensorProto.FLOAT, TensorProto.DOUBLE) and math.prod(shape))
    of_zeros, of_ones = _results(site, [np.zeros(shape), np.ones(shape)])
    require(of_zeros.size and not of_zeros.any() and np.isfinite(of_ones).all())
    value = site.widened(name)
    if site.node.op_type in _SEPARABLE:
        for axis, matrix in _matrix_for_each_axis(site, shape, of_ones).items():
            value = _weighted_sum(site, value, matrix, axis, len(shape))
    else:
        size = math.prod(shape)
        require(size * max(size, of_ones.size) <= LARGEST_TABLE)
        results = _results(site, list(_units_and_nans(size).reshape(-1, *shape)))
        matrix = _matrix([result.ravel() for result in results])
        value = site.reshape(_weighted_sum(site, site.reshape(value, [-1]), matrix, 0, 1), of_ones.shape)
    return [site.narrowed(value, name)]


def _matrix_for_each_axis(site: Site, shape: list[int], of_ones: Array) -> dict[int, _Matrix]:
    """Each is measured on the line through the largest result of all ones, with operands that vary only along it."""
    through = np.unravel_index(of_ones.argmax(), of_ones.shape)
    scale = of_ones[through]
    require(scale > 0)
    matrices: dict[int, _Matrix] = {}
    for axis, size in enumerate(shape):
        if axis < 2 and _is_untouched(site, shape, axis, of_ones):
            continue
        require(2 * size * math.prod(shape) <= probes.MOST_PROBED)
        vectors = _units_and_nans(size).reshape(-1, size, *[1] * (len(shape) - 1 - axis))
        results = _results(site, [np.broadcast_to(vector, shape) for vector in vectors])
        line: Any = (*through[:axis], slice(None), *through[axis + 1 :])
        # Each line has the factors of the other axes in it. Their product is to be applied only once.
        matrices[axis] = _matrix([result[line] / (scale if matrices else 1) for result in results])
    require(matrices)
    return matrices


def _is_untouched(site: Site, shape: list[int], axis: int, of_ones: Array) -> bool:
    """Whether each result comes from the operand's elements of the same index, as for a batch or a channel."""
    if site.node.op_type == "AveragePool":
        return True
    if of_ones.shape[axis] != shape[axis]:
        return False
    ramp = np.arange(1, shape[axis] + 1).reshape(-1, *[1] * (len(shape) - 1 - axis))
    of_ramp = _results(site, [np.broadcast_to(ramp, shape)])[0]
    return bool(np.allclose(of_ramp, of_ones * ramp, rtol=1e-6, atol=0))


def _units_and_nans(size: int) -> Array:
    """Each unit vector, and then each again with a NaN for its 1."""
    units = np.eye(size)
    return np.vstack([units, np.where(units, np.nan, 0)])


def _matrix(results: list[Array]) -> _Matrix:
    """From the results on `_units_and_nans`."""
    of_units, of_nans = np.split(np.stack(results, axis=1), 2, axis=1)
    require(np.isfinite(of_units).all())
    return _Matrix(of_units, np.isnan(of_nans) | (of_units != 0))


def _results(site: Site, operands: list[Array]) -> list[Array]:
    # Constant weights keep the node's own type, so with them a 16-bit node finds no kernel and is left alone.
    dtype = helper.tensor_dtype_to_np_dtype(site.working_element(site.input(0)))
    require(sum(operand.size for operand in operands) <= probes.MOST_PROBED)
    results = probes.results_on(site, site.node, [{0: operand.astype(dtype)} for operand in operands])
    return [each[0].astype(np.float64) for each in results]


def _weighted_sum(site: Site, value: str, matrix: _Matrix, axis: int, rank: int) -> str:
    indices, weights = _taps(matrix)
    if (indices == matrix.reads.shape[1]).any():
        value = _with_zero_appended(site, value, axis, rank)
    like = site.input(0)
    trailing = [1] * (rank - 1 - axis)
    if indices.shape[1] > _MOST_TAPS_APART:
        taps = site.op("Gather", value, site.constant(indices), axis=axis)
        terms = site.op("Mul", taps, site.number(weights.reshape(*weights.shape, *trailing), like))
        return site.over_axes("ReduceSum", terms, [axis + 1], keepdims=0)
    total = ""
    for index, weight in zip(indices.T, weights.T, strict=True):
        tap = site.op("Gather", value, site.constant(index), axis=axis)
        term = site.op("Mul", tap, site.number(weight.reshape(-1, *trailing), like))
        total = site.op("Add", total, term) if total else term
    return total


def _taps(matrix: _Matrix) -> tuple[Array, Array]:
    """The indices and weights, equally many for each result. A result that reads nothing gets an index past the end."""
    counts = matrix.reads.sum(axis=1)
    results, size = matrix.reads.shape
    width = max(int(counts.max()), 1)
    require(results * width <= LARGEST_TABLE)
    indices = np.full((results, width), size)
    weights = np.zeros((results, width))
    for row in np.flatnonzero(counts):
        read = np.flatnonzero(matrix.reads[row])
        # A short row repeats its last tap and shares out the weight. A weight of zero would turn infinity into NaN.
        repeats = width - len(read) + 1
        indices[row] = np.pad(read, (0, repeats - 1), mode="edge")
        weights[row] = matrix.weights[row, indices[row]]
        weights[row, -repeats:] /= repeats
    return indices, weights


def _with_zero_appended(site: Site, value: str, axis: int, rank: int) -> str:
    pads = [0] * 2 * rank
    pads[rank + axis] = 1
    return site.op("Pad", value, site.constant(pads))
