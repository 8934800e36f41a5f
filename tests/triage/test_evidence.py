"""What it takes for a failure to make a group, and for an earlier run to count."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oracles.standalone.failure import Failure
from reducer.stored import fingerprint
from reducer.triage.baseline import Baseline
from reducer.triage.summary import GroupSummary, Summary
from reducer.triage.tasks import ModelVerdict
from tests.support.tools import IREE_OPT, script
from tests.support.zoos import members, model, triage

TOOL = ("-j", 1, "--top", 0, "--opt-tool", IREE_OPT, "--", "./tool.sh", "{}")
CONVERTER = """
echo "converter 1.2 is starting" >&2
echo "error: no licence server, going on" >&2
grep -q Ranks "$1" && { echo "input/output ranks differ" >&2; exit 1; }
grep -q Layout "$1" && { echo "weight/bias ranks differ" >&2; exit 1; }
grep -q Once "$1" && mkdir once 2>/dev/null && { echo "error: the disk hiccuped" >&2; exit 1; }
grep -q Often "$1" && echo >>often && [ $(wc -l <often) != 2 ] && { echo "error: a race" >&2; exit 1; }
exit 0
"""


@pytest.mark.slow
def test_log_lines_and_single_failures_make_no_group(work):
    for name in ("Ranks", "Layout", "Once", "Often", "Relu"):
        model(f"zoo/{name}.mlir", name)
    script("tool.sh", CONVERTER)
    summary, _ = triage("zoo", *TOOL)
    assert {group["signature"]: group["members"] for group in summary["groups"]} == {
        "error: input/output ranks differ": ["zoo/Ranks.mlir"],
        "error: weight/bias ranks differ": ["zoo/Layout.mlir"],
        "error: a race": ["zoo/Often.mlir"],
    }
    assert "zoo/Relu.mlir" in summary["passed"]
    assert [row["model"] for row in summary["failed_once"]] == ["zoo/Once.mlir"]
    again, _ = triage("zoo", *TOOL)
    assert (again["checked"], again["passed"]) == (1, ["zoo/Once.mlir", "zoo/Relu.mlir"])


@pytest.mark.slow
def test_a_mistake_in_the_command_is_no_bug_of_the_models(work):
    model("zoo/a.mlir", "Relu")
    summary, said = triage("zoo", "--", IREE_OPT, "{}", "--no-such-pass", status=1)
    assert members(summary) == []
    assert [row["model"] for row in summary["like_empty"]] == ["zoo/a.mlir"]
    assert "look at the command" in said


@pytest.mark.slow
def test_a_crash_that_needs_no_input_says_so(work):
    model("zoo/a.mlir", "Relu")
    script("tool.sh", "kill -SEGV $$")
    summary, said = triage("zoo", *TOOL)
    assert [group["needs_no_input"] for group in summary["groups"]] == [True]
    assert "needs no input" in said


def test_our_own_fingerprint_goes_by_the_code_and_not_by_its_place(tmp_path):
    for package in ("oracles", "strategies", "reducer"):
        source = Path(fingerprint.__file__).parents[2] / package
        shutil.copytree(source, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))

    def of_copy():
        code = "from reducer.stored import fingerprint; print(fingerprint.of_own_code(), end='')"
        return subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout

    assert of_copy() == fingerprint.of_own_code()
    with (tmp_path / "oracles/standalone/wording.py").open("a") as file:
        file.write("CHANGED = True\n")
    assert of_copy() not in ("", fingerprint.of_own_code())


def statuses(tmp_path, old, new, first_line="", **fields):
    """`old` has a signature, a message and a model in each row, and `new` the last two."""

    def stored(message):
        return {"kind": "error", "message": message, **({"names": []} if fields else {})}

    groups = [
        {"signature": signature, "members": models.split(), "failure": stored(message)}
        for signature, message, models in old
    ]
    (path := tmp_path / "triage.json").write_text(json.dumps({"format": 1, "groups": groups, **fields}))
    failures = {name: Failure("error", message) for message, name in new}
    now = Summary(
        groups=[GroupSummary(signature=f"error: {f.wording}", members=[m], failure=f) for m, f in failures.items()]
    )
    baseline = Baseline(path)
    baseline.findings = {Path(m): ModelVerdict("failed", failure=f, first_line=first_line) for m, f in failures.items()}
    baseline.mark(now, tmp_path)
    return [group.status for group in now.groups], [gone.signature for gone in now.gone]


def test_a_baseline_in_the_old_wording_is_compared_in_that_wording(tmp_path):
    old = [
        ("error: attribute 'X' is unsupported", "attribute 'dilations' is unsupported", "a b"),
        ("error: PATH ranks differ", "input/output ranks differ", "gone"),
    ]
    new = [
        ("attribute 'dilations' is unsupported", "a"),
        ("attribute 'ceil_mode' is unsupported", "b"),
        ("input/output ranks differ", "renamed"),
        ("attribute 'pads' is too long", "c"),
    ]
    assert statuses(tmp_path, old, new) == (["still there", "still there", "still there", "new"], [])


def test_a_baseline_that_went_by_a_log_line_still_knows_its_models(tmp_path):
    old = [("error: converter N is starting", "converter 1.2 is starting", "a")]
    new = [("ranks differ", "a"), ("types differ", "b")]
    assert statuses(tmp_path, old, new, "converter 1.3 is starting") == (["still there", "new"], [])


def test_a_baseline_of_today_tells_quoted_words_apart(tmp_path):
    old = [("error: no 'dilations'", "no 'dilations'", "a")]
    assert statuses(tmp_path, old, [("no 'ceil_mode'", "a")], wording=2) == (["new"], ["error: no 'dilations'"])
