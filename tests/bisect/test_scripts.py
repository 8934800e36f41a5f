"""The user's own scripts and files, and commits on which the tool does not get as far as the bug."""

import sys
from pathlib import Path

import pytest

from reducer import Bug, InputError, Tool, bisect_file

pytestmark = pytest.mark.slow

PYTHON = (sys.executable, "-S")
FAILS = 'echo "error: boom" >&2; exit 1\n'


@pytest.fixture
def library(repo) -> str:
    """A history of a Python module. It gives the culprit."""
    repo.commit(**{"lib.py": "def check(): pass\n"})
    repo.git("tag", "-f", "start")
    return [repo.commit(**{"lib.py": "def check(): raise ValueError('boom')\n"}), repo.commit()][0]


def test_a_script_and_its_data_in_the_users_folder(library, search):
    Path("run.py").write_text("import sys, lib\nopen(sys.argv[1].removeprefix('--config='))\nlib.check()\n")
    Path("settings.ini").touch()
    assert search(*PYTHON, "run.py", "--config=settings.ini")["first_bad"] == library


def test_a_script_in_the_users_checkout_runs_the_commits_code_as_it_is_now_written(library, repo, search, monkeypatch):
    monkeypatch.chdir(repo.path)
    Path("run.py").write_text("import helper\n")
    Path("helper.py").write_text("")
    assert search(*PYTHON, "run.py", span="main~1..main")["first_bad"] is None
    Path("helper.py").write_text("import lib\nlib.check()\n")
    before = repo.snapshot()
    assert search(*PYTHON, "run.py")["first_bad"] == library
    assert repo.snapshot() == before


def test_a_tracked_script_named_from_a_subfolder_is_the_commits(repo, search, monkeypatch):
    old, culprit = repo.commit(tools__check=""), repo.commit(tools__check=FAILS)
    monkeypatch.chdir(repo.path / "tools")
    assert search("sh", "check", span=f"{old}..main")["first_bad"] == culprit


def test_a_command_that_starts_at_neither_end_stops_the_search(repo, search, builds):
    repo.filler(4)
    with pytest.raises(InputError, match=r"did not start.*missing.py"):
        search(*PYTHON, "missing.py", build="sh build.sh")
    assert len(builds()) <= 2


@pytest.mark.parametrize(
    "broken", [f"{sys.executable} -S -c 'import generated'; exit", "echo 'error: no licence server' >&2; exit 1"]
)
def test_the_commit_that_lets_the_tool_start_is_not_blamed(repo, search, broken):
    old, _, mended, _ = (
        repo.commit(tool=broken),
        repo.commit(),
        repo.commit(tool=f'grep -q tensor "$1" || exit 0\n{FAILS}'),
        repo.commit(),
    )
    report = search("sh", "tool", span=f"{old}..main")
    stopped = report["bisection"]["stopped"]
    assert report["first_bad"] is None and f"at least as old as {mended[:10]}" in stopped and "--build" in stopped


def test_a_good_commit_past_a_broken_old_end_is_found(repo, search):
    old = repo.commit(tool="echo 'error: no licence server' >&2; exit 1")
    _, culprit, _ = repo.commit(tool=""), repo.commit(tool=f'grep -q tensor "$1" || exit 0\n{FAILS}'), repo.commit()
    assert search("sh", "tool", span=f"{old}..main")["first_bad"] == culprit


def test_a_version_that_gives_no_numbers_is_not_good_under_mismatch(repo, repro):
    old = repo.commit(tool="grep -q tensor \"$1\" && { echo 'error: unsupported' >&2; exit 1; }; echo 1.0")
    first = repo.commit(tool="echo 2.0")
    bug, tool = Bug(mismatch=True, reference="cat {} >/dev/null; echo 1.0"), Tool(command=("sh", "tool", "{}"))
    found = bisect_file(f"{old}..main", repro, bug, tool, repo=repo.path)
    assert found.first_bad is None and f"at least as old as {first[:10]}" in found.summary
