"""Sizes and trip counts, for bugs that come of size. A number changes wherever it stands, so that nodes still agree."""

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from strategies.onnx import graphs, shapes
from strategies.onnx.model import Context, Model

SMALLEST = 16
_FOR_EVER = 1 << 62  # what exporters write for "to the end" and "no limit"


def large(model: Model, context: Context) -> list[int]:
    sizes = {old for plan in shapes.sites(model, context) for old, _ in plan}
    counts = {int(number) for tensor in _counts(model.proto) for number in numpy_helper.to_array(tensor).flat}
    return sorted((number for number in sizes | counts if SMALLEST <= number < _FOR_EVER), reverse=True)


def lowered(model: Model, old: int, new: int, context: Context) -> Model | None:
    proto = model.copy()
    for tensor in _counts(proto):
        array = numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(np.where(array == old, new, array).astype(array.dtype), tensor.name))
    return shapes.apply(model.with_proto(proto), [((old, new),)], context)


def _counts(proto: ModelProto) -> Iterator[TensorProto]:
    for tensor in graphs.constants(proto).values():
        is_short = len(tensor.dims) <= 1 and max(tensor.dims, default=1) <= 8
        if tensor.data_type in (TensorProto.INT32, TensorProto.INT64) and is_short and not tensor.external_data:
            yield tensor
