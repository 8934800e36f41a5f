"""Models that once got a false fix, a traceback or no model at all."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks.node_judge import under_iree
from oracles.tools.onnxruntime import CPU, load
from reducer import Tool, fix_file
from tests.fix.support import assert_same, assert_same_or_refused, lacking, under_onnxruntime, write

pytestmark = pytest.mark.slow
IREE, ORT = Tool(builtin="iree"), Tool(builtin="onnxruntime")
GUARDED = """g (float[4] x, int64 i) => (float y) <int64 four = {4}> {
  c = Less(i, four)
  y = If(c) <then_branch = a () => (float p) { p = Gather(x, i) },
             else_branch = b () => (float q) { q = Constant<value = float {0}>() }> }"""
EARLY_EXIT = """g (float[2] x) => (float[2] y) <int64 n = {4}> {
  y = Loop(n, , x) <body = b (int64 i, bool c, float[2] v) => (bool go, float[2] w) {
    most = Constant<value = float {1000}>() w = Add(v, v) top = ReduceMax<keepdims = 0>(w) go = Less(top, most) }> }"""
LIMIT = "g (int64[1,128] at) => (int64[1,128] y) <int64 last = {511}> { y = Min(at, last) }"
BESIDE_NOISE = "g (float[1,8] x) => (float[1,8] y, float[1,8] noise) { y = Round(x) noise = RandomNormalLike(x) }"


def fix(graph, tool, **options):
    return fix_file(write(graph), tool=tool, jobs=1, file_only=True, **options)


def by_iree(file, inputs):
    return under_iree(file)(inputs)[0]


@pytest.mark.parametrize(
    ("op_type", "graph", "inputs"),
    [
        ("Round", BESIDE_NOISE, {"x": np.full((1, 8), 0.4, "f")}),
        ("Softplus", "g (float[4] x) => (float[4] y) { y = Softplus(x) }", {"x": np.float32([100, 1, 0, -1])}),
        ("If", GUARDED, {"x": np.ones(4, "f"), "i": np.array(4)}),
        ("Min", LIMIT, {"at": np.arange(600, 728)[None]}),
    ],
    ids=["beside a random op", "function body overflows", "guarded branch", "limit never reached"],
)
def test_a_missing_op_gets_no_model_that_differs_on_later_inputs(op_type, graph, inputs):
    assert_same_or_refused(fix(graph, lacking(op_type)), inputs)


def test_a_transposed_vector_stays_as_it_is():
    graph = "g (float[3] a, float[3,2] b) => (float[2] y) { y = com.microsoft.FusedMatMul<transA = 1>(a, b) }"
    assert_same(fix(graph, lacking("FusedMatMul")), {"a": np.ones(3, "f"), "b": np.ones((3, 2), "f")})


def test_a_float16_layer_norm_takes_a_large_activation():
    graph = """g (float16[1,2,8] x, float16[1,2,8] skip, float16[8] gamma) => (float16[1,2,8] y) {
        y = com.microsoft.SkipLayerNormalization<epsilon = 1e-5>(x, skip, gamma) }"""
    x = np.float16([[[400, 1, 2, 3, 4, 5, 6, 7]] * 2])
    assert_same(fix(graph, IREE), {"x": x, "skip": np.zeros_like(x), "gamma": np.ones(8, "f2")}, by_iree)


def test_a_loop_still_stops_at_its_bodys_condition():
    assert_same_or_refused(fix(EARLY_EXIT, IREE), {"x": np.float32([600, 1])}, by_iree)


def test_a_stale_declared_batch_is_no_fact():
    np.savez("one.npz", x=np.ones((1, 4), "f"), axes=np.int64([1]))
    found = fix(
        "g (float[N,4] x, int64[1] axes) => (float[1,1,4] y) { y = Unsqueeze(x, axes) }", IREE, inputs="one.npz"
    )
    assert_same_or_refused(found, {"x": np.ones((3, 4), "f"), "axes": np.int64([1])})


def test_small_results_have_to_be_right_too():
    graph = """g (float[1,1,6,6] x) => (float[1,8192] y) {
        q = com.microsoft.QuickGelu(x)
        p = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1, count_include_pad = 1>(q)
        f = Flatten(p) l = MatMul(f, w) y = Softmax(l) }"""
    model, rng = onnx.load(write(graph, opset=17)), np.random.default_rng(0)
    model.graph.initializer.append(onnx.numpy_helper.from_array(rng.normal(0, 0.3, (16, 8192)).astype("f"), "w"))
    onnx.save(model, "m.onnx")
    found = fix_file("m.onnx", tool=IREE, jobs=1, file_only=True)
    inputs = {"x": rng.normal(size=(1, 1, 6, 6)).astype("f")}
    np.testing.assert_allclose(by_iree(found.output, inputs), under_onnxruntime("m.onnx", inputs), rtol=0.01)


def test_a_quantised_model_may_end_one_rounding_step_away():
    """onnxruntime's optimiser fails on it. Once that is cured, its integer kernels round some ties the other way."""
    shutil.copy(Path(__file__).with_name("quantised.onnx"), "m.onnx")
    found = fix_file("m.onnx", tool=ORT, jobs=1, file_only=True)
    assert len(found.report["changes"]) == 1
    fixed = load(str(found.output), "ORT_ENABLE_ALL", CPU)
    inputs = {"image": np.random.default_rng(0).normal(size=(1, 3, 20, 20)).astype("f")}
    np.testing.assert_allclose(fixed(inputs)["logits"], under_onnxruntime("m.onnx", inputs), atol=0.02)
