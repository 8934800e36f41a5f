"""Runs alone must refuse a rewrite that is right on ordinary inputs and wrong on others."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from reducer import Tool, fix_file
from reducer.diagnose.rewritten import rounding
from strategies.rewrites import table
from strategies.rewrites.base import Rewrite
from tests.fix.support import lacking, write
from tests.support.tools import script

pytestmark = pytest.mark.slow


def identity(site):
    return [site.op("Identity", site.input(0))]


def softplus_by_formula(site):
    return [site.op("Log", site.op("Add", site.op("Exp", site.input(0)), site.constant(1, np.float32)))]


def through_float32(site):
    negated = site.op("Mul", site.cast(site.input(0), TensorProto.FLOAT), site.constant(-1, np.float32))
    return [site.cast(negated, site.element(site.input(0)))]


def by_matrix(site):
    return [site.op("MatMul", site.input(0), site.constant(-np.eye(4), np.float32))]


def or_equal(site):
    return [site.op("Not", site.op("Greater", *site.node.input))]


def both_branches(site):
    branches = [site.inline(site.attributes[name], [])[0] for name in ("then_branch", "else_branch")]
    return [site.op("Where", site.input(0), *branches)]


def by_squeezing(site):
    return [site.op("Squeeze", site.op("ReduceSum", site.input(0), site.constant([1])))]


def first_five(site):
    kept = site.op("Slice", site.input(0), site.constant([0]), site.constant([5]))
    return [site.op("Mul", kept, site.constant(-1, np.float32))]


def with_default_baked_in(site):
    return [site.op("Add", site.input(0), site.constant(-2, np.float32))]


GUARDED = """(float[4] x, int64 i) => (float y) <int64 four = {4}> { c = Less(i, four)
  y = If(c) <then_branch = a () => (float p) { p = Gather(x, i) }, else_branch = b () => (float q) { q = ReduceMax<keepdims = 0>(x) }> }"""
INEXACT = {
    "a limit": ("Min", "(int64[4] x) => (int64[4] y) <int64 k = {5000000}> { y = Min(x, k) }", identity),
    "a negative integer": ("Abs", "(int32[4] x) => (int32[4] y) { y = Abs(x) }", identity),
    "an overflow": ("Softplus", "(float[4] x) => (float[4] y) { y = Softplus(x) }", softplus_by_formula),
    "a long integer": ("Neg", "(int32[4] x) => (int32[4] y) { y = Neg(x) }", through_float32),
    "float64's range": ("Neg", "(double[4] x) => (double[4] y) { y = Neg(x) }", through_float32),
    "a NaN that spreads": ("Neg", "(float[4] x) => (float[4] y) { y = Neg(x) }", by_matrix),
    "a tie": ("Less", "(float x) => (bool y) <float k = {77.7}> { y = Less(x, k) }", or_equal),
    "a guard": ("If", GUARDED, both_branches),
    "size 1": (
        "ReduceMean",
        "(float[N,1] x) => (float[N] y) <int64[1] a = {1}> { y = ReduceMean<keepdims = 0>(x, a) }",
        by_squeezing,
    ),
    "a large size": ("Neg", "(float[N] x) => (float[N] y) { y = Neg(x) }", first_five),
    "an overridable initializer": (
        "Sub",
        "(float[4] x, float k) => (float[4] y) <float k = {2}> { y = Sub(x, k) }",
        with_default_baked_in,
    ),
    # No input of the model takes this node past its limit, so only the node alone can show it.
    "a node deep inside": (
        "Min",
        "(float[4] x) => (float[4] y) <float k = {6}> { a = Tanh(x) b = Sin(a) c = Min(b, k) d = Cos(c) y = Exp(d) }",
        identity,
    ),
}


def fix_with(monkeypatch, op_type, *spellings):
    rows = [Rewrite(spell.__name__, "", spell, [op_type]) for spell in spellings]
    monkeypatch.setattr(table, "REWRITES", rows)
    monkeypatch.setattr(table, "CURES", [])
    return fix_file("m.onnx", tool=lacking(op_type), jobs=1, file_only=True)


@pytest.mark.parametrize("name", INEXACT)
def test_an_inexact_rewrite_is_refused(monkeypatch, name):
    op_type, graph, spell = INEXACT[name]
    write(f"g {graph}")
    found = fix_with(monkeypatch, op_type, spell)
    assert not found.output and not Path("m.fixed.onnx").exists()
    assert {each["rewrite"] for each in found.report["rejected"]} == {spell.__name__}


def test_the_next_rewrite_is_tried_after_a_refusal(monkeypatch):
    def as_product(site):
        return [site.op("Mul", site.input(0), site.constant(-1, np.float32))]

    write("g (float[4] x) => (float[4] y) { y = Neg(x) }")
    found = fix_with(monkeypatch, "Neg", by_matrix, as_product)
    assert found.output and [each["rewrite"] for each in found.report["changes"]] == ["as_product"]


def test_hostile_inputs_on_which_the_original_never_ends_do_not_count(monkeypatch):
    def copied(site):
        return [site.op("Identity", *site.again())]

    write("""g (float x) => (float y) <bool go = {1}> {
      y = Loop(, go, x) <body = b (int64 i, bool c, float v) => (bool on, float w) {
        stuck = Constant<value = float {77}>() w = Identity(v) on = Equal(w, stuck) }> }""")
    np.savez("x.npz", x=np.float32(3))
    monkeypatch.setattr(table, "REWRITES", [Rewrite("copy", "", copied, ["Loop"])])
    monkeypatch.setattr(table, "CURES", [])
    tool = script("tool", 'if cmp -s "$1" m.onnx; then echo "error: no" >&2; exit 1; fi')
    assert fix_file("m.onnx", tool=Tool(command=(tool, "{}")), inputs="x.npz", jobs=1, file_only=True).output


@pytest.mark.parametrize(
    "drawing",
    [
        "r = RandomNormalLike(f)",
        "u = RandomUniform<shape = [1]>() p = Sigmoid(f) b = Bernoulli(p) r = Add(u, b)",
        "ratio = Constant<value = float {0.3}>() on = Constant<value = bool {1}>() r = Dropout(f, ratio, on)",
        "k = Multinomial<sample_size = 3>(f) r = Cast<to = 1>(k)",
    ],
    ids=["normal", "uniform and Bernoulli", "dropout", "multinomial"],
)
def test_a_model_that_draws_is_compared_with_the_same_draws(monkeypatch, drawing):
    def as_product(site):
        return [site.op("Mul", site.input(0), site.constant(-1, np.float32))]

    write(f"g (float[N,3] f) => (float[N,3] y) {{ {drawing} s = Add(r, f) y = Neg(s) }}")
    before = [node.op_type for node in onnx.load("m.onnx").graph.node if node.op_type != "Constant"]
    found = fix_with(monkeypatch, "Neg", identity, as_product)
    after = [node.op_type for node in onnx.load(found.output).graph.node if node.op_type != "Constant"]
    assert after == [*before[:-1], "Mul"]


def test_a_tool_that_gives_results_is_compared_with_the_same_draws():
    write("g (int16[N] x, float[N] f) => (int16[N] y, float[N] r) { y = Relu(x) r = RandomNormalLike(f) }")
    found = fix_file("m.onnx", tool=Tool(builtin="onnxruntime"), jobs=1, file_only=True)
    assert "RandomNormalLike" in [node.op_type for node in onnx.load(found.output).graph.node]
    assert "same random draws" in found.report["checked"]


def test_no_model_is_written_where_no_reference_runs_the_original():
    write("g (float[2] x) => (float[2] y) { a = Selu(x) y = com.microsoft.Unheard(a) }")
    found = fix_file("m.onnx", tool=lacking("Selu"), jobs=1, file_only=True)
    assert not found.output and not Path("m.fixed.onnx").exists()
    assert "Selu" in found.report["failure"] and not found.report["settings_compared"]


def test_one_step_is_allowed_near_ties_but_not_throughout():
    want = {"y": np.arange(200, dtype=np.uint8)}

    def off_at(places):
        return {"y": want["y"] + np.isin(np.arange(200), places).astype(np.uint8)}

    tipped = [off_at([3, 50]), off_at([7, 90, 120])]
    assert rounding.explained(off_at([7, 11]), want, tipped) == {0}
    assert not rounding.explained(off_at(range(0, 200, 2)), want, tipped)
    assert not rounding.explained({"y": off_at([7])["y"] * 2 - want["y"]}, want, tipped)


def test_max_time_leaves_the_failure_and_what_was_tried():
    """The tool fails at once on the original, and never ends on any other model."""
    write("g (float[2] x) => (float[2] y) { y = Selu(x) }")
    tool = script("tool", 'if cmp -s "$1" m.onnx; then echo "error: no Selu" >&2; exit 1; fi\nexec sleep 3000')
    found = fix_file("m.onnx", tool=Tool(command=(tool, "{}")), jobs=1, max_time=15)
    assert not found.output and not found.report["finished"]
    assert "no Selu" in found.report["failure"] and "no Selu" in found.report["unfixed"][0]["summary"]
    assert found.report["rejected"]
