"""Writes the variants of an ONNX model by which rounding is told from a bug."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import Error as ProtobufError
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from oracles.formats import onnx_widening
from oracles.job import Variant
from oracles.standalone.tolerance import EPSILON

_MOST_BYTES = 256 << 20
_SUMS = ("Add", "Sub", "Sum")
# A tool may add these up one by one in their own type, and then loses a rounding of the sum of all magnitudes.
_LONG_SUMS = ("ReduceSum", "ReduceMean", "CumSum", "GlobalAveragePool")
# Tools compute these by a polynomial, or from `exp` and a sum, so their error does not shrink with the result.
_APPROXIMATED = (
    *("Sigmoid", "Tanh", "Erf", "HardSigmoid", "Elu", "Selu", "Celu", "Log", "LogSoftmax", "ReduceLogSumExp"),
    *("Sinh", "Asinh", "Acosh", "Atanh", "Acos", "LSTM", "GRU", "RNN"),
)
# So are these, and the operand itself enters a sum or a product, so their error also grows with it.
_GROWING = ("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "Swish", "Mish", "HardSwish", "Softplus", "Sin", "Cos", "Tan")
# By element type: the relative error of a sum's operand, and the absolute error of an approximation.
_ERRORS: dict[int, tuple[float, float]] = {
    TensorProto.DOUBLE: (EPSILON["float32"], 4 * EPSILON["float32"]),  # a tool may compute doubles as floats
    TensorProto.FLOAT: (EPSILON["float32"], 4 * EPSILON["float32"]),
    TensorProto.FLOAT16: (EPSILON["float16"], EPSILON["float16"] / 4),
    TensorProto.BFLOAT16: (EPSILON["bfloat16"], EPSILON["bfloat16"] / 4),
}


def write(file: Path, variant: Variant, out: Path) -> bool:
    """False if the model is too large or not valid, or has no floats to widen."""
    try:
        model = _load(file)
        if model is None:
            return False
        if variant.widens:
            to = TensorProto.DOUBLE if variant is Variant.FLOAT64 else TensorProto.FLOAT
            if not onnx_widening.widen(model, to):
                return False
        else:
            _add_errors(model, 1 if variant is Variant.ERRING_UP else -1)
    except (OSError, ValueError, ProtobufError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    out.write_bytes(model.SerializeToString())
    return True


def _load(file: Path) -> ModelProto | None:
    if file.stat().st_size > _MOST_BYTES:
        return None
    model = onnx.load(file, format="protobuf", load_external_data=False)
    if sum(4 * np.prod(tensor.dims, dtype=float) for tensor in model.graph.initializer) > _MOST_BYTES:
        return None
    onnx.load_external_data_for_model(model, str(file.parent))
    return model


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    """The innermost first, so that each can be changed as it comes."""
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                yield from _graphs(attribute.g)
    yield graph


def _add_errors(model: ModelProto, sign: int) -> None:
    """Gives each sum and each approximated function the error that a correct tool may make there."""
    if model.functions:
        from onnx import inliner

        model.CopyFrom(inliner.inline_local_functions(model))
    types = {}
    for graph in _graphs(onnx.shape_inference.infer_shapes(model).graph):
        for value in (*graph.input, *graph.output, *graph.value_info):
            types[value.name] = value.type.tensor_type.elem_type
    names = (f"reducer error {n}" for n in itertools.count())
    # The errors of successive sums neither cancel each other nor pile up.
    multiples = itertools.cycle((sign, -2 * sign))
    long_multiples = itertools.cycle((sign, -2 * sign))

    def applying(op: str, value: str, number: float, type: int, result: str) -> list[NodeProto]:
        constant = numpy_helper.from_array(np.array(number, helper.tensor_dtype_to_np_dtype(type)))
        name = next(names)
        return [helper.make_node("Constant", [], [name], value=constant), helper.make_node(op, [value, name], [result])]

    for graph in _graphs(model.graph):
        nodes = []
        for node in graph.node:
            type = types.get(node.output[0], 0) if node.output else 0
            before, after = [], []
            if type in _ERRORS and node.op_type in _SUMS:
                operand, node.input[0] = node.input[0], next(names)
                before = applying("Mul", operand, 1 + next(multiples) * _ERRORS[type][0], type, node.input[0])
            elif type in _ERRORS and node.op_type in _LONG_SUMS:
                operand, node.input[0] = node.input[0], next(names)
                size, error = itertools.islice(names, 2)
                before = [
                    helper.make_node("Abs", [operand], [size]),
                    *applying("Mul", size, next(long_multiples) * _ERRORS[type][0], type, error),
                    helper.make_node("Add", [operand, error], [node.input[0]]),
                ]
            elif type in _ERRORS and node.op_type in _APPROXIMATED:
                result, node.output[0] = node.output[0], next(names)
                after = applying("Add", node.output[0], sign * _ERRORS[type][1], type, result)
            elif type in _ERRORS and node.op_type in _GROWING:
                result, node.output[0] = node.output[0], next(names)
                size, factor, error = itertools.islice(names, 3)
                after = [
                    helper.make_node("Abs", [node.input[0]], [size]),
                    *applying("Add", size, 4, type, factor),
                    *applying("Mul", factor, sign * _ERRORS[type][1] / 4, type, error),
                    helper.make_node("Add", [node.output[0], error], [result]),
                ]
            nodes += [*before, node, *after]
        graph.ClearField("node")
        graph.node.extend(nodes)
