"""`--max-time` stops whatever is running, and what was cut short is not taken for a verdict."""

import contextlib
import json
import time
from pathlib import Path

import pytest
from filelock import FileLock

from oracles import deadline
from oracles.releases import cache, wheels
from reducer import Bug, Tool, bisect_file
from reducer.bisect.history.repository import History
from tests.support.tools import script

pytestmark = pytest.mark.slow

BUG = Bug(texts=("boom",))
BAD = 'grep -q from_elements "$1" || exit 0; echo "error: boom" >&2; exit 1'


@pytest.fixture
def time_is_up_once_stalled(monkeypatch, tmp_path):
    """Gives a line of shell that never ends. The clock jumps past --max-time then, so that no test depends on speed."""
    stalled = tmp_path / "stalled"
    real = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + (501 if stalled.exists() else 0))
    return f"touch '{stalled}'; exec sleep 9999"


def stored_runs():
    files = cache.root().glob("searches/*/verdicts.json")
    return {version.split()[0] for file in files for version in json.loads(file.read_text())["runs"]}


def test_a_run_is_stopped_and_the_ends_are_reported(installed, repro, time_is_up_once_stalled):
    for version, body in {"1": "true", "2": time_is_up_once_stalled, "3": BAD}.items():
        pattern = installed(version, body, "toycc")
    found = bisect_file("1..3", repro, BUG, Tool(command=("toycc", "{}")), builds=pattern, max_time=500)
    assert (found.first_bad, found.report["candidates"]) == (None, ["2", "3"])
    assert set(found.report["bisection"]["tested"]) == stored_runs() == {"1", "3"}


def test_the_check_of_the_original_is_stopped_and_the_culprit_stays(installed, repro, time_is_up_once_stalled):
    Path("whole.mlir").write_text(repro.read_text() + "// slow\n")
    stalls = f'if grep -q slow "$1"; then {time_is_up_once_stalled}; fi\n'
    for version, body in {"1": "true", "2": BAD}.items():
        pattern = installed(version, stalls + body, "toycc")
    tool = Tool(command=("toycc", "{}"))
    found = bisect_file("1..2", repro, BUG, tool, builds=pattern, max_time=500, original="whole.mlir")
    assert (found.first_bad, found.report["bisection"]["holds_for_original"]) == ("2", None)


def test_an_install_is_stopped_and_is_no_skip(wheel, repro, monkeypatch, time_is_up_once_stalled):
    wheel("1.0"), wheel("2.0", "error: boom")
    slow_uv = Path(script("uv", time_is_up_once_stalled)).absolute()
    monkeypatch.setattr(wheels, "find_uv_bin", lambda: str(slow_uv))
    tool = Tool(command=("toycc", "{}"))
    found = bisect_file("1.0..2.0", repro, BUG, tool, package="toycc", find_links=["wheels"], max_time=500)
    assert "--max-time" in found.summary
    assert not stored_runs()


def test_the_wait_for_another_searchs_install_ends(wheel, repro, bisect):
    wheel("1.0"), wheel("2.0", "error: boom")
    arguments = ("1.0..2.0", repro, "--package", "toycc", "--find-links", "wheels", "--oracle", "boom")
    assert bisect(*arguments, "--", "toycc", "{}").status == 0
    with contextlib.ExitStack() as held:
        for entry in cache.entries(cache.ENVIRONMENTS):
            held.enter_context(FileLock(entry / "lock"))
        answer = bisect(*arguments, "--max-time", 1, "--", "toycc", "{}")
    assert answer.status == 1 and "--max-time" in answer.report["bisection"]["stopped"]


def test_git_is_stopped(repo):
    history = History(repo.path)
    with pytest.raises(deadline.OutOfTime), deadline.enforced(time.monotonic() - deadline.GRACE_SECONDS + 0.5):
        history.git.execute(["git", "-c", "alias.stall=!sleep 9999", "stall"])
