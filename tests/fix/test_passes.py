"""`reducer fix` on MLIR, for which it tries passes that can be run first."""

import subprocess
from pathlib import Path

import pytest

from reducer import Tool, fix_file
from tests.support.tools import MLIR_OPT, needs_mlir_22

pytestmark = pytest.mark.slow
DELINEARIZE = """func.func @main(%x: i32) -> i32 {
  %i = arith.index_cast %x : i32 to index
  %0:2 = affine.delinearize_index %i into (4, 8) : index, index
  %r = arith.index_cast %0#1 : index to i32
  return %r : i32
}"""
LOG10 = """func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = math.log10 %x : tensor<8xf32>
  return %0 : tensor<8xf32>
}"""


@needs_mlir_22
def test_an_expansion_that_is_run_first_makes_the_file_work():
    Path("m.mlir").write_text(DELINEARIZE)
    line = f"{MLIR_OPT} {{}} --convert-to-llvm --reconcile-unrealized-casts | mlir-translate-22 --mlir-to-llvmir"
    report = fix_file("m.mlir", tool=Tool(shell=line)).report
    assert [each["rewrite"] for each in report["changes"]] == ["affine-expand-index-ops"]
    assert "vmvx" in report["checked"]
    assert "define i32 @main" in subprocess.check_output(report["command"]["text"], shell=True, text=True)


def test_it_says_so_if_no_pass_applies():
    Path("m.mlir").write_text(LOG10)
    found = fix_file("m.mlir", tool=Tool(builtin="iree"), file_only=True)
    assert found.output is None and "none of ours applies" in found.report["checked"]
