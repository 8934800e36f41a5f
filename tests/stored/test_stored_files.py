"""What users stored with an earlier release still opens. `write_fixtures.py` had each release write these files."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import zipfile
from dataclasses import fields, replace
from pathlib import Path

import pytest

from oracles.outcome import Verdict
from oracles.releases import cache
from reducer import Bug, Tool, attach_file, fix_file, reduce_file, triage_files
from reducer.bisect.search.verdicts import Verdicts
from reducer.errors import InputError
from reducer.fix import report as fix_report
from reducer.stored import json_files, report
from reducer.stored.bisection import BisectionResult
from reducer.stored.migrations import saved_runs
from reducer.stored.migrations.cache_keys import as_key
from reducer.triage import summary
from tests.stored.write_fixtures import BISECT, RELEASES, SCRIPT_TIME, UNDER_TOOL, WORK, make_repository
from tests.support.tools import run

TOOL = Tool(command=["./tool.sh", "{}"])
CULPRIT = "371776d6ecd5dea0394bc668867c32c04a5fcd01"


def stored_files(*patterns):
    found = sorted(path for pattern in patterns for path in RELEASES.glob(f"*/{pattern}"))
    assert found
    return pytest.mark.parametrize("path", found, ids=lambda path: str(path.relative_to(RELEASES)))


def releases_with(name):
    """Runs a test in a copy of the files of each release that wrote a file of this name."""
    commits = sorted(path.parent.name for path in RELEASES.glob(f"*/{name}"))
    assert commits
    return pytest.mark.parametrize("release", commits, indirect=True)


@pytest.fixture
def release(request, work):
    shutil.copytree(RELEASES / request.param, work, dirs_exist_ok=True)
    os.utime("tool.sh", (SCRIPT_TIME, SCRIPT_TIME))
    for archive in [Path("done.repro.zip"), *Path().glob("triage/groups/*/bundle.zip")]:
        restore_missing_files(archive.with_suffix(""), archive)


def restore_missing_files(bundle, archive):
    with zipfile.ZipFile(archive) as packed:
        for name in packed.namelist():
            path = bundle / name.partition("/")[2]
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(packed.read(name))


def lost(new, old, where=""):
    """The places at which `new` lacks a value of `old`. Later releases may add fields, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [place for key in old for place in lost(new.get(key, "missing"), old[key], f"{where}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(new) == len(old):
        return [place for n, each in enumerate(old) for place in lost(new[n], each, f"{where}[{n}]")]
    return [] if new == old else [where]


def loaded(path):
    return json.loads(Path(path).read_text())


def test_the_fixtures_hold_no_path_of_the_machine_that_wrote_them():
    for path in RELEASES.rglob("*"):
        assert path.is_dir() or not re.search(rb"/(tmp|home|work)/", path.read_bytes()), path


@stored_files("done.json", "stopped.json", "all*.json", "triage/groups/*/repro.json")
def test_a_report_loses_nothing_between_reading_and_writing(path):
    read = report.read(path)
    assert lost(report.as_dict(read), loaded(path)) == []
    # Only a bisection's fields are carried along unread.
    assert not read.rest or "bisection" in read.rest
    assert read.failure.op.startswith("math.")


@stored_files("done.json")
def test_a_bisection_loses_nothing(path):
    stored = loaded(path)["bisection"]
    result = json_files.from_json(stored, BisectionResult, "The bisection")
    assert result.appears.culprit.id == CULPRIT
    assert lost(json.loads(json.dumps(result.fields()["bisection"])), stored) == [".bug", ".tool"]


@stored_files("model.fixed.json")
def test_a_report_of_fix_loses_nothing(path):
    assert lost(fix_report.as_dict(fix_report.read(path)), loaded(path)) == []


@stored_files("triage*/triage.json")
def test_a_triage_summary_loses_nothing(path, work):
    read = summary.read(path)
    summary.write(Path("again.json"), read)
    assert lost(loaded("again.json"), loaded(path)) == []
    assert read.groups[0].title == "cannot lower 'math.erf' op with 32 bits"


@stored_files("bisect-cache")
def test_cached_runs_of_a_bisection_lose_nothing(path):
    runs = Verdicts(path).earlier
    assert lost(json_files.to_json(runs), loaded(path / "verdicts.json")["runs"]) == []
    assert {run.verdict for run in runs[CULPRIT]} == {Verdict.SAME_BUG}


@stored_files("bisect-cache/key.json")
def test_options_have_the_same_key_as_they_had(path):
    _, _, bug, tool, _ = loaded(path)["key"][0]
    assert json_files.to_json([as_key(Bug()), as_key(TOOL)]) == [bug, tool]


def test_a_later_option_is_in_the_key_where_it_is_given():
    assert as_key(Bug(nondeterministic=True)) == as_key(Bug()) | {"nondeterministic": True}
    assert as_key(replace(TOOL, is_confined=True)) == as_key(TOOL) | {"is_confined": True}
    assert as_key(TOOL).keys() < {each.name for each in fields(Tool)}


def test_a_script_that_was_stored_by_its_time_has_changed_when_its_time_has(work):
    script = Path("tool.sh")
    script.write_text("true")
    os.utime(script, (1, 1))
    assert saved_runs.is_same_program(script, [4, 10**9])
    assert not saved_runs.is_same_program(script, [4, 2 * 10**9])
    assert not saved_runs.is_same_program(script, None)


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"format": "1"}, {"before": "x"}, {"history": [{}]}, {"failure": 3}, {"bug": []}]
)
def test_a_report_that_is_damaged_or_too_new_is_bad_input(change, work):
    Path("m.json").write_text(json.dumps(loaded(RELEASES / "5ec2110/done.json") | change))
    with pytest.raises(InputError):
        report.read(Path("m.json"))


def test_a_field_of_a_later_release_is_kept_whatever_its_name(work):
    stored = loaded(RELEASES / "5ec2110/done.json") | {"energy": {"ratio": 2}, "location": "x", "effort": 1}
    Path("m.json").write_text(json.dumps(stored))
    assert lost(report.as_dict(report.read(Path("m.json"))), stored) == []


@pytest.mark.slow
@releases_with("stopped.json")
def test_a_stopped_run_is_resumed(release):
    earlier = report.read(Path("stopped.json"))
    assert earlier.resume and not earlier.finished
    result = reduce_file("zoo/model.mlir", tool=TOOL, output="stopped.mlir", jobs=1, resume=True).report
    assert result["finished"] and result["verified"]
    assert (result["before"]["ops"], result["after"]["ops"]) == (4, 1)
    assert lost(result["history"][: len(earlier.effort.history)], json_files.to_json(earlier.effort.history)) == []
    assert result["runs"] > earlier.effort.runs


@pytest.mark.slow
@releases_with("all.json")
def test_a_list_of_all_bugs_is_attached(release):
    run("reducer", "attach", "all.mlir", "--all", "--trust")
    issue = Path("all.bugs/issue.md").read_text()
    assert "math.erf" in issue and "math.tanh" in issue


@pytest.mark.slow
@releases_with("done.repro")
def test_a_bundle_replays_and_is_replaced_by_one_with_the_same_bisection(release):
    assert subprocess.run(["bash", "done.repro/repro.sh"], capture_output=True).returncode == 0
    assert CULPRIT[:10] in attach_file("done.mlir", trust=True).issue


@pytest.mark.slow
@releases_with("bisect-cache")
def test_a_bisection_finds_its_cached_runs(release, work):
    stored = json.loads(Path("bisect-cache/key.json").read_text().replace(WORK, str(work.resolve())))
    # This is how every release so far has named the folder of a search.
    digest = hashlib.sha256(json.dumps(stored["key"], sort_keys=True).encode()).hexdigest()
    searches = cache.root() / "searches"
    folder = searches / f"{stored['label']}-{digest[:12]}"
    shutil.copytree("bisect-cache", folder)
    before = set(searches.glob("*/verdicts.json"))
    make_repository(Path("repo"), Path("tool.sh").read_text())
    run("reducer", *BISECT, *UNDER_TOOL)
    assert set(searches.glob("*/verdicts.json")) == before
    found = loaded("done.json")
    assert (found["first_bad"], found["bisection"]["logs"] or str(folder)) == (CULPRIT, str(folder))


@pytest.mark.slow
@releases_with("triage")
def test_a_triage_serves_as_baseline_and_its_cache_is_renewed(release):
    found = triage_files(["zoo"], tool=TOOL, jobs=1, baseline="triage/triage.json").report
    # The key of a cached verdict covers our own code, so another release's verdicts are made anew.
    assert (found["checked"], found["reduced"]) == (1, 1)
    assert os.listdir("triage/groups") == [Path(found["groups"][0]["repro"]).parent.name]
    assert [group["status"] for group in found["groups"]] == ["still there"]


@pytest.mark.slow
@releases_with("model.fixed.json")
def test_fix_goes_on_from_its_report(release):
    earlier = loaded("model.fixed.json")
    result = fix_file("model.onnx", tool=TOOL, jobs=1, resume=True).report
    assert result["output"] == "model.fixed.onnx"
    assert [each["rewrite"] for each in result["changes"]] == [each["rewrite"] for each in earlier["changes"]]
