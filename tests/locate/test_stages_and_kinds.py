"""The stage of a pipe that fails, and the kinds of bug that come of size or chance, with LLVM 22."""

import shutil
import subprocess
from pathlib import Path

import pytest

from reducer import Bug, Tool
from tests.locate.support import ALL, issue, located, mlir, rows
from tests.support.tools import reduce, script

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("llvm")]

GPU_ONLY = """llvm.func @f(%x: i32) -> i32 {
  %t = llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.tid.x"() : () -> i32
  %y = llvm.mul %t, %x : i32
  llvm.return %y : i32
}"""
UNROLLED = """func.func private @other()
func.func @f(%m: memref<?xf32>, %x: f32) {
  affine.for %i = 0 to 900000 {
    affine.store %x, %m[%i] : memref<?xf32>
  }
  return
}"""


@pytest.mark.skipif(not shutil.which("llvm-reduce-22"), reason="needs Debian's llvm-22")
def test_llvm_ir_that_a_later_stage_refuses_goes_to_llvm_reduce():
    line = "mlir-opt {} | mlir-translate --mlir-to-llvmir | llc -mtriple=x86_64 -o /dev/null"
    stage = located(mlir(GPU_ONLY), Bug(), Tool(shell=line))["failing_stage"]
    assert (stage["number"], stage["of"], stage["reduced_by"]) == (3, 3, "llvm-reduce")
    text = Path(stage["input"]).read_text()
    assert "sreg.tid.x" in text and " mul " not in text
    assert (
        "Cannot select"
        in subprocess.run(stage["alone"].format(stage["input"]), shell=True, capture_output=True, text=True).stderr
    )
    assert "One pass" not in rows()
    assert "`llc`" in issue("m.reduced.mlir")[0]


def test_the_file_between_two_links_of_a_chain_is_saved():
    check = script("check", 'if grep -q scf.for "$1"; then echo "error: a loop" >&2; exit 1; fi')
    line = f"mlir-opt {{}} --lower-affine -o mid.mlir && {check} mid.mlir && echo done"
    stage = located(mlir(UNROLLED), Bug(), Tool(shell=line))["failing_stage"]
    assert (stage["number"], stage["alone"]) == (2, "./check {}")
    assert "scf.for" in Path(stage["input"]).read_text() and not Path("mid.mlir").exists()


def test_a_loop_that_takes_too_much_memory_to_unroll_gets_its_pass_and_fewer_trips(monkeypatch):
    monkeypatch.setattr("reducer.search.threshold._SHORTEST_TIME_LIMIT", 30)  # The machine may be busy.
    command = (
        "mlir-opt",
        "{}",
        "--pass-pipeline=builtin.module(func.func(affine-loop-unroll{unroll-factor=-1}))",
        "-o",
        "/dev/null",
    )
    report = located(mlir(UNROLLED), Bug(out_of_memory=0.2), Tool(command=command), skip=set(ALL) - {"functions"})
    (threshold,) = report["thresholds"]
    assert threshold["passes_at"] < threshold["now"] < threshold["was"] == 900_000
    text = Path("m.reduced.mlir").read_text()
    assert f"to {threshold['now']} " in text and "other" not in text
    assert report["failing_pass"] == "affine-loop-unroll"
    assert "runs out of memory in `affine-loop-unroll`" in issue("m.reduced.mlir")[0]


def test_output_that_varies_gets_its_pass():
    """No pass of this release is known to vary, so this one stamps the IR with its process id."""
    tool = script(
        "toy-opt",
        """case "$*" in *--stamp*) ;; *) exec mlir-opt "$@";; esac
ir=$(cat "$1") all=$*
dump() { case "$all" in *print-ir*) printf "// -----// IR Dump $1 P ($2) ('builtin.module' operation) //----- //\\nmodule {\\n  %s\\n}\\n" "$(echo $ir)" >&2;; esac; }
dump Before idle; dump After idle; dump Before stamp; ir=$(echo "$ir" | sed "s/900000/$$/"); dump After stamp
echo "$ir" """,
    )
    report = located(mlir(UNROLLED), Bug(nondeterministic=True), Tool(command=(tool, "{}", "--stamp")))
    assert (report["summary"], report["failing_pass"]) == ("two runs differ in what they print", "stamp")
    assert "is not deterministic" in issue("m.reduced.mlir")[0]


def test_steady_output_is_no_bug():
    line = "mlir-opt {} -o a.mlir; date +%N >&2"
    said = reduce(mlir(UNROLLED), "--nondeterministic", "--shell", line, "--tries", 1, status=1).stderr
    assert "6 runs print and write the same" in said
