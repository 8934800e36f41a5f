"""A mark planted anywhere in a program is gone from its whole bundle, or announced."""

import json
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reducer import Bug, Tool, reduce_file
from reducer.attach import bundle
from reducer.reports import remains
from reducer.stored import report as reports
from tests.support.marks import Marks, marked_mlir, marked_onnx
from tests.support.onnx_models import parse
from tests.support.tools import IREE_OPT, script

pytestmark = pytest.mark.slow
FAIL = "{ echo 'error: no good' >&2; exit 1; }; exit 0"


def bundled(name, content, needs, **options):
    """The report, the rows that `attach` prints, and all of the bundle but the user's own script."""
    (file := Path(tempfile.mkdtemp(dir="."), name)).write_bytes(content)
    tool = script(str(file.with_name("tool.sh")), " && ".join([*(f'grep -aq -e "{n}" "$1"' for n in needs), FAIL]))
    result = reduce_file(file, Bug(), Tool(command=(tool, "{}"), opt_tool=IREE_OPT), jobs=1, file_only=True, **options)
    made = bundle.make(result.output, None, None)
    shared = (path for path in made.folder.rglob("*") if path.is_file() and path.name != "tool.sh")
    return result.report, dict(made.rows()), b"\n".join(map(Path.read_bytes, shared))


@pytest.mark.parametrize("name", ["m.mlir", "m.onnx"])
@pytest.mark.parametrize("max_time", [1e-6, None])  # with no time, every mark stays and has to be announced
@settings(max_examples=2)
@given(data=st.data())
def test_each_mark_is_gone_or_announced(work, name, max_time, data):
    marks = Marks(data.draw(st.integers(0, 1 << 16)))
    content = marked_mlir(marks).encode() if name == "m.mlir" else marked_onnx(marks).SerializeToString()
    words = sorted({f"{marks.word}_{n}" for n in range(marks.count + 1) if _holds(content, f"{marks.word}_{n}")})
    needs = data.draw(st.lists(st.sampled_from(words), min_size=1, max_size=2, unique=True))
    report, rows, shared = bundled(name, content, needs, max_time=max_time)
    announced = "; ".join(report["names_left"]).encode()
    left = [word for word in words if _holds(shared, word)]
    assert left and [word for word in left if not _holds(announced, word)] == []
    assert rows["Names"].startswith("these remain")
    if marks.are_in(shared.replace(marks.word.encode(), b"")):
        assert rows["Weights"].startswith("original values remain")


def _holds(content, word):
    return re.search(re.escape(word.encode()) + rb"(?!\d)", content)


def test_a_small_weight_and_a_string_that_the_bug_needs(work):
    text = b"""func.func @main(%a: tensor<2xi8>) -> tensor<2xi8> {
      %w = arith.constant dense<[17, -93]> : tensor<2xi8>
      %0 = arith.muli %a, %w {layer = "acme/fc1"} : tensor<2xi8>
      return %0 : tensor<2xi8> }"""
    _, rows, _ = bundled("m.mlir", text, ["acme", "-93"])
    assert "in arith.constant" in rows["Weights"] and "'acme/fc1'" in rows["Names"]


def test_weights_in_attributes_go_or_are_announced(work):
    text = "g (float[1,2] x) => (float[1,1] y) { y = ai.onnx.ml.LinearRegressor<coefficients = [0.731, -1.2]>(x) }"
    _, rows, shared = bundled("m.onnx", parse(text).SerializeToString(), ["LinearRegressor"], max_time=1e-6)
    assert b"0.731" in shared and "coefficients of LinearRegressor" in rows["Weights"]
    _, rows, shared = bundled("m.onnx", parse(text).SerializeToString(), ["LinearRegressor"])
    assert b"0.731" not in shared and rows["Weights"] == "none of the original values remain"


def test_a_report_without_a_comparison_proves_nothing():
    stored = Path(__file__).parents[1] / "stored/format-1/1a56170/done.json"
    assert json.loads(stored.read_text())["weights_left"] == []
    assert [text[:13] for _, text in remains.rows(reports.read(stored))] == ["we can't tell"]


def test_the_words_of_a_dialect_that_the_tool_lacks_are_the_owners(work):
    _, rows, _ = bundled("m.mlir", b'"acme.rank"() {how = #acme<boosted>} : () -> ()', ["rank.*boosted"])
    assert "the op 'acme.rank'" in rows["Names"] and "the word 'boosted'" in rows["Names"]
