"""The data that a model is run on. It belongs to value names, so a cut is fed what flowed there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, TypeProto, helper

from strategies import data
from strategies.data import Array, Datum
from strategies.onnx import graphs
from strategies.onnx.model import Context, Model

_PASSING = {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Expand"}
_INDEXED = {"Gather", "GatherElements", "ScatterElements", "Scatter"}
_POSITIVE = {"Reshape": 1, "Expand": 1, "Tile": 1, "ConstantOfShape": 0, "Div": 1, "Mod": 1, "TopK": 1, "Range": 2}


def layout(type: TypeProto) -> tuple[tuple[int | str | None, ...] | None, np.dtype[Any]] | None:
    """The dims and element type of the array that feeds an input.

    A sequence has one more axis in front, an optional is present, and a map is a list of records.
    """
    if type.HasField("optional_type"):
        return layout(type.optional_type.elem_type)
    if type.HasField("sequence_type"):
        inner = layout(type.sequence_type.elem_type)
        return inner and ((None, *((None,) if inner[0] is None else inner[0])), inner[1])
    if type.HasField("map_type"):
        inner, key = layout(type.map_type.value_type), "U8" if type.map_type.key_type == TensorProto.STRING else "i8"
        if not inner or inner[0] or inner[1].isbuiltin != 1:
            return None
        return (None,), np.dtype([("key", key), ("value", "U8" if inner[1].kind == "O" else inner[1])])
    tensor = type.tensor_type
    if tensor.elem_type not in TensorProto.DataType.values() or not tensor.elem_type:
        return None
    dims = tuple(
        dim.dim_param or None if size is None else size
        for size, dim in zip(graphs.dims(type), tensor.shape.dim, strict=True)
    )
    return dims if tensor.HasField("shape") else None, np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def static(dims: Sequence[int | str | None]) -> list[int | None]:
    return [dim if isinstance(dim, int) else None for dim in dims]


def fed(model: Model, which: int = 0, dims: Mapping[str, int] | None = None) -> Model | None:
    """The model with data of the right shape for each input. None if one has a type that can't be fed."""
    known, sizes, missing = dict(model.data), dict(dims or {}), []
    for value in graphs.real_inputs(model.proto.graph):
        if not (found := layout(value.type)):
            return None
        shape, dtype = found
        if value.name not in known:
            missing.append((value.name, (None,) if shape is None else shape, dtype))
        elif shape is not None:
            known[value.name] = data.resized(known[value.name], static(shape))
            pairs = zip(shape, known[value.name].array.shape, strict=True)
            sizes.update((dim, size) for dim, size in pairs if isinstance(dim, str))
    for name, shape, dtype in missing:
        concrete = [dim if isinstance(dim, int) else sizes.get(dim or "?", data.DEFAULT_DIM) for dim in shape]
        bound, positive = _use_as_integer(model, name) if dtype.kind in "iu" else (None, False)
        known[name] = data.seeded(name, concrete, dtype, 1 if positive else which, bound)
    return replace(model, data=known)


def arrays(model: Model) -> dict[str, Array]:
    """The inputs, ready to be saved."""
    return {value.name: data.to_stored(model.data[value.name].array) for value in graphs.real_inputs(model.proto.graph)}


def exposed(model: Model, names: Sequence[str]) -> Model:
    proto = model.copy()
    del proto.graph.output[:]
    for name in names:
        proto.graph.output.append(helper.make_value_info(name, model.type_of(name) or TypeProto()))
    return replace(model, proto=proto)


def traceable(model: Model) -> list[str]:
    """The values that the main graph computes, in order, as far as they fit in memory."""
    names, total = [], 0
    for node in model.proto.graph.node:
        for name in filter(None, node.output) if node.op_type not in ("Constant", "ConstantOfShape") else ():
            type = model.type_of(name)
            size = math.prod(dim or 8 for dim in graphs.dims(type)) if type else 1
            if total + size <= data.TRACE_ELEMENTS:
                names.append(name)
                total += size
    return names


def with_flows(model: Model, results: Mapping[str, Array]) -> Model:
    def typed(name: str, array: Array) -> Array:
        type = model.type_of(name)
        found = layout(type) if type and array.dtype.kind == "V" else None
        return data.from_stored(array, found[1]) if found else array

    flows = {name: Datum(typed(name, array)) for name, array in results.items()}
    for name in (name.removesuffix("[0]") for name in results if name.endswith("[0]")):
        items = [array for other, array in results.items() if other.startswith(f"{name}[")]
        if len({array.shape for array in items}) == 1:
            flows[name] = Datum(np.stack(items))
    return replace(model, data={**model.data, **flows})


def real_inputs(model: Model, context: Context) -> list[tuple[str, int]]:
    """Inputs whose data comes from the owner, each with a set of seeded numbers to try in its place."""
    inputs = graphs.real_inputs(model.proto.graph) if context.is_run else []
    return [(v.name, which) for v in inputs if not model.data[v.name].seeded for which in range(data.SETS - 1)]


def to_seeded(model: Model, sites: Sequence[tuple[str, int]], _: Context) -> Model:
    name, which = sites[0]
    old = model.data[name].array
    bound, _positive = _use_as_integer(model, name)
    return replace(model, data={**model.data, name: data.seeded(name, old.shape, old.dtype, which, bound)})


def _use_as_integer(model: Model, name: str) -> tuple[int | None, bool]:
    """The bound that its use as an index sets, and whether it serves as a size or a divisor."""
    bounds, positive, stack, seen = [], False, [name], {name}
    while stack:
        name = stack.pop()
        for node in model.users.get(name, ()):
            position = list(node.input).index(name)
            positive |= _POSITIVE.get(node.op_type) == position
            if node.op_type in _PASSING and position == 0 and node.output[0] not in seen:
                seen.add(node.output[0])
                stack.append(node.output[0])
            elif node.op_type in _INDEXED and position == 1 and (type := model.type_of(node.input[0])):
                axis, dims = next((a.i for a in node.attribute if a.name == "axis"), 0), graphs.dims(type)
                bounds.append((dims[axis] if -len(dims) <= axis < len(dims) else None) or 1)
    return min(bounds, default=None), positive
