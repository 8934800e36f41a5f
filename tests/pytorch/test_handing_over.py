"""What a maintainer gets for a PyTorch program."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from oracles.job import Attempt
from oracles.process import Run
from reducer import Tool, attach_file, reduce_file
from reducer.diagnose.locate import precision

CHECK = """import sys, zipfile
archive = zipfile.ZipFile(sys.argv[1])
if any(b"aten.roll" in archive.read(name) for name in archive.namelist() if name.endswith("model.json")):
    sys.exit("error: no rule for roll")
"""


@pytest.mark.slow
def test_a_script_for_the_users_command_does_not_stand_alone_and_the_issue_shows_its_program(programs):
    Path("check.py").write_text(CHECK)
    file = shutil.copy(programs / "roll.pt2", "model.pt2")
    result = reduce_file(file, tool=Tool(command=(sys.executable, "check.py", "{}")), file_only=True)
    assert (result.report["script"]["stands_alone"], result.report["script"]["problem"]) == (False, None)
    issue = attach_file(result.output).issue
    assert "class Model(torch.nn.Module)" in issue and "torch.roll(" in issue


def test_complex_results_in_float64_are_no_overflow():
    plain = Attempt(Run(0), results={"y": np.array([1 / 3 + 1j], np.complex64)})
    exact = Attempt(Run(0), results={"y": np.array([1 / 3 + 1j])})
    assert 0 < precision._movement(plain, exact) < 1e-7
    assert precision._movement(plain, Attempt(Run(0), results={"y": np.zeros(2, complex)})) is None
