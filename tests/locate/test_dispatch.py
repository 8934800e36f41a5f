"""IREE's dispatches and phases, and who is wrong, with the real compiler."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from oracles.tools import iree_switches
from reducer import Bug, Tool
from tests.locate.support import issue, located, mlir, model
from tests.support.tools import BIN, SAMPLES

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("work")]

MISMATCH = Bug(mismatch=True)
POOL = """g (float[1,1,4,4] x) => (float[1,1,3,3] y) {
  y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], count_include_pad = 1, ceil_mode = 1>(x) }"""


@pytest.fixture(autouse=True)
def few_switches(monkeypatch):
    monkeypatch.setattr(iree_switches, "_SWITCHES", ("--iree-opt-level=O0", "--iree-no-such-flag"))


def iree(*flags):
    return Tool(builtin="iree", python=sys.executable, compile_flags=flags)


def test_the_second_of_three_dispatches_is_the_first_that_is_wrong():
    report = located(mlir((SAMPLES / "wrong-dispatch/model.mlir").read_text()), MISMATCH, iree())
    found = report["failing_dispatch"]
    text = Path(found["file"]).read_text()
    assert "math.powf" in text and "linalg.matmul" not in text
    (given,), (expected,) = (np.load(found[name]).values() for name in ("inputs", "expected"))
    assert given.tobytes() == np.load("m.reduced.inputs.npz")["arg1"].tobytes()
    np.testing.assert_allclose(expected, np.tanh(given) ** 5, atol=1e-5)
    assert "nan" in subprocess.check_output(found["command"], shell=True, text=True).lower()
    # Without the power, the other two are right.
    mlir(Path("m.mlir").read_text().replace("math.powf", "arith.mulf"), "without.mlir")
    flags = ["--with", "iree", "--mismatch", "--tries", "1", "--inputs", "m.reduced.inputs.npz"]
    assert (
        "results agree"
        in subprocess.run([BIN / "reduce", "without.mlir", *flags], capture_output=True, text=True).stderr
    )
    assert "workarounds" not in report and "Switch" in report["not_located"]


def test_a_flag_that_spoils_the_program_early_gives_its_phase():
    text = """func.func @main(%n: tensor<4xi32>) -> tensor<4xi1> {
  %x = arith.extui %n : tensor<4xi32> to tensor<4xi64>
  %big = arith.constant dense<4294967296> : tensor<4xi64>
  %y = arith.cmpi slt, %x, %big : tensor<4xi64>
  return %y : tensor<4xi1>
}"""
    report = located(mlir(text), MISMATCH, iree("--iree-input-demote-i64-to-i32"))
    assert report["failing_phase"] == "input" and "failing_dispatch" not in report


def test_the_issue_says_that_onnxruntime_stands_alone():
    report = located(model(POOL), MISMATCH, iree())
    assert {each["runtime"]: each["agrees_with"] for each in report["opinions"]["others"]} == {
        "onnx-reference": "tool",
        "OpenVINO": "tool",
    }
    assert report["failing_phase"] == "input" and report["precision"]["is_rounding"] is False
    title, text = issue("m.reduced.onnx")
    assert "differs from `IREE` and `onnx-reference`" in title and "wrong results" not in title
    assert "### ONNX Runtime API" in text
