"""Loops of known length as straight code, and an `If` without its branches."""

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, NodeProto

from strategies.data import Array
from strategies.onnx import graphs
from strategies.rewrites import folding, slices
from strategies.rewrites.base import DoesNotApply, Site, require

MOST_NODES = 5000  # that unrolling may give

# Once their shapes fit, these have a result for all values. It may be NaN, which a Where does not pass on.
_NEVER_FAIL = (
    *("Abs", "Add", "And", "Cast", "Ceil", "Clip", "Concat", "Constant", "Cos", "Elu", "Equal", "Erf", "Exp"),
    *("Flatten", "Floor", "Gelu", "Greater", "GreaterOrEqual", "HardSigmoid", "Identity", "IsInf", "IsNaN"),
    *("LeakyRelu", "Less", "LessOrEqual", "Log", "LogSoftmax", "MatMul", "Max", "Min", "Mul", "Neg", "Not", "Or"),
    *("Reciprocal", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Relu", "Round", "Shape", "Sigmoid", "Sign"),
    *("Sin", "Slice", "Softmax", "Softplus", "Sqrt", "Sub", "Tanh", "Transpose", "Unsqueeze", "Where", "Xor"),
)
_NEVER_FAIL_ON_FLOATS = ("Div", "Pow")


def _fixed_value(site: Site, name: str) -> Array:
    """Of a value that is the same in every run. Exporters often compute a condition or a count from a static shape."""
    if site.is_constant(name):
        return site.value(name)
    sources = {graphs.key(node) for node in slices.needed_for(site.model, [name])}
    folded = folding.folded(site.model, site.helpers, sources)
    if folded is None:
        raise DoesNotApply
    return Site(folded, site.node, site.helpers, set()).value(name)


def unrolled_loop(site: Site) -> list[str]:
    body = site.attributes["body"]
    trips = int(_fixed_value(site, site.input(0)).item())
    _require_unrollable(site, body, trips)
    require(not site.input(1) or _fixed_value(site, site.input(1)).all())
    # The body's condition ends the loop early even if the Loop has no condition operand.
    require(_always_goes_on(site, body))
    carried = list(site.node.input[2:])
    scanned: list[list[str]] = []
    for trip in range(trips):
        counter = site.constant(_as_declared(trip, body, 0))
        condition = site.constant(_as_declared(True, body, 1), np.bool_)
        results = site.inline(body, [counter, condition, *carried])[1:]
        scanned.append(results[len(carried) :])
        carried = results[: len(carried)]
    return [*carried, *(_stacked(site, values, 0) for values in zip(*scanned, strict=True))]


def _always_goes_on(site: Site, body: GraphProto) -> bool:
    condition = body.output[0].name
    while condition in site.model.producer and slices.op_name(site.model.producer[condition]) == "Identity":
        condition = site.model.producer[condition].input[0]
    return condition == body.input[1].name or bool(site.value(condition).all())


def _as_declared(value: int, body: GraphProto, position: int) -> int | list[int]:
    """onnxruntime hands the body its counter and its condition as lists of one, if that is how it declares them."""
    return [value] if graphs.dims(body.input[position].type) else value


def unrolled_scan(site: Site) -> list[str]:
    given = site.attributes
    body = given["body"]
    count = given["num_scan_inputs"]
    carried = list(site.node.input[:-count])
    sequences = site.node.input[-count:]
    axes = given.get("scan_input_axes", [0] * count)
    backwards = given.get("scan_input_directions", [0] * count)
    trips = site.size(sequences[0], axes[0])
    _require_unrollable(site, body, trips)
    scanned: list[list[str]] = []
    for trip in range(trips):
        items = [
            site.op("Gather", name, site.constant(trips - 1 - trip if is_backwards else trip), axis=axis)
            for name, axis, is_backwards in zip(sequences, axes, backwards, strict=True)
        ]
        results = site.inline(body, [*carried, *items])
        scanned.append(results[len(carried) :])
        carried = results[: len(carried)]
    axes = given.get("scan_output_axes", [0] * len(scanned[0]))
    backwards = given.get("scan_output_directions", [0] * len(scanned[0]))
    stacks = [
        _stacked(site, values[::-1] if is_backwards else values, axis)
        for values, axis, is_backwards in zip(zip(*scanned, strict=True), axes, backwards, strict=True)
    ]
    return [*carried, *stacks]


def _require_unrollable(site: Site, body: GraphProto, trips: int) -> None:
    require(0 < trips * max(len(body.node), 1) <= MOST_NODES)
    # Each copy of a seeded random op would draw the same numbers, where the one op draws new ones on each trip.
    functions = {graphs.function_id(function) for function in site.model.proto.functions}
    require(not any(slices.is_random(node) or graphs.callee(node) in functions for node in graphs.nodes(body)))


def _stacked(site: Site, values: Sequence[str], axis: int) -> str:
    return site.op("Concat", *(site.over_axes("Unsqueeze", each, [axis]) for each in values), axis=axis)


def taken_branch(site: Site) -> list[str]:
    return site.inline(site.attributes["then_branch" if _fixed_value(site, site.input(0)).all() else "else_branch"], [])


def both_branches(site: Site) -> list[str]:
    """An If often guards an op against operands on which it fails, so each op must be one that can't."""
    then_branch = site.attributes["then_branch"]
    else_branch = site.attributes["else_branch"]
    require(all(_never_fails(site, node) for node in (*then_branch.node, *else_branch.node)))
    for one, other in zip(then_branch.output, else_branch.output, strict=True):
        # Where would broadcast results of different shapes.
        require(site.shape(one.name) == site.shape(other.name))
    condition = site.reshape(site.input(0), [])
    pairs = zip(site.inline(then_branch, []), site.inline(else_branch, []), strict=True)
    return [site.op("Where", condition, *pair) for pair in pairs]


def _never_fails(site: Site, node: NodeProto) -> bool:
    """Inference gives a result a static shape only if the operands' shapes fit, and its axes are constant."""
    for name in filter(None, (*node.input, *node.output)):
        if 0 in site.shape(name) or site.dtype(name).kind == "O":
            return False
    if slices.op_name(node) in _NEVER_FAIL_ON_FLOATS:
        return site.dtype(node.input[0]).kind == "f"
    return slices.op_name(node) in _NEVER_FAIL
