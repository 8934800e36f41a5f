"""`reducer fix` on exported programs, with the real tools."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reducer import Bug, Tool, fix_file
from strategies.pytorch.rewrites import table

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("with_warm_workers")]
IREE = Tool(builtin="iree")
MISMATCH = Bug(mismatch=True)


def copy_of(programs, name):
    return shutil.copy(programs / f"{name}.pt2", "m.pt2")


def rewrites(found):
    return [each["rewrite"] for each in found.report["changes"]]


def test_a_wrong_op_is_rewritten_and_the_users_line_given(programs):
    found = fix_file(copy_of(programs, "roll"), MISMATCH, IREE)
    assert (found.output, rewrites(found)) == (Path("m.fixed.pt2"), ["shift"])
    lines = Path("m.fixed.py").read_text()
    assert "torch_programs.py:" in lines and "torch.roll(x, [2], [1])" in lines
    assert not found.report["command"]["problem"]
    assert "eager PyTorch" in found.report["checked"] and "1 changed node alone" in found.report["checked"]


def test_an_op_in_place_is_cured_by_one_change(programs):
    found = fix_file(copy_of(programs, "in-place"), tool=IREE)
    assert (found.output, rewrites(found)) == (Path("m.fixed.pt2"), ["functional"])
    assert "run_decompositions({})" in Path("m.fixed.py").read_text()


def test_without_a_rewrite_the_program_goes_through_onnx(programs, monkeypatch):
    monkeypatch.setattr(table, "REWRITES", ())
    found = fix_file(copy_of(programs, "pieces"), tool=IREE)
    assert found.output == Path("m.fixed.onnx") and "torch.onnx.export" in found.report["route"]
    assert not Path("m.fixed.pt2").exists()


def test_a_conversion_that_is_wrong_only_on_unusual_inputs_is_not_handed_over(programs, monkeypatch):
    monkeypatch.setattr(table, "REWRITES", ())
    found = fix_file(copy_of(programs, "pieces-atan2"), tool=IREE, file_only=True)
    assert found.output is None and "gives other results with" in found.report["rejected"][-1]["reason"]


def test_a_program_that_draws_random_numbers_gets_no_model(programs):
    with pytest.raises(Exception, match="compared"):
        fix_file(copy_of(programs, "random"), MISMATCH, IREE)
    assert not list(Path().glob("m.fixed.pt2"))


SCRIPT = """import torch
def step(y):
    return (y * torch.full((6,), 2.7).cumsum(0, dtype=torch.int64)).cos()
x = torch.ones(4, 6)
model = step
got = COMPILED(x)
print(torch.allclose(got, step(x), atol=1e-4))
"""


def test_a_script_gets_a_line_with_which_inductor_is_right():
    pytest.importorskip("torch")
    Path("app.py").write_text(SCRIPT.replace("COMPILED", "torch.compile(model)"))
    fix = [Path(sys.executable).with_name("reducer"), "fix", "--mismatch", "--", sys.executable, "app.py"]
    subprocess.run(fix, check=True)
    report = json.loads(Path("captured.fixed.json").read_text())
    assert report["output"] == "captured.fixed.pt2" and "app.py:3" in Path("captured.fixed.py").read_text()
    line = report["settings"][0]
    is_option = line.startswith("torch.compile")
    text = SCRIPT.replace("COMPILED", line) if is_option else f"{line}\n{SCRIPT}"
    again = [sys.executable, "-c", text.replace("COMPILED", "torch.compile(model)")]
    assert subprocess.run(again, capture_output=True, text=True).stdout.strip() == "True"
