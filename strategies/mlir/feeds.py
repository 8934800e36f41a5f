"""The data that the entry function is run on. It belongs to values, so a cut is fed what flowed there."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from strategies import data
from strategies.data import Array, Datum
from strategies.mlir import literals, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Value
from strategies.mlir.repair import follows_users
from strategies.mlir.signature_change import SignatureChange
from strategies.mlir.symbols import result_types, returns, symbols


def arguments(module: Module, entry: str) -> tuple[Value, ...]:
    return symbols(module).definitions[entry].regions[0][0].args


def shape_of(value: Value) -> types.Shaped | None:
    """None for a type that can't be fed."""
    plain = {"!torch.int": "i64", "!torch.float": "f64", "!torch.bool": "i1"}.get(value.type, value.type)
    shape = types.shaped(plain) or types.Shaped("scalar", (), plain)
    return shape if shape.kind in ("tensor", "torch", "scalar") and _dtype(shape.element) is not None else None


def dtype_of(shape: types.Shaped) -> np.dtype[Any]:
    return np.dtype(_dtype(shape.element))


def _dtype(element: str) -> np.dtype[Any] | None:
    if not re.fullmatch(r"f8E\w+|[su]?i4", element):
        return literals.dtype(element)
    import ml_dtypes  # it takes over a second

    name = {"i4": "int4", "si4": "int4", "ui4": "uint4"}.get(element, f"float8_{element[2:].lower()}")
    return np.dtype(getattr(ml_dtypes, name)) if hasattr(ml_dtypes, name) else None


def fed(module: Module, entry: str, which: int = 0, dims: Mapping[str, int] | None = None) -> Module | None:
    """The module with data of the right shape for each argument. A dynamic size is named `arg0.1` or `?`."""
    known, dims = dict(module.data), dims or {}
    for n, value in enumerate(arguments(module, entry)):
        if not (shape := shape_of(value)):
            return None
        if value.id in known:
            known[value.id] = data.resized(known[value.id], shape.dims)
        else:
            dynamic = (dims.get(f"arg{n}.{axis}", dims.get("?", data.DEFAULT_DIM)) for axis in range(99))
            sizes = [size if dim is None else dim for dim, size in zip(shape.dims, dynamic, strict=False)]
            known[value.id] = data.seeded(f"arg{n}", sizes, dtype_of(shape), which)
    return replace(module, data=known)


def arrays(module: Module, entry: str) -> dict[str, Array]:
    return {f"arg{n}": module.data[value.id].array for n, value in enumerate(arguments(module, entry))}


def exposed(module: Module, entry: str) -> tuple[Module, list[Value]]:
    """The module with an entry that returns every tensor that it computes, in order."""
    function, values, total = symbols(module).definitions[entry], [], 0
    for op in function.regions[0][0].ops if returns(function) else ():
        for value in () if follows_users(op) or literals.is_uninitialised(op) else op.results:
            shape = shape_of(value)
            if shape and shape.kind != "scalar" and (total := total + (shape.size or 1)) <= data.TRACE_ELEMENTS:
                values.append(value)
    change = SignatureChange(drop_results=range(len(result_types(function))), new_results=values)
    return module.replacing({function.id: change.on_function(function)}), values


def with_flows(module: Module, values: Sequence[Value], results: Sequence[Array]) -> Module:
    def typed(value: Value, array: Array) -> Array:
        """A reference may compute in wider floats than the program's."""
        shape = shape_of(value)
        return array.astype(dtype_of(shape)) if shape and array.dtype == np.float32 else array

    flows = {value.id: Datum(typed(value, array)) for value, array in zip(values, results, strict=True)}
    return replace(module, data={**module.data, **flows})


def with_constants_as_data(module: Module, ids: Sequence[int]) -> Module:
    found = {}
    for op in filter(literals.is_constant, (module.index.ops[id] for id in ids)):
        shape = shape_of(op.results[0])
        for _, text in op.attrs:
            number, _, element = text.partition(" : ")
            attribute = text if literals.dense(text) else f"dense<{number}> : tensor<{element or 'i1'}>"
            if shape and number[:1] in "-0123456789dtf" and (array := literals.to_array(attribute, module)) is not None:
                found[op.results[0].id] = Datum(array.astype(dtype_of(shape)))
    return replace(module, data={**module.data, **found})


def real_inputs(module: Module, context: Context) -> list[tuple[int, int]]:
    """Arguments whose data comes from the owner, each with a set of seeded numbers to try in its place."""
    if context.entry is None or context.closed:
        return []
    real = [value for value in arguments(module, context.entry) if not module.data[value.id].seeded]
    return [(value.id, which) for value in real for which in range(data.SETS - 1)]


def to_seeded(module: Module, sites: Sequence[tuple[int, int]], _: Context) -> Module:
    id, which = sites[0]
    old = module.data[id].array
    seed = f"{sum(datum.seeded for datum in module.data.values())}"
    return replace(module, data={**module.data, id: data.seeded(seed, old.shape, old.dtype, which)})
