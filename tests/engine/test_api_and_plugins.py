"""What other programs and packages rely on."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import reducer
from tests.support.tools import SAMPLES, reduce, report

MODEL = """<ir_version: 8, opset_import: ["" : 17], producer_name: "acme">
g (float[2,4] x, float[4] s) => (float[2,4] y) { a = Relu(x) b = LayerNormalization(a, s) y = Neg(b) }"""


def test_every_public_name_is_typed_and_in_the_docs():
    manual = (SAMPLES.parent / "docs/api.md").read_text()
    for name in reducer.__all__:
        assert f"`{name}" in manual
        if inspect.isfunction(function := getattr(reducer, name)):
            assert set(function.__annotations__) == {"return", *inspect.signature(function).parameters}
    assert Path(reducer.__file__).with_name("py.typed").exists()


@pytest.mark.parametrize("name", ["strategies", "oracles"])
def test_a_file_that_hides_one_of_our_packages_is_named(work, name):
    Path(f"{name}.py").touch()
    Path("mine.py").write_text("from reducer import reduce_file")
    done = subprocess.run([sys.executable, "mine.py"], capture_output=True, text=True)
    assert f"{work / name}.py hides ir-reducer's own package" in done.stderr


@pytest.mark.slow
def test_an_installed_plugin_adds_a_tool_and_a_strategy(work):
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "-t", "site", SAMPLES / "plugin"], check=True
    )
    onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
    assert "is not built in" in reduce("model.onnx", "--with", "opset-12", status=2).stderr
    env = os.environ | {"PYTHONPATH": str(work / "site")}
    reduce("model.onnx", "--with", "opset-12", "--skip", "names", "-j1", env=env)
    assert "LayerNormalization" in report()["summary"]
    result = onnx.load("model.reduced.onnx")
    assert ([node.op_type for node in result.graph.node], result.producer_name) == (["LayerNormalization"], "")
