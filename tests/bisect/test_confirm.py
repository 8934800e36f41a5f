"""What backs a culprit up: its revert, the unreduced file, and the odds."""

import json
from pathlib import Path

import pytest

from reducer import Bug, Tool, bisect_file

pytestmark = pytest.mark.slow

BOOM = "error: boom"
FAILS = "{ echo 'error: boom' >&2; exit 1; }"


def test_the_revert_of_the_culprit_removes_the_bug(repo, search):
    culprit = [repo.commit(state=BOOM), repo.commit()][0]
    report = search()
    assert (report["first_bad"], report["bisection"]["revert_removes_bug"]) == (culprit, True)


def test_a_culprit_that_does_not_revert_cleanly_is_not_called_confirmed(repo, search):
    culprit = [repo.commit(state=BOOM), repo.commit(state=f"{BOOM} again")][0]
    report = search()
    assert (report["first_bad"], report["bisection"]["revert_removes_bug"]) == (culprit, None)
    assert "does not revert cleanly" in report["bisection"]["notes"][0]


def test_a_second_cause_is_searched_for(repo, search):
    first, _, second, _ = repo.commit(state=BOOM), repo.commit(), repo.commit(dep__state=BOOM), repo.commit()
    report = search("sh", "-c", "! cat state dep/state 2>/dev/null | grep boom >&2")
    assert report["first_bad"] == first
    assert [cause["culprit"]["id"] for cause in report["bisection"]["other_causes"]] == [second]
    assert report["bisection"]["revert_removes_bug"]


@pytest.mark.parametrize(("original", "holds"), [("tensor", True), ("tensor and more", False), ("else", False)])
def test_the_original_that_the_report_names_runs_on_both_sides(installed, repro, monkeypatch, original, holds):
    installed("1", f'! grep -q more "$1" || {FAILS}', "toycc")
    pattern = installed("2", f'! grep -q tensor "$1" || {FAILS}', "toycc")
    Path("whole.mlir").write_text(original)
    stored = {"format": 1, "input": "whole.mlir", "output": repro.name, "bug": {"texts": ["boom"]}}
    repro.with_suffix(".json").write_text(json.dumps(stored))
    monkeypatch.chdir("toy 1")
    found = bisect_file("1..2", repro, tool=Tool(command=("toycc", "{}")), builds=pattern, trust=True)
    assert (found.first_bad, found.report["bisection"]["holds_for_original"]) == ("2", holds)


def test_the_original_agrees_though_the_message_quotes_its_own_names(installed, repro):
    installed("1", "", "toycc")
    pattern = installed("2", """echo "error: no body for '$(grep -o '@[a-z_]*' "$1")'" >&2; exit 1""", "toycc")
    for file, name in ((Path("whole.mlir"), "encoder_block"), (repro, "f")):
        file.write_text(f"func.func private @{name}()")
    stored = {"format": 1, "input": "whole.mlir", "output": repro.name, "bug": {}}
    repro.with_suffix(".json").write_text(json.dumps(stored))
    found = bisect_file("1..2", repro, tool=Tool(command=("toycc", "{}")), builds=pattern, trust=True)
    assert (found.first_bad, found.report["bisection"]["holds_for_original"]) == ("2", True)


def test_a_flaky_bug_is_answered_with_doubt(installed, repro):
    installed("1", "", "toycc")
    pattern = installed("2", f"if [ -e turn ]; then rm turn; else touch turn; {FAILS}; fi", "toycc")
    found = bisect_file("1..2", repro, Bug(texts=("boom",)), Tool(command=("toycc", "{}")), builds=pattern)
    assert (found.first_bad, found.summary) == ("2", "probably broken in 2")
    assert "may be older" in found.report["bisection"]["appears"]["doubt"]
