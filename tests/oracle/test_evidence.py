"""Pins and controls, in whole reductions that would end on another bug, or on none, without them."""

import re
from pathlib import Path

import onnx
import pytest

from oracles.oracle import Oracle
from oracles.outcome import Verdict
from oracles.sampling import StackSampler
from oracles.spec import Bug, Tool
from tests.support.tools import IREE_OPT, MLIR_OPT, asked, chain, needs_mlir_22, reduce, report, script

pytestmark = pytest.mark.slow
QUICK = ("-j", 1, "--file-only")
VMVX = "iree-compile {} --iree-hal-target-backends=vmvx -o m.vmfb && iree-run-module --module=m.vmfb --device=local-sync --function=main"


def model(body, opset=19):
    text = f'<ir_version: 8, opset_import: ["" : {opset}]> g (float[1,1,8,8] x) => (float[1,1,N,M] y) {{ a = Relu(x) {body} y = Neg(b) }}'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    return "model.onnx"


def shell_tool(body):
    return "--opt-tool", IREE_OPT, "--", script("tool", body), "{}"


def test_a_quoted_word_that_is_no_name_is_part_of_the_bug(work):
    file = model("b = MaxPool<kernel_shape = [2,2], dilations = [2,2], ceil_mode = 1>(a)")
    body = """for a in dilations ceil_mode; do grep -q $a "$1" && { echo "ValueError: bad attribute '$a'" >&2; exit 1; }; done; exit 0"""
    reduce(file, *QUICK, "--", script("tool", body), "{}")
    assert "dilations" in Path("model.reduced.onnxtxt").read_text()
    assert "ceil_mode" not in Path("model.reduced.onnxtxt").read_text()


def test_the_form_of_an_op_is_pinned_whatever_the_wording(work):
    file = model('pads = Constant<value = int64[8] {0,0,1,1,0,0,1,1}>() b = Pad<mode = "wrap">(a, pads)')
    reduce(file, *QUICK, "--", script("tool", '! grep -q Pad "$1" || { echo "No rule for Pad" >&2; exit 1; }'), "{}")
    assert "wrap" in Path("model.reduced.onnxtxt").read_text()
    assert "the attributes of Pad" in report()["pinned_by"]


@pytest.mark.parametrize("start", ["INFO: mycc 1.2 starting", "ERROR: no plug-in found, going on without"])
def test_a_line_that_an_empty_run_prints_too_is_not_the_failure(work, start):
    body = f"""echo "{start}" >&2
grep -q math.erf "$1" && {{ echo "lowering of erf failed" >&2; echo "Giving up." >&2; exit 1; }}
grep -q math.exp "$1" || {{ echo "nothing to compile" >&2; echo "Giving up." >&2; exit 1; }}"""
    reduce(chain(6, 4), *QUICK, *shell_tool(body))
    assert (report()["summary"], report()["after"]["ops"]) == ("lowering of erf failed", 1)
    assert "math.erf" in Path("model.reduced.mlir").read_text()


def test_a_line_that_a_passing_run_prints_leaves_the_pin(work):
    body = """grep -q math.sin "$1" && echo "lowering sines" >&2
! grep -q math.erf "$1" || { echo "erf went wrong" >&2; exit 1; }"""
    reduce(chain(8, 7), *QUICK, *shell_tool(body))
    assert report()["after"]["ops"] == 1


def test_the_exit_status_is_pinned_and_a_silent_failure_is_called_weak(work):
    done = reduce(
        chain(6, 4), *QUICK, *shell_tool('grep -q math.erf "$1" && exit 3; grep -q math "$1" && exit 4; exit 0')
    )
    assert "math.erf" in Path("model.reduced.mlir").read_text()
    assert f"Not confirmed to be the same bug: {report()['weak_pin']}" in done.stdout
    assert "verified" not in done.stdout.lower()


def test_a_mistake_in_the_command_is_no_bug_of_the_input(work):
    done = reduce(chain(3, 1), "--", IREE_OPT, "{}", "--pass-pipeline=func.func(cse)", status=1)
    assert "on an empty program" in done.stderr
    assert "pass manager" in done.stderr
    assert not Path("model.reduced.mlir").exists()


def test_an_expected_error_that_does_not_come_has_no_repro(work):
    Path("model.mlir").write_text("func.func @f() {\n  // expected-error @below {{it is wrong}}\n  return\n}\n")
    done = reduce("model.mlir", "--", IREE_OPT, "{}", "--verify-diagnostics", status=1)
    assert "on an empty program" in done.stderr


def test_a_crash_that_needs_no_input_is_still_a_bug(work):
    done = reduce(chain(3, 1), *QUICK, *shell_tool("kill -SEGV $$"))
    assert "needs no input" in done.stdout


def test_the_command_s_own_inputs_keep_the_signature(work):
    Path("model.mlir").write_text("""func.func @main(%a: tensor<?xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %d = tensor.dim %a, %c0 : tensor<?xf32>
  %ok = arith.cmpi eq, %d, %c4 : index
  cf.assert %ok, "wrong size"
  %1 = math.exp %b : tensor<4xf32>
  return %1 : tensor<4xf32>
}""")
    reduce("model.mlir", *QUICK, "--shell", f"{VMVX} --input=3xf32=1 --input=4xf32=2")
    assert re.search(r"@main\(%\w+: tensor<\?xf32>, %\w+: tensor<4xf32>\)", Path("model.reduced.mlir").read_text())


@needs_mlir_22
def test_the_minimal_command_keeps_the_lowering_that_the_bug_is_about(work):
    Path("model.mlir").write_text("""func.func @f(%x: f32) -> f32 {
  %0 = arith.addf %x, %x : f32
  %1 = math.erf %0 : f32
  return %1 : f32
}""")
    reduce("model.mlir", "--shell", f"{MLIR_OPT} {{}} --cse --convert-to-llvm | mlir-translate-22 --mlir-to-llvmir")
    assert "convert-to-llvm" in " ".join(report()["minimal_command"])
    assert "--cse" not in " ".join(report()["minimal_command"])


def test_a_failure_that_our_edit_made_is_not_offered(work):
    body = """grep -q math.erf "$1" && grep -q math.sin "$1" && { echo "error: erf after sin" >&2; exit 1; }
! grep -q math "$1" || { echo "error: wrong number of ops" >&2; exit 1; }"""
    reduce(chain(6, 4), *QUICK, *shell_tool(body))
    assert report()["other_failures"] == []


@needs_mlir_22
def test_a_hang_is_pinned_by_its_stage_and_pass(work, monkeypatch):
    looks, look = [], StackSampler.__call__
    monkeypatch.setattr(StackSampler, "__call__", lambda *shown: looks.append(shown[2]) or look(*shown))
    Path("model.mlir").write_text("""func.func @f(%m: memref<4xf32>, %x: f32) {
  affine.for %i = 0 to 100000000 {
    affine.store %x, %m[0] : memref<4xf32>
  }
  return
}""")
    unroll = "--pass-pipeline='builtin.module(func.func(affine-loop-unroll{unroll-factor=-1}))'"
    with Oracle.open(Bug(hang=1), Tool(shell=f"cat {{}} | {MLIR_OPT} {unroll} | wc"), "MLIR") as oracle:
        for _ in range(12):  # this pass spends most of its time in malloc, where a sample is spoiled
            if (pin := asked(oracle, "model.mlir").failure).stuck_at:
                break
        assert (pin.stuck_in, len(pin.stuck_at)) == ("mlir-opt-22", 2)
        assert looks.count(looks[-1]) < 50  # the tool goes on after its dump, and is not waited for
    with Oracle.open(Bug(hang=0.5), Tool(shell=f"{MLIR_OPT} --version | sleep 99"), "MLIR") as oracle:
        assert asked(oracle.pinned(pin), "model.mlir").verdict is Verdict.OTHER_FAILURE


@needs_mlir_22
def test_we_never_make_a_loop_endless(work):
    Path("model.mlir").write_text("""func.func @main() -> i32 {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %odd = arith.constant 7 : i32
  %r = scf.while (%i = %zero) : (i32) -> i32 {
    %c = arith.cmpi ne, %i, %odd : i32
    scf.condition(%c) %i : i32
  } do {
  ^bb0(%j: i32):
    %k = arith.addi %j, %two : i32
    scf.yield %k : i32
  }
  %twice = arith.muli %r, %two : i32
  return %twice : i32
}""")
    line = f"{MLIR_OPT} {{}} --convert-scf-to-cf --convert-to-llvm | mlir-runner-22 -e main --entry-point-result=i32"
    reduce("model.mlir", *QUICK, "--hang", 1.5, "--shell", line)
    text = Path("model.reduced.mlir").read_text()
    assert all(part in text for part in ("arith.cmpi", "arith.addi", "constant 7"))
    assert "the loop conditions" in report()["pinned_by"]


@pytest.mark.parametrize(
    "size",
    [
        "s = Cast<to = 7>(to)",
        "c = Constant<value = bool {1}>() s = If(c) <then_branch = t () => (int64[3] a) { a = Cast<to = 7>(to) }, else_branch = e () => (int64[3] b) { b = Cast<to = 7>(to) }>",
    ],
)
def test_a_failure_on_sizes_that_we_made_up_is_no_bug(work, size):
    text = f'<ir_version: 8, opset_import: ["" : 18]> g (float[3,7] x, int32[3] to) => (float[A,B,C] y) {{ {size} y = Reshape(x, s) }}'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    assert "that we made up for 'to'" in reduce("model.onnx", "--with", "onnxruntime", status=1).stderr
