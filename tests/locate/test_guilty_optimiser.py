"""onnxruntime's optimisers, with the real package."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from oracles.tools import onnxruntime_optimisers
from oracles.tools.onnxruntime import CPU, load
from reducer import Bug, Tool
from tests.locate.support import issue, located, model, rows
from tests.support.tools import SAMPLES

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("work")]

ORT = Tool(builtin="onnxruntime", python=sys.executable)
NORM = """g (float[4] x) => (float[4] y) <int64[1] last = {-1}, float e = {0.01}, float two = {2}, float[4] gain = {1, 2, 3, 4}> {
  s = Pow(x, two) m = ReduceMean(s, last) a = Add(m, e) r = Sqrt(a) n = Div(x, r) y = Mul(gain, n) }"""
# -0 + 0 is +0, and the sign shows in the quotient.
NEGATIVE_ZERO = """g (float[8] x) => (float[8] y) <float zero = {0}, float one = {1}> {
  n = Mul(x, zero) p = Add(n, zero) q = Div(one, p) y = Sign(q) }"""


def test_a_model_that_does_not_load_gets_its_optimiser_and_a_line_that_works():
    report = located(model(NORM, "my secret.onnx"), Bug(), ORT, output="m.reduced.onnx")
    assert report["guilty_optimizers"] == ["SimplifiedLayerNormFusion"]
    assert report["optimization_level"] == "ORT_ENABLE_EXTENDED"
    (workaround,) = report["workarounds"]
    assert workaround["works_on_original"] is True
    subprocess.run([sys.executable, "-c", f"import onnxruntime; {workaround['line']}"], check=True)
    assert "One pass" not in rows() and "fails before it writes a model" in rows()["Before"]
    title, text = issue("m.reduced.onnx")
    assert "`SimplifiedLayerNormFusion`" in title
    assert "InferenceSession('model.onnx', disabled_optimizers" in text and "secret" not in text


def test_a_rule_is_named_and_not_the_transformer_that_holds_it_even_if_we_do_not_know_it(monkeypatch):
    known = tuple(name for name in onnxruntime_optimisers.RULES if name != "NoopElimination")
    monkeypatch.setattr(onnxruntime_optimisers, "RULES", known)
    report = located(model(NEGATIVE_ZERO), Bug(mismatch=True), ORT)
    assert report["guilty_optimizers"] == ["NoopElimination"]
    inputs = dict(np.load("m.reduced.inputs.npz"))
    assert (load("m.onnx", "ORT_ENABLE_ALL", CPU)(inputs)["y"] < 0).any()
    assert (load("m.onnx", "ORT_ENABLE_ALL", CPU, report["guilty_optimizers"])(inputs)["y"] > 0).all()
    assert any(
        line.startswith("-") and "Add" in line for line in Path("m.reduced.change.diff").read_text().splitlines()
    )
    assert "onnx-reference" in rows()["Others"]


def test_a_model_that_fails_unoptimised_blames_no_optimiser():
    report = located(model("g (int16[2] x) => (int16[2] y) { y = Shrink(x) z = Det(y) }"), Bug(), ORT)
    assert "guilty_optimizers" not in report and "workarounds" not in report
    assert "with optimisation off, the bug shows too" in rows()["Guilty"]


def test_a_level_that_fails_in_other_words_is_no_level_without_the_bug():
    report = located(SAMPLES / "onnx-optimiser" / "model.onnx", Bug(), ORT, output="m.reduced.onnx", skip=())
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        load("m.reduced.onnx", "ORT_ENABLE_EXTENDED", CPU)
    assert report["optimization_level"] == "ORT_ENABLE_EXTENDED"
