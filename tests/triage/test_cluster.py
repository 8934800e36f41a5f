"""A real Dask scheduler and workers, on loopback."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import psutil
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


def recipe():
    """The three blocks of shell in the manual: the key, the variables, and the commands."""
    manual = (Path(__file__).parents[2] / "docs/triage.md").read_text()
    section = manual.partition("## More than one machine")[2].partition("\n## ")[0]
    return re.findall(r"(?s)```sh\n(.*?)```", section)


def is_refused(address, certificate=None):
    """A member of a Dask cluster speaks first, but only to a peer that it has accepted."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if certificate:
        context.load_cert_chain(certificate / "cert.pem", certificate / "key.pem")
    try:
        with context.wrap_socket(socket.create_connection(address, timeout=60)) as connection:
            return not connection.recv(1)
    except (ssl.SSLError, ConnectionError):
        return True


def http_status(address, page):
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
        try:
            connection.request("GET", page)
            return connection.getresponse().status
        except (ConnectionError, http.client.BadStatusLine):
            return None


def test_the_recipe_of_the_manual_works_and_lets_no_stranger_in(work, monkeypatch):
    making_a_key, variables, commands = recipe()
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    scheduler, worker, client = (
        re.sub("SCHEDULER|WORKER", "127.0.0.1", commands).replace("8786", str(port)).splitlines()
    )
    for line in (scheduler, worker):  # Dask would otherwise listen on every network
        assert "--host 127.0.0.1 " in line and "--dashboard-address 127.0.0.1:" in line
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    for user in ("stranger", "owner"):
        (work / user).mkdir()
        monkeypatch.setenv("HOME", str(work / user))
        subprocess.run(["bash", "-ec", making_a_key], check=True, capture_output=True)
    model("zoo/healthy.mlir", "Relu")

    def as_client(setup, user="owner"):
        environment = os.environ | {"HOME": str(work / user)}
        return subprocess.run(["bash", "-ec", setup + client], env=environment, capture_output=True, text=True)

    with contextlib.ExitStack() as stack:
        members = []
        for line, is_ready in ((scheduler, "Scheduler at"), (worker, "Registered to")):
            log = work / f"{line.split()[1]}.log"
            argv = ["bash", "-ec", f"{variables}exec {line}"]
            child = subprocess.Popen(argv, stderr=stack.enter_context(log.open("w")), start_new_session=True)
            stack.enter_context(child)
            stack.callback(os.killpg, child.pid, signal.SIGKILL)
            wait_for(lambda log=log, is_ready=is_ready: is_ready in log.read_text())
            members.append(psutil.Process(child.pid))

        done = as_client(variables)
        assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
        assert json.loads(Path("triage/triage.json").read_text())["passed"] == ["zoo/healthy.mlir"]
        for refused in (as_client(""), as_client(variables, "stranger")):
            assert refused.returncode == 2 and "Traceback" not in refused.stderr, refused.stderr

        members += [child for member in members for child in member.children(recursive=True)]
        sockets = [each for member in members for each in member.net_connections()]
        ports = {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}
        assert {host for host, _ in ports} == {"127.0.0.1"}
        with_tls = {address for address in ports if http_status(address, "/") is None}
        assert len(with_tls) == 3  # the scheduler, the worker and its nanny
        for address in with_tls:
            assert not is_refused(address, work / "owner/dask-tls")
            assert is_refused(address)
            assert is_refused(address, work / "stranger/dask-tls")
        for address in ports - with_tls:
            for page in ("/", "/health", "/metrics", "/info/main/workers.html", "/json/identity.json", "/status"):
                assert http_status(address, page) == 404
