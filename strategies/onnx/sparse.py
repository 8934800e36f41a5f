"""Drops entries of sparse tensors, and cuts them to a smaller shape."""

import math
from collections.abc import Sequence

import numpy as np
from onnx import SparseTensorProto, numpy_helper

from strategies.data import Array
from strategies.onnx import graphs, storage
from strategies.onnx.model import Context, Model

Site = tuple[str, int]  # a tensor, and the flat position of an entry


def entries(model: Model, _: Context) -> list[Site]:
    found = ((name, _read(model, tensor)) for name, tensor in graphs.sparse_tensors(model.proto))
    return [(name, at) for name, read in found if read and len(read[0]) > 1 for at in read[0].tolist()]


def drop(model: Model, chosen: Sequence[Site], _: Context) -> Model:
    """One entry stays: runtimes treat a tensor with none as a case of its own."""
    proto = model.copy()
    for name, tensor in graphs.sparse_tensors(proto):
        if read := _read(model, tensor):
            kept = ~np.isin(read[0], [at for owner, at in chosen if owner == name])
            kept[:1] |= not kept.any()
            _write(tensor, read[0][kept], read[1][kept])
    return model.with_proto(proto)


def resize(model: Model, tensor: SparseTensorProto, shape: Sequence[int]) -> bool:
    """Keeps the entries in that corner or, if there are none, moves the first one there."""
    if not (read := _read(model, tensor)):
        return False
    places = np.stack(np.unravel_index(read[0], tuple(tensor.dims)), 1)
    kept = np.asarray((places < np.array(shape)).all(1))
    if not kept.any():
        places[:1], kept[:1] = 0, True
    tensor.dims[:] = shape
    _write(tensor, np.ravel_multi_index(tuple(places[kept].T), tuple(shape)), read[1][kept])
    return True


def _read(model: Model, tensor: SparseTensorProto) -> tuple[Array, Array] | None:
    """Flat positions and values. None for a tensor that breaks the format's rules."""
    indices, values = storage.array(model, tensor.indices), storage.array(model, tensor.values)
    if indices is None or values is None or not tensor.dims or values.ndim != 1:
        return None
    if indices.shape == (len(values), len(tensor.dims)):
        indices = indices @ np.array([math.prod(tensor.dims[n + 1 :]) for n in range(len(tensor.dims))], np.int64)
    fits = indices.shape == values.shape and ((indices >= 0) & (indices < math.prod(tensor.dims))).all()
    return (indices, values) if fits else None


def _write(tensor: SparseTensorProto, positions: Array, values: Array) -> None:
    if len(tensor.indices.dims) == 2:
        positions = np.stack(np.unravel_index(positions, tuple(tensor.dims)), 1)
    tensor.indices.CopyFrom(numpy_helper.from_array(positions.astype(np.int64), tensor.indices.name))
    tensor.values.CopyFrom(numpy_helper.from_array(values, tensor.values.name))
