"""Real messages of each tool: the spellings of one program are the same bug, and two programs are not."""

import importlib.util
import sys

import pytest

from oracles import warm
from reducer import Tool
from tests.messages import corpus, pairs
from tests.support.tools import MLIR_OPT, needs_mlir_22

pytestmark = pytest.mark.slow
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs the test-torch extra")
# onnx's evaluator passes on NumPy's exception and does not name the op, so these pairs differ only in their numbers.
ALIKE_IN_WORDS = {"onnx-reference": [{"gather index", "top k"}, {"softmax axis", "unique"}]}
CONVERTER = Tool(command=(sys.executable, "-c", corpus.CONVERTER, "{}"))


def first(programs, count):
    return dict(list(programs.items())[:count])


@pytest.mark.parametrize(
    ("programs", "tool", "failing"),
    [
        pytest.param(corpus.ONNX, Tool(builtin="onnxruntime"), 26, id="onnxruntime"),
        pytest.param(corpus.ONNX, Tool(builtin="openvino"), 19, id="openvino"),
        pytest.param(corpus.ONNX, Tool(builtin="onnx-checker"), 19, id="onnx-checker"),
        pytest.param(corpus.ONNX, Tool(builtin="onnx-reference"), 16, id="onnx-reference"),
        pytest.param(corpus.IREE, Tool(builtin="iree"), 4, id="iree"),
        pytest.param(corpus.MLIR_OPT, Tool(command=(MLIR_OPT, "{}")), 10, id="mlir-opt", marks=needs_mlir_22),
        pytest.param(corpus.TORCH, Tool(builtin="iree"), 4, id="iree-turbine", marks=needs_torch),
        pytest.param(corpus.MORE_ONNX, Tool(builtin="onnxruntime"), 10, id="more onnxruntime"),
        pytest.param(corpus.MORE_ONNX, Tool(builtin="openvino"), 9, id="more openvino"),
        pytest.param(first(corpus.MORE_ONNX, 6), Tool(builtin="iree"), 5, id="iree from onnx"),
        pytest.param(first(corpus.MORE_ONNX, 5), CONVERTER, 3, id="version converter"),
        pytest.param(corpus.STABLEHLO, Tool(builtin="xla"), 3, id="xla"),
        pytest.param(corpus.MORE_TORCH, Tool(builtin="torch-onnx"), 3, id="torch-onnx", marks=needs_torch),
    ],
)
def test_each_pair_is_judged_rightly(programs, tool, failing, monkeypatch):
    monkeypatch.setattr(warm, "keeps_idle_workers", True)
    found = pairs.all_judged(programs, tool)
    assert len(found) == failing
    assert list(pairs.mistakes(found, ALIKE_IN_WORDS.get(tool.builtin, []))) == []
