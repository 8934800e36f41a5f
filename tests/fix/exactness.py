"""Compares a model with its rewritten form under onnxruntime, on hostile inputs and within this process."""

import numpy as np
import onnx
import onnxruntime
from onnx import shape_inference, version_converter

from strategies.rewrites.base import Helpers

SCALES = (1, 30, 400, 1e-12, 1e12)
SPECIALS = (np.inf, -np.inf, np.nan, 0)


def session(proto):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def results(loaded, inputs):
    """None if onnxruntime refuses the inputs."""
    try:
        return dict(zip((output.name for output in loaded.get_outputs()), loaded.run(None, inputs), strict=True))
    except Exception:
        return None


def _evaluate(model, inputs):
    try:
        return results(session(model.proto), inputs)
    except Exception:
        return None


def _convert(proto, opset):
    try:
        return version_converter.convert_version(proto, opset)
    except (RuntimeError, version_converter.ConvertError):
        return None


HELPERS = Helpers(lambda proto: shape_inference.infer_shapes(proto, data_prop=True), _convert, _evaluate, {"N": 2})


def hostile_inputs(proto, given=(), specials=SPECIALS):
    """Sets of inputs. `given` has, for inputs that steer an op, the values to take in turn."""
    rng = np.random.default_rng(0)
    given = dict(given)
    kinds = [(scale, None) for scale in SCALES] + [(1, special) for special in specials]
    for number, (scale, special) in enumerate(kinds * 2):
        inputs = {}
        for value in proto.graph.input:
            dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))
            shape = [1 + number % 4 if dim.dim_param else dim.dim_value for dim in value.type.tensor_type.shape.dim]
            if value.name in given:
                inputs[value.name] = np.asarray(given[value.name][number % len(given[value.name])], dtype)
            elif inputs:
                # Only the first operand is extreme, or else products would overflow on both sides and show nothing.
                inputs[value.name] = _array(rng, dtype, shape, 1, None)
            else:
                inputs[value.name] = _array(rng, dtype, shape, scale, special)
        yield inputs


def _array(rng, dtype, shape, scale, special):
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        ends = np.iinfo(dtype)
        pool = np.array([ends.min, ends.max, ends.max - 1, 0, 1, 2, 100, max(ends.min, -3)], dtype)
        return np.asarray(rng.choice(pool, shape))
    scale = min(scale, 400) if dtype == np.float16 else scale
    array = np.asarray(rng.standard_normal(shape) * scale).astype(dtype)
    if special is not None and array.size:
        array.flat[rng.integers(array.size)] = special
    return array


def differences(old, new, given=(), steps=0, specials=SPECIALS):
    """How `new` differs from `old`, in words. Integers may differ by `steps`."""
    before, after = session(old), session(new)
    compared = 0
    for number, inputs in enumerate(hostile_inputs(old, given, specials)):
        want = results(before, inputs)
        if want is None:
            continue
        compared += 1
        got = results(after, inputs)
        if got is None:
            yield f"set {number}: the new model fails"
            continue
        for name in want:
            if not _agree(got[name], want[name], steps):
                yield f"set {number}: {name} is {got[name].shape} {got[name]}, not {want[name].shape} {want[name]}"
    if not compared:
        yield "the original ran on no set"


def _agree(got, want, steps):
    if got.shape != want.shape or got.dtype != want.dtype:
        return False
    if want.dtype.kind != "f":
        return np.array_equal(got, want) or (steps and np.abs(got.astype(int) - want).max() <= steps)
    tolerance = {2: 2e-3, 4: 1e-4, 8: 1e-7}[want.itemsize]
    size = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    return np.allclose(got.astype(float), want.astype(float), tolerance, tolerance * size, equal_nan=True)


def has_kernels(proto):
    """Whether onnxruntime implements each op of a valid model for its types."""
    try:
        session(proto)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return False
    return True
