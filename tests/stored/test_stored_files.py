"""What users stored with a released main still opens. `format-1/` was written by release 1a56170."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from oracles.outcome import Verdict
from reducer import Bug, Tool, attach_file, reduce_file, triage_files
from reducer.bisect.question import build_question
from reducer.bisect.search.verdicts import Verdicts
from reducer.stored import report
from reducer.terminal.progress import Progress
from reducer.triage import summary

pytestmark = pytest.mark.slow

TOOL = Tool(command=["./tool.sh", "{}"])


@pytest.fixture(autouse=True)
def stored(work):
    shutil.copytree(Path(__file__).with_name("format-1"), work, dirs_exist_ok=True)
    os.utime("tool.sh", (1700000000, 1700000000))  # as the saved run knows it


class Agreeing(Progress):
    """These releases kept no record of what the user ran, so the user is asked once."""

    def agrees(self, question):
        return True


def holds(new, old):
    """Later releases may add fields, at any depth."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["done.json", "stopped.json"])
def test_a_report_loses_nothing_between_reading_and_writing(name):
    assert holds(report.as_dict(report.read(Path(name))), json.loads(Path(name).read_text()))


def test_a_triage_summary_loses_nothing():
    summary.write(Path("again.json"), summary.read(old := Path("triage/triage.json")))
    assert holds(json.loads(Path("again.json").read_text()), json.loads(old.read_text()))


def test_a_saved_run_is_resumed():
    earlier = report.read(Path("stopped.json"))
    result = reduce_file("zoo/model.mlir", tool=TOOL, output="stopped.mlir", jobs=1, resume=True)
    assert result.report["after"]["ops"] == 1
    assert result.report["history"][0]["runs"] > earlier.effort.runs
    assert result.report["seconds"] > earlier.seconds


def test_a_bundle_replays_and_is_replaced_with_its_bisection():
    assert subprocess.run(["bash", "done.repro/repro.sh"], capture_output=True).returncode == 0
    assert "First bad: `e2948b27da` `Lower erf`" in attach_file("done.mlir", trust=True).issue


def test_cached_verdicts_of_a_bisection_are_found_and_read():
    question = build_question(Path("done.mlir"), Bug(), Tool(), None, None, 600, Agreeing())
    assert json.loads(json.dumps(question.key)) == json.loads(Path("bisect-cache/key.json").read_text())
    runs = [sample for samples in Verdicts(Path("bisect-cache")).earlier.values() for sample in samples]
    assert {(run.verdict, run.signature) for run in runs} == {
        (Verdict.NO_BUG, ""),
        (Verdict.SAME_BUG, question.goal.signature),
    }


def test_a_triage_serves_as_baseline_and_its_cache_is_renewed():
    found = triage_files(["zoo"], tool=TOOL, jobs=1, baseline="triage/triage.json").report
    assert (found["checked"], found["reduced"]) == (1, 1)
    assert os.listdir("triage/groups") == [Path(found["groups"][0]["repro"]).parent.name]
    assert [group["status"] for group in found["groups"]] == ["still there"]
