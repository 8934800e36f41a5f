"""The parts of locating that run no compiler."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracles import chain, placeholders
from oracles.oracle import Oracle
from oracles.standalone import compare
from reducer import Bug, Tool
from reducer.reports import naming
from strategies import halving
from strategies.mlir import magnitudes, printer, reader


@given(st.integers(1, 40), st.data())
def test_the_boundary_is_as_near_as_the_unknown_points_allow(size, data):
    first, unknown = data.draw(st.integers(1, size)), data.draw(st.sets(st.integers(1, size)))
    low, high = halving.boundary(0, size, lambda n: None if n in unknown else n >= first)
    assert low < first <= high and set(range(low + 1, high)) <= unknown


@given(st.sets(st.integers(0, 30), min_size=1, max_size=4))
def test_the_fewest_are_just_those_that_are_needed(needed):
    assert halving.fewest(range(31), lambda some: needed <= set(some)) == sorted(needed)


@pytest.mark.parametrize(
    ("line", "stages"),
    [
        ("a {} 2>&1 | b 'x|y' && \\\n c", ["a {} 2>&1", "b 'x|y'", "c"]),
        ("(a {} | b) | c $(d | e)", ["(a {} | b)", "c $(d | e)"]),
        ("a {} || b | c", []),
    ],
)
def test_a_line_is_split_only_at_its_own_joins(line, stages):
    assert [link.text for link in chain.links(line)] == stages


def test_placeholders_stay_one_word_and_spare_the_shells_variables():
    filled = placeholders.fill_shell('t {} "--to={out}" ${out}', "a {out}.onnx", None, {"{out}": "b c"})
    assert filled == """t 'a {out}.onnx' "--to="'b c'"" ${out}"""


def test_results_of_the_same_names_are_compared_by_name():
    one, two = np.ones(2), np.zeros(2)
    assert not compare.differences({"b": two, "a": one}, {"a": one, "b": two}, None, None)
    assert compare.differences({"y": two, "x": one}, {"a": one, "b": two}, None, None)


@pytest.mark.parametrize(
    ("words", "script", "output", "name"),
    [
        (["-m", "tf2onnx.convert"], "", "", "tf2onnx"),
        (["-c", "import sys, onnx, onnxsim; onnxsim.simplify(sys.argv[1])"], "", "", "onnxsim"),
        (["run.py"], "import numpy as np\nfrom openvino import Core", "", "OpenVINO"),
        (["run.py"], "import tvm\nimport yaml", 'File "/v/site-packages/tvm/relax.py", line 3', "tvm"),
        (["run.py"], "import tvm\nimport yaml", "", "run.py"),
    ],
)
def test_a_tool_is_never_called_python(work, words, script, output, name):
    (work / "run.py").write_text(script)
    with Oracle.open(Bug(), Tool(command=("env", "A=1", sys.executable, *words, "{}")), "ONNX") as oracle:
        assert naming.of_tool(oracle.runner, output) == name


def test_a_size_is_lowered_in_types_bounds_and_constants_alike():
    text = b"""#map = affine_map<() -> (4096)>
%0 = "arith.constant"() <{value = 4096 : index}> : () -> index
%1 = "t.loop"(%0) <{bound = #map, scale = 4096.0 : f32}> : (index) -> tensor<4096x3xi32>"""
    module = reader.parse(text)
    assert magnitudes.large(module) == [4096]
    lowered = printer.show(magnitudes.lowered(module, 4096, 70)).text
    assert lowered.count("70") == 3 and "4096.0" in lowered
