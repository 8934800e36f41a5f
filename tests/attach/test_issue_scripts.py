"""The Python in an issue is as short as its bug allows, and works as it stands."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from reducer import Bug, Tool, attach_file, reduce_file
from tests.fix.support import write

pytestmark = pytest.mark.slow
ORT = Tool(builtin="onnxruntime")


def scripts_of(graph, bug=None, tool=ORT, opset=18):
    repro = reduce_file(write(graph, opset), bug or Bug(), tool, jobs=1, file_only=True).output
    issue = attach_file(repro).issue
    return dict(re.findall(r"(?s)Save this as `(\w+\.py)`:\n\n```python\n(.*?)```", issue)), issue


def test_a_failure_to_load_is_three_lines():
    scripts, _ = scripts_of("g (double[4] x) => (double[4] y) { y = Atanh(x) }")
    assert len(scripts["run.py"].splitlines()) == 3
    Path("run.py").write_text(scripts["run.py"])
    done = subprocess.run([sys.executable, "run.py", "m.reduced.onnx"], capture_output=True, text=True)
    assert done.returncode and "Atanh" in done.stderr


def test_a_failure_at_run_time_gets_its_inputs():
    scripts, _ = scripts_of("g (float[3] x) => (float[1] y) <int64[1] i = {9}> { y = Gather(x, i) }")
    assert "session.run" in scripts["run.py"] and len(scripts["run.py"].splitlines()) < 10


def test_the_whole_script_stays_where_a_short_one_does_not_show_the_bug():
    graph = "g (bfloat16[3] x) => (bfloat16[1] y) <int64[1] i = {9}> { y = Gather(x, i) }"
    scripts, issue = scripts_of(graph, Bug(texts=("out of data bounds",)))
    assert not scripts and "ortvalue_from_numpy_with_onnx_type" in issue
