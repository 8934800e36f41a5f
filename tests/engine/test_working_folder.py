"""Nothing that lies beside the model is imported or started by us."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest

from oracles import opt, python_code
from oracles.environment import Environment
from reducer.bisect import programs
from reducer.formats import table as formats
from tests.support.tools import SAMPLES, reduce, report, run, script

POOL = """<ir_version: 8, opset_import: ["" : 17]>
g (float[1,1,6,6] x) => (float[1,1,4,4] y) {
  y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1, count_include_pad = 1>(x)
}"""


@pytest.fixture
def imported(work):
    """Fills the working folder with modules. Gives a function that lists those that were imported.

    A confined process can't leave its mark, so each module also ends its process, which the test then sees fail.
    """
    mark = work.with_name("imported")
    names = (
        *sys.stdlib_module_names,
        "numpy",
        "onnx",
        "onnxruntime",
        "iree",
        "sitecustomize",
        "usercustomize",
        "check",
    )
    for name in names:
        Path(f"{name}.py").write_text(f"open({str(mark)!r}, 'a').write('{name} ')\nraise SystemExit(9)\n")
    return lambda: mark.read_text().split() if mark.exists() else []


def test_questions_to_an_interpreter(imported):
    python = Path(sys.executable)
    assert python_code.run(python, "import json; print(json.dumps(1))").stdout == "1\n"
    found = programs.origins(python, ["numpy"], Environment(), from_cwd=True)
    assert found == {"numpy": Path("numpy.py").absolute()}
    assert not imported()


def test_a_script_needs_no_import_for_its_annotations():
    namespace = {}
    exec(python_code.source_of(python_code.run), namespace)
    assert namespace["run"].__annotations__["python"] == "Path"


@pytest.mark.slow
def test_iree_on_data(imported):
    onnx.save(onnx.parser.parse_model(POOL), "m.onnx")
    reduce("m.onnx", "--with", "iree", "--mismatch", "--file-only")
    assert "paste_problem" not in report("m.reduced.json") and not imported()


@pytest.mark.slow
def test_a_python_tool_in_each_verb(imported):
    shutil.copyfile(SAMPLES / "onnx-optimiser" / "model.onnx", "model.onnx")
    reduce("model.onnx", "--with", "onnxruntime")
    assert "paste_problem" not in report()
    pasted = subprocess.run(report()["paste"], shell=True, capture_output=True, text=True)
    assert "ONNXRuntimeError" in pasted.stderr
    run("reducer", "attach", "model.reduced.onnx")
    run("reducer", "fix", "model.reduced.onnx", "--with", "onnxruntime")
    run("reducer", "triage", "model.reduced.onnx", "--with", "onnxruntime", "-j", "1")
    assert not imported()


def test_no_program_there_is_run_on_a_guess(work, monkeypatch):
    for name in ("x-mlir-opt", "mlir-opt", "test.sh"):
        script(name, "true")
    monkeypatch.setenv("PATH", f":{os.environ['PATH']}")
    env, commands = Environment(), [["./test.sh", "{}"]]
    guesses = [*opt.find(commands, env, None), *opt.last_resorts([], commands, env), *opt.at_hand(commands, env)]
    for guess in guesses:
        guess.close()
    assert guesses and not [guess for guess in guesses if guess.program.parent == work]


def test_a_run_line_needs_a_yes_for_a_tool_beside_its_file(monkeypatch):
    script("mlir-opt", "touch started")
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    file = Path("m.mlir")
    file.write_text("// RUN: mlir-opt %s\n")
    (command,) = formats.of(file).commands(file, Environment())
    assert command.doubt and not Path("started").exists()
