"""`reducer bisect --package`, with real uv on wheels made here."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from oracles.kinds.table import across_versions
from oracles.releases import cache
from oracles.standalone.failure import Failure
from oracles.standalone.stack import Frame
from reducer.bisect.search.verdicts import Verdicts

pytestmark = pytest.mark.slow

BOOM = "error: boom"


@pytest.fixture
def released(bisect, repro):
    def run(span: str, *more: object, tool: tuple[str, ...] = ("--", "toycc", "{}"), **variables: str):
        where = ("--package", "toycc", "--find-links", "wheels")
        return bisect(span, repro, *where, "--oracle", "boom", *more, *tool, **variables)

    return run


def test_a_window_beside_a_release_with_no_wheel(wheel, released):
    for version, said in {"1.0": "", "1.2": "", "1.9": BOOM, "1.10rc1": BOOM, "2.0": ""}.items():
        wheel(version, said)
    wheel("1.10", tag="cp27-cp27m-win32")
    answer = released("1.0..2.0", UV_SYSTEM_PYTHON="1")
    assert answer.status == 0
    found = [answer.report[key] for key in ("first_bad", "first_fixed", "candidates")]
    assert found == ["1.9", None, ["1.10", "2.0"]]
    assert "no wheel for Python" in answer.out


def test_bad_ranges_of_releases(wheel, released, bisect, repro):
    wheel("1.0"), wheel("2.0", BOOM), wheel("0.1", tag="cp27-cp27m-win32")
    for span, words in {
        "1.0..3.0": "no release 3.0",
        "2.0..1.0": "swapped",
        "0.1..2.0": "nearest that has one is 1.0",
    }.items():
        answer = released(span)
        assert answer.status == 2 and words in answer.err, span
    assert "No package onnx" in bisect("1..2", repro, "--package", "onnx").err
    assert "would overwrite" in released("1.0..2.0", "--json", repro).err


def test_another_copy_of_the_tool_never_runs(wheel, released, tmp_path):
    wheel("1.0"), wheel("1.1", program="renamed"), wheel("1.2", BOOM)
    (tmp_path / "bin").mkdir()
    for name, text in {"toycc": "exit 0", "check": 'toycc "$1" 2>&1 | grep boom >&2 && exit 1; exit 0'}.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    answer = released("1.0..1.2", tool=("--", "check", "{}"), PATH=path)
    assert answer.report["candidates"] == ["1.1", "1.2"] and "has no toycc" in answer.out
    (tmp_path / "toycc.py").write_text("")
    for tool, variables in [
        (("--", "bin/toycc", "{}"), {}),
        (("--", sys.executable, "run.py", "{}"), {}),
        (("--", "cat", "{}"), {}),
        (("--", "sh", "-c", "/usr/local/bin/toycc {}"), {}),
        (("--", "toycc", "{}"), {"PYTHONPATH": str(tmp_path)}),
    ]:
        answer = released("1.0..1.2", tool=tool, **variables)
        assert answer.status == 2 and "under test" in answer.err, tool


def test_a_reports_tool_is_looked_up_afresh(wheel, bisect, repro):
    wheel("1.0", "error: no"), wheel("2.0", BOOM)
    tool = {"shell": "'/old env/bin/toycc' {} | cat", "python": "/old env/bin/python"}
    repro.with_suffix(".json").write_text(json.dumps({"format": 1, "bug": {}, "tool": tool}))
    answer = bisect("1.0..2.0", repro, "--package", "toycc", "--find-links", "wheels", "--trust")
    assert answer.report["first_bad"] == "2.0"
    assert answer.report["bisection"]["summary"] == "the failure changed in 2.0"


def test_from_releases_to_the_commit(wheel, released, repo, builds):
    wheel("1.0", commit=repo.head), wheel("2.0", BOOM)
    repo.filler(9)
    culprit = repo.commit("Lower tensor.from_elements", state=BOOM)
    repo.filler(20)
    answer = released("1.0..2.0", "--repo", repo.path)
    assert answer.status == 2 and "no commit or tag for toycc 2.0" in answer.err
    assert answer.report["first_bad"] == "2.0"
    repo.git("tag", "v2.0")
    answer = released("1.0..2.0", "--repo", repo.path)
    assert (answer.report["first_bad"], answer.report["suspects"]) == ("2.0", [culprit])
    assert "Suspects, untested" in answer.out
    answer = released("1.0..2.0", "--repo", repo.path, "--build", "sh build.sh")
    assert (answer.status, answer.report["first_bad"], len(builds())) == (0, culprit, 5)  # one is the revert


def test_the_cache_is_bounded_and_can_be_cleared(monkeypatch, reducer):
    paths = [cache.place(cache.ENVIRONMENTS, "toycc", n) for n in range(4)]
    for age, path in enumerate(paths):
        with cache.using(path):
            (path / "data").write_bytes(bytes(1000))
        os.utime(path, (0, 1000 - age))
    monkeypatch.setenv("REDUCER_CACHE_GB", "2.5e-6")
    with cache.using(paths[3]):
        os.utime(paths[3], (0, 0))
        cache.trim()
        assert [path.exists() for path in paths] == [True, True, False, True]
        assert paths[0].name in subprocess.check_output([reducer, "cache"], text=True)
        assert "in use" in subprocess.check_output([reducer, "cache", "--clear"], text=True)
    assert [path.exists() for path in paths] == [False, False, False, True]


def test_clearing_the_cache_takes_inductors_builds_too(reducer):
    builds = Path(os.environ["REDUCER_CACHE_DIR"], "inductor")
    (builds / "key").mkdir(parents=True)
    (builds / "key/header.gch").write_bytes(bytes(200_000))
    assert f"{builds}\n       0.2 MB  in all" in subprocess.check_output([reducer, "cache"], text=True)
    subprocess.run([reducer, "cache", "--clear"], check=True)
    assert not builds.exists()


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "runs": {"a": [{}]}}', '{"format": 2, "runs": {"a": []}}'])
def test_verdicts_that_cannot_be_read_are_ignored(text):
    Path("verdicts.json").write_text(text)
    assert Verdicts(Path()).earlier == {}


def test_a_crash_is_the_same_when_its_stack_moves():
    old, new = (Failure("crash", "SIGSEGV", frames=(Frame(1, name),)) for name in ("fold", "foldImpl"))
    assert across_versions(old) == across_versions(new) != across_versions(Failure("crash", "SIGABRT"))
