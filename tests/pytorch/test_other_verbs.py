"""A `.pt2` under `--resume`, `bisect`, `attach` and `triage`."""

import os
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest

from reducer import Tool, attach_file, bisect_file, triage_files
from tests.support.tools import reduce, report, script, start, wait_for

pytestmark = pytest.mark.slow

# Only one release of torch is installed, so the tool that has versions is a toy. The graph in a .pt2 is plain text.
REFUSES_ERF = 'if grep -q aten.erf "$1"; then echo "error: no lowering for erf" >&2; exit 1; fi'
STALLS_AFTER_A_GAIN = "if [ -e stall ] && [ -e model.reduced.pt2 ]; then touch stalled; sleep 99; fi"


@pytest.fixture
def builds(work, monkeypatch):
    """Builds 1 to 4 of a tool called `toy`. It has failed since build 3, and build 4 is on PATH."""
    for version in range(1, 5):
        Path(f"builds/{version}").mkdir(parents=True)
        body = f"{STALLS_AFTER_A_GAIN}\n{REFUSES_ERF}" if version >= 3 else ""
        script(f"builds/{version}/toy", f"# build {version}\n{body}")
    monkeypatch.setenv("PATH", str(work / "builds/4"), prepend=os.pathsep)
    return work / "builds"


def test_an_interrupted_reduction_is_resumed_and_its_repro_is_bisected_and_attached(programs, builds):
    shutil.copy(programs / "results.pt2", "model.pt2")
    arguments = ["model.pt2", "-j1", "--timeout", 99, "--file-only"]
    tool = ["--", "toy", "{}"]
    Path("stall").touch()
    with start(*arguments, *tool) as child:
        wait_for(lambda: Path("stalled").exists() or child.poll() is not None)
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 143
    stopped = report()
    assert not stopped["finished"]
    assert zipfile.is_zipfile("model.reduced.pt2")

    Path("stall").unlink()
    reduce(*arguments, "--resume", *tool)
    resumed = report()
    assert resumed["finished"] and resumed["verified"]
    assert (resumed["before"], resumed["after"]["ops"]) == (stopped["before"], 1)
    assert resumed["history"][: len(stopped["history"])] == stopped["history"]

    assert bisect_file("1..4", "model.reduced.pt2", builds=str(builds / "{version}")).first_bad == "3"

    bundle = attach_file("model.reduced.pt2")
    assert "no lowering for erf" in bundle.issue
    for version, status in ((4, 0), (1, 1)):
        with_build = os.environ | {"PATH": f"{builds}/{version}{os.pathsep}{os.environ['PATH']}"}
        replay = subprocess.run(["bash", bundle.folder / "repro.sh"], env=with_build, capture_output=True, text=True)
        assert replay.returncode == status, replay.stdout + replay.stderr


def test_triage_finds_the_program_that_the_exporter_fails_on(programs, work, with_warm_workers):
    Path("zoo").mkdir()
    shutil.copy(programs / "two-errors.pt2", "zoo/cummax.pt2")
    shutil.copy(programs / "results.pt2", "zoo/healthy.pt2")
    triage = triage_files(["zoo"], tool=Tool(builtin="torch-onnx"), jobs=1, file_only=True)
    assert triage.report["passed"] == ["zoo/healthy.pt2"]
    (group,) = triage.report["groups"]
    assert (group["members"], group["ops"]) == (["zoo/cummax.pt2"], 1)
    assert b"aten.cummax" in triage.repros[0].read_bytes()
    assert Path("triage", group["bundle"], "repro.sh").exists()
