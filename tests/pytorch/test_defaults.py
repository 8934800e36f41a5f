"""With default settings, PyTorch's tools are run as the user runs them, and only blamed for what they get wrong."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reducer import Bug, Tool, reduce_file
from reducer.diagnose import reproduce
from reducer.errors import ToolPasses
from tests.pytorch.conftest import MISSING

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(MISSING), reason="needs torch")]
WRONG_NUMBERS, EXPORTER = Bug(mismatch=True), Tool(builtin="torch-onnx")
_EXPORTS = """
import torch
from torch.nn import functional as F

def save(name, function, *inputs):
    model = type("Model", (torch.nn.Module,), {"forward": lambda self, *inputs: function(*inputs)})()
    torch.export.save(torch.export.export(model, inputs), f"{name}.pt2")

def attention(x, bias):
    q, mask = x.view(2, 5, 2, 8).transpose(1, 2), bias.permute(2, 0, 1).unsqueeze(0)
    return F.scaled_dot_product_attention(q, q, q, attn_mask=mask).transpose(1, 2).contiguous().reshape(2, 5, -1)

torch.manual_seed(0)
save("coarse-sine", lambda x, y: (x * y).sin(), torch.arange(64.0).bfloat16(), torch.rand(64).bfloat16())
save("attention", attention, torch.randn(2, 5, 16), torch.randn(5, 5, 2, requires_grad=True))
save("sigmoid-tail", torch.sigmoid, torch.randn(32) - 17)
save("small-pool", lambda x: F.avg_pool2d(x, 2, divisor_override=2), torch.randn(1, 2, 2) * 1e-7)
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    subprocess.run([sys.executable, "-c", _EXPORTS], cwd=folder, check=True)
    return folder


def reduced(exported, name, bug, tool):
    file = shutil.copy(exported / f"{name}.pt2", f"{name}.pt2")
    return reduce_file(file, bug, tool, file_only=True, skip=["shapes", "ranks", "options", "literals", "inputs"])


def test_inductor_is_not_blamed_for_being_nearer_to_float64(exported, monkeypatch):
    monkeypatch.setattr(reproduce, "_TRIES", 1)
    with pytest.raises(ToolPasses, match=r"(?s)nearer.*gradients were not"):
        reduced(exported, "coarse-sine", WRONG_NUMBERS, Tool(builtin="inductor"))


def test_an_export_that_fails_only_with_gradients_on(exported):
    report = reduced(exported, "attention", None, EXPORTER).report
    assert "Cannot view a tensor" in report["summary"] and not report["script"]["problem"]


def test_small_results_are_told_from_the_tail_of_an_approximation(exported, with_warm_workers, monkeypatch):
    monkeypatch.setattr(reproduce, "_TRIES", 1)
    with pytest.raises(ToolPasses, match="rounding"):
        reduced(exported, "sigmoid-tail", WRONG_NUMBERS, EXPORTER)
    result = reduced(exported, "small-pool", WRONG_NUMBERS, EXPORTER)
    assert not result.report["script"]["problem"] and "atol=0.001" not in Path("small-pool.reduced.py").read_text()
