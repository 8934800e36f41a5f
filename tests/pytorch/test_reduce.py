"""Real bugs of PyTorch's tools, from end to end."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from reducer import Bug, CannotTell, InputError, Tool, ToolPasses, attach_file, reduce_file, reduce_module

pytestmark = pytest.mark.slow
WRONG_NUMBERS, EXPORTER = Bug(mismatch=True), Tool(builtin="torch-onnx")


def reduced(programs, name, bug, tool, **options):
    return reduce_file(shutil.copy(programs / f"{name}.pt2", "model.pt2"), bug, tool, **options)


def assert_is_sound(result, op, ops):
    report = result.report
    assert report["after"]["ops"] == ops and op in result.text
    assert report["verified"] and report["cause_checked"] and not report.get("weak_pin")
    assert report["script"]["stands_alone"] and not report["script"]["problem"]
    assert any("torch_programs.py:" in each for each in report["origins"])
    assert report["weights_left"] == []


def test_an_argument_that_the_exporter_drops(programs):
    result = reduced(programs, "pool", WRONG_NUMBERS, EXPORTER)
    assert_is_sound(result, "divisor_override=2", 1)
    assert result.report["failing_step"]["name"].startswith("the exporter's translation")
    assert Path(result.report["exported"]).exists()
    bundle = attach_file(result.output)
    assert "class Model(torch.nn.Module)" in bundle.issue and (bundle.folder / "repro.py").exists()


def test_iree_against_eager(programs):
    assert_is_sound(reduced(programs, "roll", WRONG_NUMBERS, Tool(builtin="iree")), "torch.roll", 1)


def test_inductor_against_eager(programs):
    """Each run builds C++, so the clean-up is left out."""
    skip = ["shapes", "ranks", "options", "literals"]
    result = reduced(programs, "cumsum", WRONG_NUMBERS, Tool(builtin="inductor"), skip=skip)
    assert result.report["after"]["ops"] == 2 and "cumsum" in result.text and not result.report["script"]["problem"]
    assert result.report["failing_step"]["name"].startswith("Inductor")


def test_every_op_that_the_exporter_lacks(programs, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    result = reduced(programs, "two-errors", None, EXPORTER, all_bugs=True)
    assert [bug["origins"][0].split()[0] for bug in result.report["bugs"]] == ["aten.cummax", "aten.median"]
    assert result.report["remainder"]["passes"] and not result.report["script"]["problem"]


def test_what_a_backend_is_free_to_change_is_no_bug(programs, with_warm_workers):
    for name, why in (("random", "itself"), ("unwritten", "itself")):
        with pytest.raises(CannotTell, match=why):
            reduced(programs, name, WRONG_NUMBERS, EXPORTER)
    for name in ("ties", "rounding"):
        with pytest.raises((CannotTell, ToolPasses), match=r"ill-conditioned|nearer than the reference"):
            reduced(programs, name, WRONG_NUMBERS, EXPORTER)
    assert not Path("model.reduced.py").exists()


def test_a_module_under_a_function(programs):
    code = """if True:
        import pathlib, torch, reducer
        model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Tanh(), torch.nn.Linear(3, 2))
        model.register_forward_hook(lambda _, __, y: y.topk(1))
        result = reducer.reduce_module(model, (torch.ones(2, 3),), lambda path: b"aten.tanh" in path.read_bytes())
        print(result.report["after"]["ops"], result.report["origins"], result.report["script"]["problem"], result.text)"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert said.startswith("1 ") and "in 1 (Tanh)" in said and "holds no check" in said and "exits non-zero" not in said
    assert zipfile.is_zipfile("model.reduced.pt2")
    with pytest.raises(InputError, match=r"takes a torch\.nn\.Module"):
        reduce_module(len, ())
