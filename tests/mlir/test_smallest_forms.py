"""Real bugs whose smallest form takes more than deleting ops."""

from pathlib import Path

import pytest

from reducer import Tool, reduce_file
from tests.support.tools import MLIR_OPT, needs_mlir_22

pytestmark = pytest.mark.slow


def reduced(text, tool):
    Path("m.mlir").write_text(text)
    return reduce_file("m.mlir", tool=tool, file_only=True)


def test_a_scalar_op_in_a_body_that_reads_its_index_ends_on_whole_tensors():
    result = reduced(
        """module @acme {
  func.func @acme_step(%x: tensor<8xi32>) -> tensor<8xi32> {
    %y = linalg.generic {indexing_maps = [affine_map<(d) -> (d)>], iterator_types = ["parallel"]} outs(%x : tensor<8xi32>) {
    ^bb0(%v: i32):
      %i = linalg.index 0 : index
      %n = arith.index_cast %i : index to i32
      %p = math.ipowi %v, %n : i32
      linalg.yield %p : i32
    } -> tensor<8xi32>
    return %y : tensor<8xi32>
  }
}""",
        Tool(builtin="iree"),
    )
    assert (result.report["after"]["ops"], result.report["names_left"]) == (1, [])


@needs_mlir_22
def test_the_declared_function_of_a_blamed_call_loses_its_name():
    result = reduced(
        """func.func private @acme_trace(i64)
func.func @acme_step(%x: i64) {
  %debug = arith.constant false
  cf.cond_br %debug, ^trace, ^out
^trace:
  %shown = arith.addi %x, %x : i64
  call @acme_trace(%shown) : (i64) -> ()
  return
^out:
  return
}""",
        Tool(command=(MLIR_OPT, "{}", "--remove-dead-values")),
    )
    assert result.report["names_left"] == [] and result.report["cause_checked"]
