"""Each rewrite, on a node that it is for: the op goes or changes, and onnxruntime gives the same results."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import pytest

from reducer.formats.onnx.evaluator import Evaluator
from strategies.onnx import feeds, storage
from strategies.onnx.model import Model
from strategies.rewrites import apply
from strategies.rewrites.base import Helpers
from strategies.rewrites.table import CURES, LAST_CURE, REWRITES

X = "float[1,2,4,4] x"
Q = "<float s = {0.1}, uint8 z = {3}>"
BRANCHES = "then_branch = t () => (float[4] a) { a = Sin(x) }, else_branch = e () => (float[4] b) { b = Neg(x) }"
EXAMPLES = [
    ("pads", f'({X}) => (float[1,2,2,2] y) {{ y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_LOWER">(x) }}'),
    ("outputs", f"({X}) => (float[1,2,3,3] y) {{ y, i = MaxPool<kernel_shape = [2, 2]>(x) }}"),
    ("implied", "(float[2,1] x, int64[1] axes) => (float[2] y) { y = Squeeze(x, axes) }"),
    ("axes", "(float[3,3] x, int64[1] axes) => (float[3] z) { y = ReduceSum<keepdims = 0>(x, axes) z = Neg(y) }"),
    ("slice", "(float[3,6] x, int64[1] axes) => (float[3,2] y) <int64[1] a = {-2}, int64[1] b = {0}, int64[1] s = {-2}> { y = Slice(x, a, b, axes, s) }"),
    ("recurrent", '(float[3,2,4] x, float[2,6,4] w, float[2,6,2] r, float[2,12] b) => (float[3,2,2,2] y) { y = GRU<hidden_size = 2, direction = "bidirectional">(x, w, r, b) }'),
    ("recurrent", '(float[3,2,4] x, float[1,8,4] w, float[1,8,2] r, float[1,6] p) => (float[3,1,2,2] y, float[1,2,2] c) { y, h, c = LSTM<hidden_size = 2>(x, w, r, "", "", "", "", p) }'),
    ("branch", f"(float[4] x) => (float[4] y) <bool c = {{0}}> {{ y = If(c) <{BRANCHES}> }}"),
    ("flatten", f"(float[4] x, bool c) => (float[4] y) {{ y = If(c) <{BRANCHES}> }}"),
    ("loop", """(float[2] x) => (float[2] y, float[3,2] all) <int64 n = {3}, bool go = {1}> { y, all = Loop(n, go, x) <body =
        b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) { d = Identity(c) t = Tanh(s) u = Identity(s) }> }"""),
    ("scan", """(float[2] x, float[3,2] rows) => (float[2] y, float[3,2] all) { y, all = Scan(x, rows) <num_scan_inputs = 1,
        body = b (float[2] s, float[2] r) => (float[2] t, float[2] u) { t = Add(s, r) u = Neg(t) }> }"""),
    ("integer", "(uint8[2,3] x, uint8[3,2] w) => (int32[2,2] y) <uint8 z = {3}> { y = MatMulInteger(x, w, z, z) }"),
    ("integer", "(uint8[1,1,3,3] x, uint8[2,1,2,2] w) => (int32[1,2,4,4] y) <uint8 z = {3}> { y = ConvInteger<pads = [1,1,1,1]>(x, w, z) }"),
    ("qlinear", f"(uint8[4] x, uint8[4] w) => (uint8[4] y) {Q} {{ y = com.microsoft.QLinearAdd(x, s, z, w, s, z, s, z) }}"),
    ("dequantize", "(uint8[2,3] x) => (float[2,3] y) <float[2] s = {0.5, 2}> { y = DequantizeLinear<axis = 0>(x, s) }"),
    ("quantize", f"(float[9] x) => (uint8[9] y) {Q} {{ y = QuantizeLinear(x, s, z) }}"),
    ("layer-norm", "(float[1,2,4] x, float[1,2,4] r, float[4] g, float[4] b) => (float[1,2,4] y) { y = com.microsoft.SkipLayerNormalization(x, r, g, b, g) }"),
    ("gelu", "(float[4] x, float[4] b) => (float[4] y) { y = com.microsoft.BiasGelu(x, b) }"),
    ("gelu", "(float[4] x) => (float[4] y) { y = com.microsoft.FastGelu(x) }"),
    ("fused-matmul", "(float[3,2] x, float[3,4] w) => (float[2,4] y) { y = com.microsoft.FusedMatMul<transA = 1, alpha = 2.0>(x, w) }"),
    ("body", "(float[4] x) => (float[4] y) { y = Selu<alpha = 2.0>(x) }"),
    ("body", "(float[2,4] x, float[4] g) => (float[2,4] y) { y = LayerNormalization(x, g) }"),
    ("wider", "(int8[4] x) => (int8[4] y) { y = Abs(x) }"),
    ("float32", "(double[4] x) => (double[4] y) { y = Sin(x) }"),
    ("gather", f"({X}) => (float[1,2,4,2] y) <int64[1] a = {{3}}, int64[1] b = {{-9}}, int64[1] s = {{-2}}> {{ y = Slice(x, a, b, a, s) }}"),
    ("gather", "(float[3,3] x) => (float[3,3] y) { y = Trilu(x) }"),
    ("matmul", f'({X}) => (float[1,2,2,2] y) <float[4] k = {{1, 1, 0.5, 0.5}}> {{ y = Resize<mode = "linear", antialias = 1>(x, "", k) }}'),
    ("matmul", "(float[2,3] x) => (float[3] y) <int64[1] a = {0}> { y = ReduceMean<keepdims = 0>(x, a) }"),
    ("barrier", "(float[4] x) => (float[4] z) { y = Sin(x) z = Cos(y) }"),
    ("barriers", "(float[4] x) => (float[4] y) { y = Sin(x) }"),
    ("output", "(float[4] x) => (float[4] z) { y = Sin(x) z = Cos(y) }"),
]  # fmt: skip
ROWS = {row.name: row for row in REWRITES}


@pytest.fixture(scope="module")
def helpers():
    def evaluate(model, inputs):
        storage.write(model, file := Path("evaluated.onnx").absolute())
        return evaluator.run(nullcontext(file), inputs)

    evaluator = Evaluator()
    yield Helpers(evaluator.infer, evaluator.convert, evaluate, {"N": 2})
    evaluator.close()


def parsed(text, opset=18):
    return Model(
        onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["" : {opset}, "com.microsoft" : 1, "own" : 1]> g {text}'
        )
    )


def assert_same_results(old, new, helpers):
    inputs = feeds.arrays(feeds.fed(old, 1))
    inputs |= {"axes": np.array([1])} if "axes" in inputs else {}
    want, got = (helpers.evaluate(each, inputs) for each in (old, new))
    assert new.proto != old.proto and new.proto.graph.input[0].name == "x"
    for name, array in want.items():
        np.testing.assert_allclose(got[name], array, 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize(("name", "text"), EXAMPLES, ids=[name for name, _ in EXAMPLES])
def test_a_rewrite_keeps_the_results(name, text, helpers):
    new, places = apply.at(ROWS[name], helpers.typed(old := parsed(text)), ["y"], helpers)
    assert places == ["y"]
    onnx.checker.check_model(new.proto, full_check=True)
    assert_same_results(old, new, helpers)


def test_every_rewrite_has_an_example():
    assert {name for name, _ in EXAMPLES} == ROWS.keys()


@pytest.mark.parametrize("name", ["gather", "matmul"])
@pytest.mark.parametrize(
    "node", ["MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)", "Relu(x)", "Abs(x)", "Tanh(x)"]
)
def test_an_op_that_looks_at_its_data_is_not_learned(name, node, helpers):
    assert (
        apply.at(ROWS[name], helpers.typed(parsed(f"({X}) => (float[1,2,4,4] y) {{ y = {node} }}")), ["y"], helpers)[1]
        == []
    )


@pytest.mark.parametrize("cure", [*CURES, LAST_CURE], ids=lambda cure: cure.name)
def test_a_cure_keeps_the_results_and_the_metadata(cure, helpers):
    old = parsed("""(float[N,3] x) => (float[1,N,3] y) <float k = {2}, float[N,3] a> { n = Neg(k) a = own.scaled(x, n) y = Unsqueeze<axes = [0]>(a) }
<domain: "own", opset_import: ["" : 11]> scaled (p, q) => (r) { r = Mul(p, q) }""", 11)  # fmt: skip
    old.proto.metadata_props.add(key="author", value="me")
    assert_same_results(old, new := cure.apply(old, helpers), helpers)
    assert new.proto.metadata_props == old.proto.metadata_props
