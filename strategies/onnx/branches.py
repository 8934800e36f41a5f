"""Finds inputs on which a model's `If` nodes take their other branches."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from strategies.data import Datum
from strategies.onnx import feeds, graphs, values
from strategies.onnx.model import Model

_FILLS = {"b": (0, 1), "i": (0, 1, 7), "u": (0, 1, 7), "f": (-8, 8, 0)}  # by the kind of dtype
_SIZES = (1, 7)  # of a dynamic dim
_MOST_GUESSES, _MOST_WAYS = 32, 6


def other_ways(
    model: Model, dims: Mapping[str, int], evaluate: values.Evaluate, first_too: bool = False
) -> Iterator[dict[str, Datum]]:
    """Data for some inputs, each time taking a branch that none before did. What `model` has data for stays."""
    conditions = [node.input[0] for node in model.nodes.values() if node.op_type == "If" and node.input]
    if not (conditions and (fed := feeds.fed(model, 0, dims))):
        return
    needed = _cone(model, conditions)
    steering = [value for value in graphs.real_inputs(model.proto.graph) if value.name in needed]
    part = model.copy()
    graphs.keep(part.graph.node, lambda node: needed.intersection(node.output))
    computed = [name for node in part.graph.node for name in node.output if name in conditions]
    # One that is an input, or can't be seen from outside its body, changes with every guess for its inputs.
    hidden = _cone(model, [name for name in conditions if name not in computed])

    def taken(guess: dict[str, Datum]) -> set[tuple[str, bytes]]:
        known = {**fed.data, **guess}
        results = evaluate(feeds.exposed(replace(fed, proto=part, data=known), computed)) if computed else {}
        if results is None:
            return set()
        results |= {v.name: known[v.name].array for v in steering if v.name in hidden}
        return {(name, array.tobytes()) for name, array in results.items()}

    def guesses() -> Iterator[dict[str, Datum]]:
        free = [value.name for value in steering if value.name not in model.data]
        for names in (*([name] for name in free), *([free] if free[1:] else ())):
            for n in range(3):
                arrays = {name: fed.data[name].array for name in names}
                fills = {name: fill[n % len(fill)] for name, a in arrays.items() if (fill := _FILLS.get(a.dtype.kind))}
                yield {name: Datum(np.full_like(arrays[name], fill), seeded=True) for name, fill in fills.items()}
        symbols = (dim.dim_param or "?" for v in steering for dim in graphs.shape_dims(v.type) if not dim.dim_value)
        for symbol, size in itertools.product(dict.fromkeys(symbols), _SIZES):
            if symbol not in dims and (resized := feeds.fed(model, 0, {**dims, symbol: size})):
                yield {name: d for name, d in resized.data.items() if d.array.shape != fed.data[name].array.shape}

    seen, ways = set() if first_too else taken({}), 0
    for guess in itertools.islice(filter(None, guesses()), _MOST_GUESSES):
        if ways < _MOST_WAYS and (new := taken(guess) - seen):
            seen, ways = seen | new, ways + 1
            yield guess


def _cone(model: Model, names: list[str]) -> set[str]:
    """These values and all that they come from, through the calls of functions too."""
    given: dict[str, list[str]] = {}
    for function in model.proto.functions:
        for call in (node for node in model.nodes.values() if graphs.callee(node) == graphs.function_id(function)):
            for formal, actual in zip(function.input, call.input, strict=False):
                given.setdefault(formal, []).append(actual)
    found, stack = set[str](), list(names)
    while stack:
        if (name := stack.pop()) not in found:
            found.add(name)
            stack += graphs.reads(model.producer[name]) if name in model.producer else given.get(name, [])
    return found
