"""Under `--hang`, only the tool's own time counts: in a reduction, and in a bundle's replay."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

from oracles import warm
from oracles.oracle import Oracle
from oracles.process import End, Limits
from oracles.standalone.failure import Failure
from reducer import Bug, Tool
from reducer.bundle import script as bundle_script
from reducer.bundle.portable import Portable
from reducer.bundle.privacy import Redactor
from tests.support.tools import BIN, asked, script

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


def replayed(tool, model, stage):
    """The exit status of a bundle's script for a hang of half a second, under a Python that takes longer to start."""
    bundle = Path("bundle").absolute()
    bundle.mkdir()
    saved(model, str(bundle / "repro.onnx"))
    np.savez(bundle / "inputs.npz", x=np.ones(4, np.float32))
    privacy = Redactor.of([])
    with Oracle.open(Bug(hang=0.5), Tool(builtin=tool), "ONNX") as oracle:
        portable = Portable(oracle.env, privacy, bundle)
        recipe = bundle_script.Recipe.of(oracle, "repro.onnx", portable, bundle, has_inputs=oracle.runner.needs_inputs)
        failure = Failure("hang", "no exit within 0.5 s", stage=stage)
        bundle_script.write(bundle / "repro.sh", recipe, oracle, failure, ["repro.onnx", "inputs.npz"], 1, privacy)
    slow_python = Path(script("python.sh", f'sleep 1; exec {sys.executable} "$@"')).absolute()
    variables = {**os.environ, "PATH": f"{Path.cwd()}:{BIN}:{os.environ['PATH']}", "PYTHON": str(slow_python)}
    return subprocess.run(["bash", bundle / "repro.sh"], env=variables).returncode


@pytest.mark.slow
@pytest.mark.parametrize(("model", "status"), [(RELU, 1), (ENDLESS, 0)], ids=["healthy", "endless"])
def test_a_replay_times_onnxruntime_alone(model, status):
    assert replayed("onnxruntime", model, "run") == status


@pytest.mark.slow
@pytest.mark.parametrize(("compiler", "status"), [("exit 0", 1), ("exec sleep 99", 0)])
def test_a_replay_times_iree_and_not_the_importers_imports(compiler, status):
    script("iree-compile", compiler)
    assert replayed("iree", RELU, "compile") == status
