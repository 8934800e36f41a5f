"""Each rewrite gives onnxruntime's results for its node on hostile inputs, or leaves the node alone."""

import numpy as np
import onnx
import pytest

from strategies.rewrites import apply, folding, whole
from strategies.rewrites.table import CURES, LAST_CURE, REWRITES
from tests.fix import exactness
from tests.fix.exactness import HELPERS
from tests.fix.rewrite_examples import APPLIES, LEFT_ALONE, LONGEST, parsed

ROWS = {row.name: row for row in REWRITES}
CURE_ROWS = {cure.name: cure for cure in (*CURES, LAST_CURE)}


def op_types(model):
    return [node.op_type for node in model.proto.graph.node]


def assert_exact(old, new, given=(), steps=0, specials=exactness.SPECIALS):
    assert new.proto != old.proto
    onnx.checker.check_model(new.proto)
    found = list(exactness.differences(old.proto, new.proto, given, steps, specials))
    assert not found, "\n".join(found)


@pytest.mark.parametrize("example", APPLIES, ids=lambda example: example.rewrite)
def test_a_rewrite_keeps_the_results(example):
    old = parsed(example.text, example.opset)
    new, places = apply.at(ROWS[example.rewrite], HELPERS.typed(old), ["y"], HELPERS)
    assert places == ["y"]
    specials = (0,) if example.finite else exactness.SPECIALS
    assert_exact(old, new, example.given, example.steps, specials)


def test_every_rewrite_has_an_example():
    assert {example.rewrite for example in APPLIES} == ROWS.keys()


@pytest.mark.parametrize("example", LEFT_ALONE, ids=lambda example: example.rewrite)
def test_a_rewrite_that_would_not_be_exact_does_not_apply(example):
    old = HELPERS.typed(parsed(example.text, example.opset))
    assert "y" in old.nodes
    assert apply.at(ROWS[example.rewrite], old, ["y"], HELPERS) == (old, [])


def test_a_layer_norm_keeps_a_small_variance_around_a_large_mean():
    old = parsed("(float[1,4] x, float[4] g) => (float[1,4] y) { y = LayerNormalization(x, g) }")
    new, _ = apply.at(ROWS["layer-norm"], old, ["y"], HELPERS)
    inputs = {"x": np.float32([[9999, 10001, 9999, 10001]]), "g": np.ones(4, "f")}
    np.testing.assert_allclose(HELPERS.evaluate(new, inputs)["y"], [[-1, 1, -1, 1]], 1e-4)


def test_shapes_are_known_behind_an_op_of_onnxruntime():
    old = parsed("(float[3,3] x) => (float[3,3] y) { a = com.microsoft.Gelu(x) y = Trilu(a) }")
    assert_exact(old, apply.at(ROWS["gather"], old, ["y"], HELPERS)[0])


@pytest.mark.parametrize("cure", CURE_ROWS.values(), ids=CURE_ROWS)
def test_a_cure_keeps_the_results_and_the_metadata(cure):
    old = parsed(
        """(float[N,3] x) => (float[1,N,3] y) <float k = {2}, float[N,3] a> { n = Neg(k) a = own.scaled(x, n) y = Unsqueeze<axes = [0]>(a) }
        <domain: "own", opset_import: ["" : 11]> scaled <slope: float = 0.5> (p, q) => (r) { m = Mul(p, q) r = LeakyRelu<alpha: float = @slope>(m) }""",
        11,
    )
    old.proto.metadata_props.add(key="author", value="me")
    new = cure.apply(old, HELPERS)
    assert_exact(old, new, {"x": [[[1, -2, 300], [np.inf, 0, -1e-9]]]} if cure is LAST_CURE else {})
    assert new.proto.metadata_props == old.proto.metadata_props


@pytest.mark.parametrize(
    "text",
    [
        "(float[N] x) => (int64[1] y) <float[1] a> { a = Neg(x) y = Shape(a) }",
        "(float[N] x) => (float[1] a, int64 y) { a = Neg(x) y = Size(a) }",
        "(float[10] x) => (int64[1] y) <float[1] s = {0.7}> { a = Resize(x, , s) b = Neg(a) y = Shape(b) }",
        "(float[1,1,6] x) => (int64[3] y) { a = MaxPool<kernel_shape = [2], strides = [3], ceil_mode = 1>(x) y = Shape(a) }",
        f"(float[6] x) => (int64 y) <int64[1] a = {{-1}}, int64[1] b = {{{LONGEST}}}> {{ r = Slice(x, a, b, a, a) y = Size(r) }}",
        "(float x) => (float y) <float x = {1}> { y = Neg(x) }",
        "(float x, int64[1] s) => (int64[1] y) <int64[1] s = {3}> { a = Expand(x, s) y = Shape(a) }",
        "() => (float[2] y) { a = RandomNormal<shape = [2]>() y = Neg(a) }",
        "() => (float[2] y) <float[2] k = {1, 2}> { y = com.microsoft.BitmaskDropout(k) }",
        '() => (float[2] y) { y = own.noise() } <domain: "own", opset_import: ["" : 18]> noise () => (r) { r = RandomNormal<shape = [2]>() }',
        """(float[1] x) => (float[A] y, int64[3,1] all) <int64 n = {3}> { y, all = Loop(n, , x) <body =
            b (int64 i, bool c, float[1] s) => (bool d, float[2] t, int64[1] u) { d = Identity(c) t = Concat<axis = 0>(s, s) u = Shape(s) }> }""",
    ],
    ids=[
        "stale shape",
        "stale output",
        "rounded size",
        "last window",
        "open end",
        "default",
        "default shape",
        "random",
        "vendor",
        "function",
        "growing",
    ],
)
def test_what_may_differ_between_runs_is_not_folded(text):
    assert folding.folded(parsed(text), HELPERS) is None


def test_a_size_that_onnx_infers_rightly_is_folded():
    old = parsed("""(float[1,1,5] x) => (int64[3] y) <float[3] s = {1, 1, 1.5}> {
        a = Resize(x, , s) b = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>(a) y = Shape(b) }""")
    new = folding.folded(old, HELPERS)
    assert op_types(new) == ["Constant"]
    assert_exact(old, new)


def test_a_static_size_beside_a_dynamic_one_is_folded():
    new = folding.folded(parsed("(float[N,3] x) => (int64[1] y) { y = Shape<start = 1>(x) }"), HELPERS)
    assert op_types(new) == ["Constant"]


@pytest.mark.parametrize(
    ("opset", "text"),
    [
        (18, "(float[2,4,4] x, float[2] s) => (float[2,4,4] y) { y = GroupNormalization<num_groups = 2>(x, s, s) }"),
        (24, "(float[2] x) => (float[2] y) { a = Cast<to = 18>(x) y = Cast<to = 1>(a) }"),
        (10, "(float[1,1,5,5] x) => (float[1,1,3,3] y) <float[4] s = {1, 1, 0.6, 0.6}> { y = Resize(x, s) }"),
    ],
)
def test_an_op_whose_meaning_the_converter_would_change_keeps_its_opset(opset, text):
    assert whole.to_opset(21, parsed(text, opset), HELPERS) is None


def test_a_default_is_still_one_in_another_opset():
    text = "(float[3,3] x, int64[1] axes) => (float[A,B] y) <int64[1] axes = {0}> { y = ReduceMax(x, axes) }"
    old = parsed(text)
    assert whole.to_opset(17, old, HELPERS) is None
    assert_exact(old, whole.to_opset(21, old, HELPERS), {"axes": [[0], [1]]})


def test_only_sizes_that_follow_from_the_inputs_are_declared():
    old = parsed("(float[N] x) => (float[1] y) <float[N] b> { a = Neg(x) b = Concat<axis = 0>(a, a) y = Neg(b) }")
    inferred = whole.with_inferred_shapes(old, HELPERS).declared
    assert not inferred["b"].tensor_type.shape.dim[0].HasField("dim_value")
    assert whole.with_given_sizes(old, HELPERS).declared["b"].tensor_type.shape.dim[0].dim_value == 4
