"""Reductions as simpler ones, over constant axes."""

import numpy as np
from onnx import TensorProto

from strategies.rewrites import sizes
from strategies.rewrites.base import Site, require

# Each is a sum between two elementwise steps.
SUMS = ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceSumSquare")
ALL = (*SUMS, "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum")
_MOST_AXES = 6


def as_sum(site: Site) -> list[str]:
    """A reduction of floats that is a sum at heart, over the axes that it had."""
    x = site.input(0)
    _require_floats(site)
    if site.node.op_type == "ReduceLogSumExp":
        named = _constant_axes(site)
        result = _log_sum_exp(site, site.widened(x), named)
        if not site.attributes.get("keepdims", 1):
            result = site.over_axes("Squeeze", result, named)
        return [site.narrowed(result, x)]
    terms = _terms(site, site.widened(x))
    total = site.over_axes("ReduceSum", terms, _constant_axes(site), keepdims=site.attributes.get("keepdims", 1))
    return [site.narrowed(_finished(site, total), x)]


def over_any_axes(site: Site) -> list[str]:
    """Each axis gets its reduction as a further, last element. The axes operand then only chooses what to keep."""
    x = site.input(0)
    count = sizes.run_time_count(site, 1)
    if count == 0:
        return site.again([x])
    op_type = site.node.op_type
    if op_type not in ("ReduceMax", "ReduceMin"):
        # onnxruntime reduces integers in float64 and saturates, which can't be done an axis at a time.
        _require_floats(site)
    rank = site.rank(x)
    require(0 < rank <= _MOST_AXES)
    is_boolean = site.element(x) == TensorProto.BOOL
    require(not is_boolean or all(site.shape(x)))
    value = site.cast(x, TensorProto.INT32) if is_boolean else _terms(site, site.widened(x))
    for axis in range(rank):
        if op_type == "ReduceLogSumExp":
            reduced = _log_sum_exp(site, value, [axis])
        else:
            reduced = site.over_axes("ReduceSum" if op_type in SUMS else op_type, value, [axis])
        value = site.op("Concat", value, reduced, axis=axis)

    shape = site.op("Shape", x)
    is_named = sizes.named_axes(site, site.input(1), rank)
    starts = site.op("Mul", shape, is_named)
    value = site.op("Slice", value, starts, site.op("Add", shape, is_named), site.constant(range(rank)))
    if not site.attributes.get("keepdims", 1):
        value = sizes.without_axes(site, value, is_named, count)
    return [site.cast(value, TensorProto.BOOL) if is_boolean else site.narrowed(_finished(site, value), x)]


def _require_floats(site: Site) -> None:
    require(site.working_element(site.input(0)) in (TensorProto.FLOAT, TensorProto.DOUBLE))


def _constant_axes(site: Site) -> list[int]:
    named = site.value(site.input(1)).ravel().tolist() if site.input(1) else site.attributes.get("axes", [])
    require(named or not site.attributes.get("noop_with_empty_axes"))
    named = list(named or range(site.rank(site.input(0))))
    require(named)
    return named


def _terms(site: Site, value: str) -> str:
    if site.node.op_type in ("ReduceL2", "ReduceSumSquare"):
        return site.op("Mul", value, value)
    return site.op("Abs", value) if site.node.op_type == "ReduceL1" else value


def _finished(site: Site, total: str) -> str:
    last_step = {"ReduceL2": "Sqrt", "ReduceLogSum": "Log"}.get(site.node.op_type)
    return site.op(last_step, total) if last_step else total


def _log_sum_exp(site: Site, value: str, named: list[int]) -> str:
    """The largest value is taken out first, so that no Exp overflows. If it is infinite, that would give NaN."""
    like = site.input(0)
    largest = site.over_axes("ReduceMax", value, named)
    is_finite = site.op("Less", site.op("Abs", largest), site.number(np.inf, like))
    shift = site.op("Where", is_finite, largest, site.number(0, like))
    total = site.over_axes("ReduceSum", site.op("Exp", site.op("Sub", value, shift)), named)
    return site.op("Add", site.op("Log", total), shift)
