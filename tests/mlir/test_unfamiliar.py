"""Dialects of which the strategies know nothing, under the real tools."""

import json
import random
import re
from pathlib import Path

import pytest

from benchmarks.wide import mlir_cases, worker
from reducer import Tool, reduce_file
from tests.support.tools import IREE_OPT, MLIR_OPT, needs_mlir_22, reduce, report

pytestmark = [pytest.mark.slow, needs_mlir_22]

CLAUSES = """
omp.private {type = private} @own : i32
omp.declare_reduction @sum : f32 init {
^bb0(%a: f32):
  %z = llvm.mlir.constant(0.0 : f32) : f32
  omp.yield(%z : f32)
} combiner {
^bb0(%a: f32, %b: f32):
  %s = llvm.fadd %a, %b : f32
  omp.yield(%s : f32)
} atomic {
^bb0(%a: !llvm.ptr, %b: !llvm.ptr):
  omp.yield
}
omp.critical.declare @unused
llvm.func @declared(f32)
llvm.func @total(%i: !llvm.ptr, %x: !llvm.ptr, %y: !llvm.ptr, %n: i32) {
  omp.taskloop grainsize(%n : i32) private(@own %i -> %pi : !llvm.ptr)
      reduction(@sum %x -> %px, @sum %y -> %py : !llvm.ptr, !llvm.ptr) {
    omp.loop_nest (%k) : i32 = (%n) to (%n) step (%n) {
      llvm.store %k, %pi : i32, !llvm.ptr
      omp.yield
    }
  }
  llvm.return
}
"""


def test_clauses_regions_and_symbols_go_under_a_translator():
    Path("model.mlir").write_text(CLAUSES)
    reduce("model.mlir", "--file-only", "--", "mlir-translate-22", "--mlir-to-llvmir", "{}")
    left = Path("model.reduced.mlir").read_text()
    assert report()["after"]["ops"] <= 8
    assert len(re.findall(r"omp.taskloop reduction\(@\w+ %\w+ -> %\w+ :", left)) == 1
    assert not re.search(r'"omp\.|private|atomic|critical|grainsize', left)


def test_a_required_group_stays_though_the_verifier_lets_it_go():
    Path("model.mlir").write_text("""func.func @f(%view: !hal.buffer_view, %n: index) -> tensor<?xf32> {
        %t = hal.tensor.import %view : !hal.buffer_view -> tensor<?xf32>{%n}  return %t : tensor<?xf32> }""")
    result = reduce_file("model.mlir", lambda file: "tensor.import" in file.read_text(), Tool(opt_tool=IREE_OPT))
    assert re.search(r"hal.tensor.import %\w+ : !hal.buffer_view", result.text)


def test_the_repro_goes_on_from_the_ir_that_the_failing_pass_is_given():
    Path("model.mlir").write_text("""func.func @f(%x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
        %e = tensor.empty() : tensor<4xf32>
        %t = linalg.fill ins(%x : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
        return %t, %t : tensor<4xf32>, tensor<4xf32> }""")
    passes = (
        "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
        "--buffer-results-to-out-params=hoist-static-allocs modify-public-functions",
    )
    # The strategy `buffers` would reach one op in another way.
    reduce("model.mlir", "--crash", "--file-only", "--skip", "buffers", "--", MLIR_OPT, "{}", *passes)
    assert report()["after"]["ops"] == 1
    assert "memref.alloc" in Path("model.reduced.mlir").read_text()
    assert report()["cause_checked"] is not False


def test_what_is_left_of_a_file_that_no_tool_reads_is_printed_in_custom_syntax():
    Path("model.mlir").write_text("""
        "func.func"() <{function_type = (f32) -> f32, sym_name = "f"}> ({
        ^bb0(%x: f32):
          %a = "unheard.of"(%x) : (f32) -> f32
          %y = "math.erf"(%a) : (f32) -> f32
          "func.return"(%y) : (f32) -> ()
        }) : () -> ()""")
    assert "= math.erf %arg0" in reduce_file("model.mlir", lambda file: "math.erf" in file.read_text()).text


def test_some_of_the_wide_corpus_ends_at_the_known_size(monkeypatch, capsys):
    Path("programs").mkdir()
    for name in ("firmware.mlir", "logic.mlir"):
        Path("programs", name).write_text((mlir_cases.PROGRAMS / name).read_text())
    cases = mlir_cases.cases(mlir_cases.programs(Path("programs"), MLIR_OPT, Path()), 3, random.Random(0), Path.cwd())
    monkeypatch.setattr("sys.stdin", [json.dumps(case) for case in cases if case["known"]])
    monkeypatch.setattr(worker, "count_checks", lambda _: None)
    worker.main()
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [row["kept"] and row["ops"] <= row["known"] for row in rows] == [True] * 3
