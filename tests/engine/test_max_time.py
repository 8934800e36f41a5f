"""--max-time stops every run, also those without which there is no result. No test here reads a clock."""

from pathlib import Path

import pytest

from oracles import deadline
from reducer import Bug, CannotTell, Tool, reduce_file
from tests.support.tools import chain, report, script

pytestmark = pytest.mark.slow

FAILS_ON_ERF = '! grep -q math.erf "$1" || { echo "error: no erf" >&2; exit 1; }'


@pytest.fixture(autouse=True)
def short_grace(work, monkeypatch):
    monkeypatch.setattr(deadline, "GRACE_SECONDS", 0.1)


def stalls_if(condition):
    """A tool that then lets the limit pass. If it is not stopped, it leaves a mark."""
    return f"if {condition}; then touch stalled; sleep 60; touch outlasted; fi"


@pytest.fixture
def limit_passes_at_the_stall(monkeypatch):
    def check():
        if Path("stalled").exists():
            raise deadline.OutOfTime

    monkeypatch.setattr(deadline, "check", check)


def test_a_first_run_that_outlasts_it_is_stopped():
    tool = Tool(command=[script("tool.sh", stalls_if("true")), "{}"])
    with pytest.raises(CannotTell, match="--max-time"):
        reduce_file(chain(3, 1), Bug(), tool, max_time=0.5)
    assert not Path("outlasted").exists()
    assert not Path("model.reduced.mlir").exists()


def test_a_result_without_its_last_check_is_kept_unverified_and_resumed(limit_passes_at_the_stall):
    # Only the last check is given the repro in custom syntax.
    is_last_check = '[ ! -e fast ] && grep -q "= math.erf" "$1" && ! grep -q math.sin "$1"'
    tool = Tool(command=[script("tool.sh", f"{stalls_if(is_last_check)}; {FAILS_ON_ERF}"), "{}"])
    with pytest.raises(CannotTell, match="--max-time"):
        reduce_file(chain(6, 1), Bug(), tool, max_time=1000, jobs=1)
    assert not Path("outlasted").exists()
    assert not report()["verified"]
    assert report()["after"]["ops"] == 1
    Path("stalled").rename("fast")
    assert reduce_file("model.mlir", Bug(), tool, resume=True, file_only=True).report["verified"]


def test_the_runs_that_step_over_another_failure_are_stopped(limit_passes_at_the_stall):
    is_later_run = "echo >> runs && [ $(wc -l < runs) -gt 2 ]"
    other_failure = '! grep -q math.sin "$1" || { echo "error: no sine" >&2; exit 1; }'
    tool = Tool(command=[script("tool.sh", f"{stalls_if(is_later_run)}; {other_failure}; {FAILS_ON_ERF}"), "{}"])
    with pytest.raises(CannotTell):
        reduce_file(chain(6, 1), Bug(texts=["no erf"]), tool, max_time=1000, jobs=1)
    assert Path("stalled").exists()
    assert not Path("outlasted").exists()
