"""A real Dask scheduler and workers, on loopback."""

import contextlib
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.tools import BIN, IREE_OPT, MLIR_OPT, needs_mlir_22, run, script, wait_for
from tests.support.zoos import LOWER, TOOL, model, small_zoo, start_triage, triage

pytestmark = pytest.mark.slow

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def cluster(work):
    """The scheduler's address, and a function that starts a worker in an empty folder of its own."""
    with contextlib.ExitStack() as stack:

        def dask(name, *arguments, **env):
            (home := work.parent / name).mkdir()
            log = stack.enter_context((home / "log").open("w"))
            child = subprocess.Popen([BIN / "dask", *arguments, *LOOPBACK], cwd=home, env=os.environ | env, stderr=log)
            stack.enter_context(child)
            stack.callback(child.kill)
            return child

        def worker(name, **env):
            child = dask(name, "worker", address, "--name", name, "--nthreads", "1", "--no-nanny", **env)
            wait_for(lambda: "Registered to" in (work.parent / name / "log").read_text())
            return child

        dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", "at.json")
        file = work.parent / "scheduler/at.json"
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        yield address, worker


def test_a_killed_worker_changes_nothing(work, cluster):
    address, worker = cluster
    small_zoo()
    stall = 'if [ -n "$STALL" ]; then touch "$STALL"; exec sleep 99; fi'
    tool = "--file-only", "--", script("tool.sh", f'{stall}\nexec {IREE_OPT} "$1" "{LOWER}"'), "{}"
    doomed = worker("doomed", STALL=str(work / "stalled"))
    with start_triage("zoo", "-o", "remote", "--cluster", address, *tool) as child:
        wait_for(Path("stalled").exists)
        worker("steady")
        doomed.kill()
        said = child.communicate()[0]
    assert child.returncode == 0, said
    assert "is lost" in said
    remote, local = json.loads(Path("remote/triage.json").read_text()), triage("zoo", *tool)[0]
    assert len(remote["groups"]) == 2
    assert (remote["groups"], remote["passed"]) == (local["groups"], local["passed"])
    repro = Path("remote", remote["groups"][0]["repro"])
    assert json.loads(repro.with_suffix(".json").read_text())["paste"] == f"./tool.sh {repro}"
    assert os.access(repro.with_name("bundle") / "repro.sh", os.X_OK)
    assert "Bundle" in run("reducer", "attach", repro).stdout


@needs_mlir_22
def test_a_worker_with_another_compiler_is_refused_by_name(work, cluster):
    address, worker = cluster
    model("zoo/a.mlir", "Relu")
    (work / "other").mkdir()
    (work / "other/iree-opt").symlink_to(MLIR_OPT)
    worker("odd-one", PATH=f"{work / 'other'}:{os.environ['PATH']}")
    said = triage("zoo", "--cluster", address, "--", "iree-opt", "{}", status=2)[1]
    assert "The worker odd-one (tcp://" in said and "its iree-opt is" in said
    assert "no worker that we can use" in said


def test_an_unreachable_cluster_gets_a_message(work):
    model("zoo/a.mlir", "Relu")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and it never listens
        said = triage("zoo", "--cluster", f"tcp://127.0.0.1:{ours.getsockname()[1]}", *TOOL, status=2)[1]
    assert "Can't reach a Dask scheduler" in said
    assert not Path("triage").exists()
