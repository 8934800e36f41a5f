"""`reducer fix`, with the real tools."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from oracles.tools.onnxruntime import CPU, load
from reducer import Bug, InputError, Tool, ToolPasses, attach_file, fix_file, triage_files
from strategies.rewrites import table
from strategies.rewrites.base import Rewrite
from tests.locate.support import mlir, model
from tests.support.tools import MLIR_OPT, SAMPLES, needs_mlir_22, reduce, report, run

pytestmark = pytest.mark.slow
ORT = Tool(builtin="onnxruntime")
OLD = '<ir_version: 6, opset_import: ["" : 11]> g (float[N,3] x) => (float[N,3] y) { a = Unsqueeze<axes = [1]>(x) b = Relu(a) y = Squeeze<axes = [1]>(b) }'
NO_KERNELS = "g (int16[N] x, uint32[N] d) => (int16[N] y, uint32[N] z) <int64 axis = {0}> { a = Relu(x) b = Neg(a) y = Relu(b) c = CumSum(d, axis) z = Identity(c) }"


def test_an_optimisers_pattern_is_broken_and_its_setting_given_too():
    onnx.save(onnx.load(SAMPLES / "onnx-optimiser" / "model.onnx"), "m.onnx", save_as_external_data=True, location="w")
    found = fix_file("m.onnx", tool=ORT)
    before, after = (onnx.load(name, load_external_data=False).graph for name in ("m.onnx", found.output))
    assert (before.input, before.output) == (after.input, after.output) and len(after.node) <= len(before.node) + 2
    assert Path("m.fixed.onnx.data").exists() and "SimplifiedLayerNormFusion" in found.report["settings"][0]
    inputs = {
        each.name: np.ones([d.dim_value or 3 for d in each.type.tensor_type.shape.dim], "f") for each in before.input
    }
    want, got = load("m.onnx", "ORT_DISABLE_ALL", CPU)(inputs), load("m.fixed.onnx", "ORT_ENABLE_ALL", CPU)(inputs)
    assert all(np.allclose(got[name], want[name], 1e-3, 1e-3) for name in want)


def test_one_bug_after_another_and_every_like_place():
    found = fix_file(model(NO_KERNELS), tool=ORT).report
    assert sorted((each["rewrite"], sorted(each["places"])) for each in found["changes"]) == [
        ("wider", ["a", "y"]),
        ("wider", ["c"]),
    ]
    assert "at 3 sizes" in found["checked"]
    again = fix_file("m.onnx", tool=ORT, resume=True).report
    assert again["changes"] == found["changes"] and again["runs"] < found["runs"]


def test_an_old_opset_is_the_cure_in_every_verb():
    onnx.save(onnx.parser.parse_model(OLD), "model.onnx")
    said = reduce("model.onnx", "--with", "iree", "--all", "--file-only").stdout
    assert "goes away with opset 17" in said and len(report()["bugs"]) == 1 and report()["remainder"]["passes"]
    line = said.rpartition("works: ")[2].splitlines()[0].split()
    assert "opset 17" in run(*line).stdout and onnx.load("model.fixed.onnx").opset_import[0].version == 17


def test_triage_marks_a_group_with_its_cure():
    file = model("g (int16[2] x) => (int16[2] y) { y = Relu(x) }")
    assert "wider type" in triage_files([file], tool=ORT, jobs=1).report["groups"][0]["cure"]


def test_a_rewrite_that_is_right_only_on_the_searchs_inputs_is_no_fix(monkeypatch):
    monkeypatch.setattr(table, "REWRITES", [Rewrite("wrong", "", lambda site: [site.op("Identity", site.input(0))])])
    np.savez("x.npz", x=np.zeros(4))
    found = fix_file(model("g (double[4] x) => (double[4] y) { y = Asinh(x) }"), tool=ORT, inputs="x.npz")
    assert not found.output and not Path("m.fixed.onnx").exists()
    assert "Asinh" in attach_file(found.report["unfixed"][0]["repro"]).issue


def test_a_model_that_works_needs_no_fix():
    with pytest.raises(ToolPasses, match="nothing to fix"):
        fix_file(model("g (float[2] x) => (float[2] y) { y = Relu(x) }"), tool=ORT)
    with pytest.raises(InputError, match="exclude"):
        fix_file("m.onnx", tool=ORT, cosine=0.9)


def test_a_command_that_gives_no_results():
    tool = Tool(
        shell="! grep -aq Selu {} || { echo 'error: no Selu' >&2; exit 1; }".replace(
            "grep -aq Selu", "grep -aqP '\\x22\\x04Selu'"
        )
    )
    found = fix_file(model("g (float[2] x) => (float[2] y) { y = Selu(x) }"), tool=tool)
    assert "the tool gives no results" in found.report["checked"]
    assert "Selu" not in [node.op_type for node in onnx.load(found.output).graph.node]


@needs_mlir_22
def test_for_mlir_a_pass_is_left_out():
    file = mlir(Path(shutil.copy(Path(__file__).parents[1] / "claims" / "calls.mlir", ".")).read_text())
    run(
        "reducer",
        "fix",
        file,
        "--",
        MLIR_OPT,
        "{}",
        "--pass-pipeline=builtin.module(func.func(cse,tosa-infer-shapes,tosa-to-tensor))",
    )
    found = json.loads(Path("m.fixed.json").read_text())
    assert found["output"] is None and any("leave out tosa-to-tensor" in line for line in found["settings"])


@pytest.mark.parametrize("last", ["y = Add(e, x)", "n = RandomUniformLike(x) y = Add(e, n)"], ids=["plain", "random"])
def test_the_fewest_nodes_stay_in_float32(last):
    file = model(
        """g (float[2,8] x) => (float[2,8] y) <float big = {300000}, float k = {900}> {
        a = Tanh(x) b = Mul(a, k) c = Div(b, big) d = Mul(c, k) e = Sin(d) LAST }""".replace("LAST", last)
    )
    named = onnx.load(file)
    for node in named.graph.node:
        node.name = node.output[0].upper()
    onnx.save(named, file)
    Path("half.py").write_text("""import sys, onnx
sys.path.insert(0, __import__("importlib.util").util.find_spec("onnxruntime").submodule_search_locations[0] + "/transformers")
from float16 import convert_float_to_float16 as convert
onnx.save(convert(onnx.load(sys.argv[1]), keep_io_types=True, node_block_list=open(sys.argv[3]).read().split()), sys.argv[2])""")
    found = fix_file(
        file, Bug(mismatch=True, atol=0.02), Tool(transform=f"{sys.executable} half.py {{}} {{out}} {{exclude}}")
    )
    assert found.report["exclude"] == ["C"] and "Cast" in [node.op_type for node in onnx.load(found.output).graph.node]
