"""The time that a candidate gets. If it is too short, all of them fail and the search ends on a large file."""

import json
from pathlib import Path

import pytest

from reducer import Bug, Tool, reduce_file
from reducer.search import time_limit
from tests.support.tools import chain, script

pytestmark = pytest.mark.slow

HAS_ERF = 'grep -q math.erf "$1"'
SLOW = "sleep 0.6"


@pytest.fixture(autouse=True)
def short_floor(work, monkeypatch):
    monkeypatch.setattr(time_limit, "_SHORTEST_LIMIT", 0.2)


def ops_left(bug, tool=None, **options):
    return reduce_file("model.mlir", bug, tool, file_only=True, skip=["names"], **options).report["after"]["ops"]


def test_a_slow_reference_is_waited_for():
    chain(2, 1)
    tool = Tool(command=[script("tool.sh", f"if {HAS_ERF}; then echo 2; else echo 1; fi"), "{}"])
    assert ops_left(Bug(mismatch=True, reference=f"{SLOW}; echo 1 # {{}}"), tool) == 1


def test_a_slow_control_is_waited_for():
    chain(2, 1)
    assert ops_left(Bug(test=script("test.sh", HAS_ERF), control=f"{SLOW} # {{}}")) == 1


@pytest.mark.parametrize("has_limit", [True, False])
def test_a_resumed_run_cuts_no_run_of_a_slow_tool_short(has_limit):
    chain(2, 1)
    bug = Bug(test=script("test.sh", f"echo >> begun; {SLOW}; echo >> ended; {HAS_ERF}"))
    assert ops_left(bug, max_time=0.001) == 2
    if not has_limit:  # as earlier releases wrote it
        stored = json.loads((report := Path("model.reduced.json")).read_text())
        stored["resume"].pop("limit", None)
        report.write_text(json.dumps(stored))
    assert ops_left(bug, resume=True, jobs=1) == 1
    assert Path("begun").read_text() == Path("ended").read_text()


def test_what_was_cut_short_is_tried_again_if_the_machine_has_slowed():
    chain(2, 1)
    test = script("test.sh", f"echo >> runs; if [ $(wc -l < runs) -gt 3 ]; then {SLOW}; fi; {HAS_ERF}")
    assert ops_left(Bug(test=test), jobs=1) == 1
