"""A weight on one long line is reduced as text in memory that is a small multiple of its size."""

import tracemalloc
from pathlib import Path

import pytest

from reducer import Bug, Tool, reduce_file
from tests.support.tools import script

pytestmark = pytest.mark.slow

SIZE = 1_000_000
WEIGHTS = {
    "hex": f'dense<"0x{"AB" * (SIZE // 2)}"> : tensor<{SIZE // 8}xi32>',
    "numbers": f"dense<[{'12, ' * (SIZE // 4)}1]> : tensor<{SIZE // 4 + 1}xi32>",
    "escapes": 'dense<"{}"> : tensor<1x!a.string>'.format("\\0A" * (SIZE // 3)),
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_memory_is_a_small_multiple_of_the_line(work, kind):
    body = f"  %w = arith.constant {WEIGHTS[kind]}\n  %0 = arith.divsi %a, %a : i32\n  return %0 : i32\n"
    Path("m.mlir").write_text(f"func.func @main(%a: i32) -> i32 {{\n{body}}}\n")
    tool = script("tool.sh", '! grep -q divsi "$1" || { echo "error: no division" >&2; exit 1; }')
    tracemalloc.start()
    try:
        result = reduce_file("m.mlir", Bug(), Tool(command=[tool, "{}"], opt_tool="false"), jobs=1, file_only=True)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.report["after"]["ops"] == 1
    assert peak < 50 * SIZE
