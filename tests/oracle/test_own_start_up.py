"""Under `--hang`, only the tool's own time counts: in a reduction, and in a bundle's replay."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest

from oracles import warm
from oracles.oracle import Oracle
from oracles.process import End, Limits
from oracles.standalone.failure import Failure
from reducer import Bug, Tool
from reducer.attach import script as bundle_script
from reducer.attach.portable import Portable
from reducer.attach.privacy import Privacy
from tests.support.tools import BIN, asked, reduce, report, run, script

HEAD = '<ir_version: 8, opset_import: ["" : 17]>'
RELU = f"{HEAD} g (float[4] x) => (float[4] y) {{ y = Relu(x) }}"
ENDLESS = f"""{HEAD} g (float[4] x) => (float[4] y) <int64 n = {{1000000000000}}, bool go = {{1}}> {{
  y = Loop(n, go, x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {{ d = Identity(c) w = Neg(v) }}>
}}"""


def saved(text, name):
    onnx.save(onnx.parser.parse_model(text), name)
    return name


@pytest.mark.parametrize(("line", "end"), [("import slow", End.EXITED), ("import time; time.sleep(99)", End.TIMED_OUT)])
def test_an_import_does_not_count_and_the_tools_work_does(work, monkeypatch, line, end):
    Path("slow.py").write_text("import time\ntime.sleep(1.5)\n")
    monkeypatch.setenv("PYTHONPATH", str(work))
    pool = warm.Pool(Path(sys.executable), ["numpy", "-onnxruntime"])
    tool = f"OPTIONS = {{}}\ndef load(model):\n    {line}"
    done = pool.run(["run_model", tool, "model"], Limits(1, times_tool_alone=True), work, work)
    pool.close()
    assert done.end is end and done.ok == (end is End.EXITED)


def test_a_small_model_is_no_hang_of_onnxruntime():
    with Oracle.open(Bug(hang=0.02), Tool(builtin="onnxruntime"), "ONNX") as oracle:
        assert asked(oracle, saved(RELU, "m.onnx")).passes


@pytest.mark.slow
def test_a_bundle_shows_a_hang_and_not_our_start_up(work):
    reduce(saved(ENDLESS, "m.onnx"), "--with", "onnxruntime", "--hang", 0.3, "--file-only")
    assert report("m.reduced.json")["failure"]["kind"] == "hang"
    run("reducer", "attach", "m.reduced.onnx")
    slow_python = script("python.sh", f'sleep 1; exec {sys.executable} "$@"')
    variables = {**os.environ, "PYTHON": str(work / slow_python)}
    replay = ["bash", "m.reduced.repro/repro.sh"]
    assert subprocess.run(replay, env=variables).returncode == 0
    healthy = onnx.load("m.reduced.onnx")
    del healthy.graph.node[:]
    del healthy.graph.output[:]
    healthy.graph.node.append(onnx.helper.make_node("Constant", [], ["one"], value_float=1.0))
    healthy.graph.output.append(onnx.helper.make_tensor_value_info("one", onnx.TensorProto.FLOAT, []))
    onnx.save(healthy, "healthy.onnx")
    assert subprocess.run([*replay, "healthy.onnx"], env=variables).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(("compiler", "status"), [("exit 0", 1), ("exec sleep 99", 0)])
def test_a_replay_of_iree_times_the_compiler_and_not_the_importers_imports(work, compiler, status):
    stage, tools = work / "bundle", work / "bin"
    stage.mkdir()
    tools.mkdir()
    saved(RELU, str(stage / "repro.onnx"))
    privacy = Privacy.of([])
    with Oracle.open(Bug(hang=0.5), Tool(builtin="iree"), "ONNX") as oracle:
        recipe = bundle_script.Recipe.of(oracle, "repro.onnx", False, Portable(oracle.env, privacy, stage), stage)
        failure = Failure("hang", "no exit within 0.5 s", stage="compile")
        bundle_script.write(stage / "repro.sh", recipe, oracle, failure, ["repro.onnx"], 1, privacy)
    script(tools / "iree-compile", compiler)
    slow_python = script("python.sh", f'sleep 1; exec {sys.executable} "$@"')
    variables = {**os.environ, "PATH": f"{tools}:{BIN}:{os.environ['PATH']}", "PYTHON": str(work / slow_python)}
    assert subprocess.run(["bash", stage / "repro.sh"], env=variables).returncode == status
