"""Whole reductions on the real compilers, each of which could end on another bug."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.tools import SAMPLES, needs_mlir_22, reduce, report

pytestmark = pytest.mark.slow


def sample(name):
    case = json.loads((SAMPLES / name / "case.json").read_text())
    reduce(SAMPLES / name / case["input"], "-o", "model.reduced.mlir", "--file-only", *case["arguments"])
    assert report()["verified"]
    assert report()["after"]["ops"] <= case["max_ops"] < report()["before"]["ops"] / 5
    return Path("model.reduced.mlir").read_text()


def test_an_unsupported_op_keeps_its_form_and_opset(work):
    text = sample("expand")
    assert re.search(r'onnx.Expand".*\[\?\],si64', text)
    assert "opset_version = 21" in text
    assert "tagger" not in text
    assert report()["weights_left"] == []


def test_a_constant_subgraph_is_folded(work):
    assert "dense<[0, 0, -1, -1, 0, 0, 1, 1]>" in sample("negative-padding")


def test_a_poor_lowering_keeps_the_sizes_of_its_view(work):
    text = sample("reshape")
    assert "transpose" not in text
    assert all(part in text for part in ("aten.size.int", "constant.int 4", "constant.int 8", "?,?,32"))


def test_emits_looks_in_each_phase_of_the_built_in_iree(work):
    done = reduce(SAMPLES / "reshape/model.mlir", "-o", "out.mlir", "--emits", "tensor.reshape", "--file-only")
    assert "--compile-to=input shows the bug" in done.stderr


@needs_mlir_22
def test_a_slice_keeps_its_open_size(work):
    assert "dense<[-1, " in sample("two-passes")


@needs_mlir_22
def test_a_crash_stays_at_its_place(work):
    sample("crash")
    assert report()["failure"]["signal"] == 11
    assert any("promoteBufferResultsToOutParams" in frame["name"] for frame in report()["failure"]["frames"])


def test_small_constant_operands_of_an_unsupported_op_stay(work):
    x, scales, y = (f"!torch.vtensor<[{dims}],f32>" for dims in ("1,1,4,4", "4", "1,1,2,2"))
    Path(
        "model.mlir"
    ).write_text(f"""func.func @f(%x: {x}) -> {y} attributes {{torch.onnx_meta.opset_version = 18 : si64}} {{
      %none = torch.constant.none
      %k = torch.operator "onnx.Constant"() {{torch.onnx.value = dense<[1.0, 1.0, 0.5, 0.5]> : tensor<4xf32>}} : () -> {scales}
      %a = torch.operator "onnx.Relu"(%x) : ({x}) -> {x}
      %y = torch.operator "onnx.Resize"(%a, %none, %k) {{torch.onnx.antialias = 1 : si64, torch.onnx.mode = "linear"}} : ({x}, !torch.none, {scales}) -> {y}
      return %y : {y} }}""")
    reduce("model.mlir", "--oracle", "failed to legalize", "--file-only")
    text = Path("model.reduced.mlir").read_text()
    assert "Relu" not in text
    assert all(part in text for part in ("antialias = 1", '"linear"', "5.000000e-01"))


def test_wrong_numbers_end_at_the_op_with_its_inputs(work):
    t = "tensor<4x8xf32>"
    Path("model.mlir").write_text(f"""func.func @forward(%x: {t}, %n: i32) -> ({t}, i32) {{
      %k = arith.constant dense<5.0> : {t}
      %a = math.sin %x : {t}
      %b = math.powf %a, %k : {t}
      %c = arith.addf %b, %x : {t}
      return %c, %n : {t}, i32 }}""")
    done = reduce("model.mlir", "--mismatch", "--file-only")
    assert report()["after"]["ops"] == 1
    assert re.search(r"expected -[\d.e-]+, got nan", done.stdout)
    assert np.load("model.reduced.inputs.npz")["arg0"].min() < 0


@needs_mlir_22
def test_a_command_is_compared_with_its_reference(work):
    Path("model.mlir").write_text("""func.func @main() -> i32 {
      %one = arith.constant 1 : i32
      %cap = arith.constant 40 : i32
      %r:3 = scf.while (%i = %one) : (i32) -> (i32, i32, i32) {
        %c = arith.cmpi slt, %i, %cap : i32
        %w = scf.if %c -> i32 { %k = arith.addi %i, %i : i32
          scf.yield %k : i32 } else { scf.yield %cap : i32 }
        scf.condition(%c) %w, %w, %i : i32, i32, i32
      } do { ^bb0(%a: i32, %b: i32, %d: i32): scf.yield %b : i32 }
      %s = arith.muli %r#2, %cap : i32
      %t = arith.xori %s, %one : i32
      return %t : i32 }""")
    line = "mlir-opt-22 model.mlir %s --convert-scf-to-cf --convert-to-llvm | mlir-runner-22 -e main --entry-point-result=i32"
    reduce(
        "model.mlir",
        "--mismatch",
        "--shell",
        line % "--canonicalize",
        "--reference",
        line % "",
        "--file-only",
        "--skip",
        "reuse,stubs,numbers",
    )
    text = Path("model.reduced.mlir").read_text()
    assert "@main()" in text
    assert "scf.if" in text
    assert "xori" not in text


@needs_mlir_22
@pytest.mark.parametrize("flag", ["--oracle=null operand", "--crash"])
def test_the_right_kind_of_failure_is_asked_for(work, flag):
    done = reduce(
        SAMPLES / "two-passes/model.mlir",
        "-o",
        "o.mlir",
        flag,
        "--tries",
        1,
        "--",
        "mlir-opt-22",
        "{}",
        "--tosa-infer-shapes",
        "--tosa-to-tensor",
        status=1,
    )
    assert "fails in another way" in done.stderr
