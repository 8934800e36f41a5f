"""Healthy ONNX and MLIR programs whose results are very small, only noise, or in 16-bit floats."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Each computes y from x, which is 8 by 32, with the constants below.
_ONNX = {
    "scaled-matmul": "m = MatMul(x, w) y = Mul(m, small)",
    "probabilities": "m = MatMul(x, w) s = Mul(m, ten) y = Softmax(s)",
    "sigmoid-tail": "s = Sub(x, fifteen) y = Sigmoid(s)",
    "summed-sigmoid-tail": "s = Sub(x, fifteen) p = Sigmoid(s) y = ReduceSum(p)",
    "tanh-tail": "s = Add(x, six) t = Tanh(s) y = Sub(one, t)",
    "tanh-near-zero": "s = Mul(x, small) y = Tanh(s)",
    "gelu-tail": "s = Sub(x, six) d = Div(s, root) e = Erf(d) p = Add(e, one) m = Mul(s, p) y = Mul(m, half)",
    "exp-minus-one": "s = Mul(x, small) e = Exp(s) y = Sub(e, one)",
    "softplus-tail": "s = Sub(x, fifteen) y = Softplus(s)",
    "underflow": "s = Sub(x, hundred) y = Exp(s)",
    "centred-sum": "m = ReduceMean(x) d = Sub(x, m) y = ReduceSum(d)",
    "mean-of-a-norm": "n = LayerNormalization(x, gamma) y = ReduceMean<axes = [1]>(n)",
    "residual": "a = MatMul(x, w) b = Mul(a, ten) c = Mul(x, ten) d = MatMul(c, w) y = Sub(b, d)",
    "fused-product": "a = Mul(x, root) b = Mul(root, x) y = Sub(a, b)",
    "absorbed": "s = Mul(x, small) a = Add(s, one) y = Sub(a, one)",
    "masked": "s = Mul(x, small) m = MatMul(s, w) c = Greater(x, half) y = Where(c, m, mask)",
    "perceptron": "a = MatMul(x, w) r = Relu(a) b = MatMul(r, w) s = Add(b, x) y = LayerNormalization(s, gamma)",
}
_SCALARS = {"one": 1, "half": 0.5, "root": 2**0.5, "six": 6, "ten": 10, "fifteen": 15, "hundred": 100, "mask": -1e4}
_ONNX_TYPES = {"f32": TensorProto.FLOAT, "f16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}
# Each computes %y from %a and %b. All values have one type, which is added to each line.
_MLIR = {
    "scaled": ["%m = arith.mulf %a, %b", "%y = arith.mulf %m, %small"],
    "fused-product": ["%m = arith.mulf %a, %b", "%n = arith.mulf %b, %a", "%y = arith.subf %m, %n"],
    "residual": ["%q = arith.divf %a, %b", "%m = arith.mulf %q, %b", "%y = arith.subf %m, %a"],
    "tanh-tail": ["%s = arith.addf %a, %six", "%t = math.tanh %s", "%y = arith.subf %one, %t"],
    "erf-tail": ["%s = arith.subf %a, %six", "%t = math.erf %s", "%y = arith.addf %one, %t"],
    "exp-minus-one": ["%s = arith.mulf %a, %small", "%e = math.exp %s", "%y = arith.subf %e, %one"],
    "absorbed": ["%s = arith.mulf %a, %small", "%t = arith.addf %s, %one", "%y = arith.subf %t, %one"],
}


def _small(type_name: str) -> float:
    return 1e-4 if type_name == "f16" else 1e-6


def onnx_models(work: Path) -> Iterator[Path]:
    weights = np.random.default_rng(0).normal(size=(32, 32)) / 6
    for type_name, element in _ONNX_TYPES.items():
        constants = {**_SCALARS, "small": _small(type_name), "w": weights, "gamma": np.ones(32)}
        dtype = helper.tensor_dtype_to_np_dtype(element)
        spelled = TensorProto.DataType.Name(element).lower()
        for name, body in _ONNX.items():
            head = f'<ir_version: 8, opset_import: ["" : 17]> g ({spelled}[8, 32] x) => ({spelled}[?, ?] y)'
            model = onnx.parser.parse_model(f"{head} {{ {body} }}")
            used = {value for node in model.graph.node for value in node.input}
            for key in sorted(used & constants.keys()):
                model.graph.initializer.append(numpy_helper.from_array(np.array(constants[key]).astype(dtype), key))
            file = work / f"{name}-{type_name}.onnx"
            onnx.save(onnx.shape_inference.infer_shapes(model), file)
            yield file


def mlir_programs(work: Path) -> Iterator[Path]:
    for type_name in _ONNX_TYPES:
        type = f"tensor<32x{type_name}>"
        constants = {"one": 1, "six": 6, "small": _small(type_name)}
        for name, ops in _MLIR.items():
            lines = [*(f"%{key} = arith.constant dense<{value:e}>" for key, value in constants.items()), *ops]
            body = "".join(f"  {line} : {type}\n" for line in [*lines, "return %y"])
            file = work / f"{name}-{type_name}.mlir"
            file.write_text(f"func.func @main(%a: {type}, %b: {type}) -> {type} {{\n{body}}}\n")
            yield file
