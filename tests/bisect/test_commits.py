"""`reducer bisect --repo` on real git."""

import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

BOOM = "error: boom"


def script(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_it_names_the_culprit_and_its_fate_and_leaves_the_checkout_alone(repo, toy, builds):
    repo.filler(6)
    culprit = repo.commit("Lower [bold]it\x1b[31m", state=BOOM)
    new = repo.filler(5)[-1]
    repo.git("revert", "--no-edit", culprit)
    revert, reland = repo.head, repo.commit("Try again", state=BOOM)
    repo.git("remote", "add", "origin", "https://user:token@example.invalid/org/toy.git")
    repo.git("bisect", "start")
    (repo.path / "state").write_text("uncommitted")
    before = repo.snapshot()
    answer = toy(f"start..{new}", GIT_DIR=str(repo.path / ".git"))
    assert answer.status == 0
    found = [answer.report[key] for key in ("first_bad", "first_fixed", "reverted_by", "relanded_by")]
    assert found == [culprit, None, revert, reland]
    assert f"Broken by {culprit[:10]}, reverted by {revert[:10]}, relanded by {reland[:10]}." in answer.out
    assert f"https://example.invalid/org/toy/commit/{culprit}" in answer.out
    assert "Lower [bold]it" in answer.out and "\x1b" not in answer.out and "token" not in str(answer)
    assert "12 commits left" in answer.err
    assert answer.report["steps"] == len(builds()) <= math.log2(12) + 3
    assert repo.snapshot() == before


def test_the_first_landing_is_blamed_and_not_the_reland(repo, toy):
    culprit = repo.commit("Lower it", state=BOOM)
    repo.commit("Undo", state="")
    repo.filler(6)
    reland = repo.commit("Lower it again", state=BOOM)
    repo.filler(2)
    report = toy().report
    assert (report["first_bad"], report["relanded_by"]) == (culprit, reland)


def test_a_window_is_found_from_its_revert(repo, toy):
    repo.filler(3)
    culprit, revert = repo.commit("Lower it", state=BOOM), repo.commit("No word of why", state="")
    repo.filler(12)
    assert toy("start..main", "--probes", "0").status == 1
    report = toy("start..main", "--probes", "1").report
    assert (report["first_bad"], report["first_fixed"], report["reverted_by"]) == (culprit, revert, revert)


def test_a_failure_that_gives_way_to_another_is_not_called_fixed(repo, toy):
    old = repo.commit(state=BOOM)
    reworded = repo.commit(state="error: bang")
    answer = toy(f"{old}..main")
    assert answer.report["first_fixed"] is None
    assert answer.report["bisection"]["goes"]["culprit"]["id"] == reworded
    assert all(word in answer.out for word in ("changed", "boom", "bang")) and "fixed" not in answer.out


def test_commits_that_do_not_build_leave_candidates_and_logs(repo, toy):
    hidden = [repo.commit(broken=""), repo.commit(state=BOOM), repo.commit(broken=None)]
    repo.filler(2)
    answer = toy()
    assert (answer.status, answer.report["first_bad"], answer.report["candidates"]) == (1, None, hidden)
    log = Path(answer.report["bisection"]["logs"], f"build-{hidden[0][:12]}.log")
    assert "it is broken" in log.read_text()


def test_it_goes_inside_nested_merges(repo, toy):
    repo.git("checkout", "-qb", "side")
    repo.filler(2)
    repo.git("checkout", "-qb", "inner")
    culprit = [repo.commit(), repo.commit(state=BOOM), repo.commit()][1]
    for branch, merged in (("side", "inner"), ("main", "side")):
        repo.git("checkout", "-q", branch)
        repo.commit()
        repo.git("merge", "--no-ff", "--no-edit", merged)
    merge = repo.head
    repo.git("revert", "--no-edit", "-m", "1", merge)
    report = toy(f"start..{merge}").report
    assert (report["first_bad"], report["reverted_by"]) == (culprit, repo.head)
    assert report["bisection"]["appears"]["merge"]["id"] == merge


@pytest.mark.parametrize("base_is_bad", [False, True])
def test_a_merge_is_the_culprit_where_no_commit_of_its_branch_is(repo, toy, base_is_bad):
    repo.commit(state=BOOM * base_is_bad)
    repo.git("checkout", "-qb", "side")
    for state in (BOOM, BOOM, BOOM, BOOM * base_is_bad):
        repo.commit(state=state)
    repo.git("checkout", "-q", "main")
    old = repo.commit(state="")
    repo.git("merge", "--no-ff", "--no-commit", "side")
    merge = repo.commit("Merge", state=BOOM)
    assert toy(f"{old}..main").report["first_bad"] == merge


@pytest.mark.parametrize("where", ["before the break", "after the break", "outside", "not cloned"])
def test_it_goes_inside_a_submodule(repo, new_repo, toy, where):
    """Halfway, the submodule changes its interface, and the integrate adapts to that."""
    dep = new_repo("dep")
    old = dep.commit(offers="1", state="")
    repo.git("submodule", "add", "../dep", "dep")
    repo.commit(needs="1")
    early = where in ("before the break", "not cloned")
    first = [dep.commit(), dep.commit(state=BOOM * early), dep.commit(offers="2"), dep.commit()][1]
    second = [dep.commit(state=BOOM * (where != "outside")), dep.commit()][0]
    repo.git("submodule", "update", "--remote")
    integrate = repo.commit("Integrate", needs="2", state=BOOM * (where == "outside"))
    repo.commit()
    if where == "not cloned":
        repo.path = repo.path.rename(repo.path.with_name("origin"))
        repo.git("clone", "-q", ".", "../clone")
        repo.path = repo.path.with_name("clone")
    else:
        dep.path.rename(dep.path.with_name("gone"))  # the user's copy has to do
    before = repo.snapshot()
    answer = toy()
    assert answer.report["first_bad"] == integrate
    assert f"dep: {old}.." in answer.out
    (inside,) = answer.report["bisection"]["appears"]["submodules"]
    expected = None if where == "outside" else first if early else second
    assert (inside["culprit"] and inside["culprit"]["id"]) == expected
    assert repo.snapshot() == before


def test_an_interrupted_search_goes_on_where_it_stopped(repo, repro, reducer, toy, builds, tmp_path):
    culprit = [*repo.filler(9), repo.commit(state=BOOM)][-1]
    repo.filler(20)
    before = repo.snapshot()
    os.mkfifo(reached := tmp_path / "reached")
    hook = f'[ "$(wc -l < "$BUILDS")" -lt 5 ] || {{ echo > {reached}; sleep 600; }}'
    arguments = ["start..main", repro, "--repo", repo.path, "--build", "sh build.sh", "--oracle", "boom"]
    command = [reducer, "bisect", *arguments, "--json", "stopped.json", "--", "out/bin/toycc", "{}"]
    with subprocess.Popen(command, env=os.environ | {"HOOK": hook}) as search:
        reached.read_text()
        search.send_signal(signal.SIGINT)
    assert search.returncode == 130
    assert culprit in json.loads(Path("stopped.json").read_text())["candidates"]
    assert repo.snapshot() == before
    done = builds()
    assert toy().report["first_bad"] == culprit
    assert not set(done[:4]) & set(builds()[5:])


def test_the_tool_is_the_trees_even_with_another_on_path(repo, toy, tmp_path):
    culprit = [repo.commit(), repo.commit(state=BOOM), repo.commit()][1]
    stale = script(tmp_path / "bin/toycc", "exit 0")
    other = script(tmp_path / "bin/othercc", "exit 0")
    path = f"{stale.parent}{os.pathsep}{os.environ['PATH']}"
    assert toy(tool="toycc", PATH=path).report["first_bad"] == culprit
    for _ in range(2):
        answer = toy(tool="othercc", PATH=path)
        assert answer.status == 2 and f"{other} ran at both ends" in answer.err
    answer = toy(tool=str(script(repo.path / "out/bin/toycc", "exit 0")))
    assert answer.status == 2 and "in your own checkout" in answer.err


def test_the_report_gives_the_bug_and_the_tool_and_gets_the_result(repo, repro, bisect):
    repo.commit(state="error: unsupported")
    old, culprit = repo.commit(), repo.commit(state="error: boom at 12")
    stored = {
        "format": 1,
        "runs": 7,
        "bug": {"control": "false {}"},
        "failure": {"kind": "error", "message": "boom at 3"},
        "tool": {"command": ["/elsewhere/build/toycc", "{}"]},
    }
    repro.with_suffix(".json").write_text(json.dumps(stored))
    assert bisect(f"{old}..main", repro, "--repo", repo.path, "--build", "sh build.sh", "--trust").status == 0
    report = json.loads(repro.with_suffix(".json").read_text())
    assert report["first_bad"] == culprit and stored.items() <= report.items()


def test_a_test_script_and_a_partial_clone(repo, repro, bisect, tmp_path):
    culprit = [repo.commit(), repo.commit(state=BOOM), repo.commit(state="error: boom again")][1]
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", repo.path.as_uri(), "../partial")
    script(tmp_path / "check.sh", "grep -q boom state")
    answer = bisect("start..main", repro, "--repo", "partial", "--test", "check.sh", GIT_NO_LAZY_FETCH="0")
    assert answer.report["first_bad"] == culprit


def test_bad_ranges_and_repositories(repo, toy, tmp_path):
    broken, good, bad = repo.commit(broken=""), repo.commit(broken=None), repo.commit(state=BOOM)
    repo.commit()
    stranger = repo.git("commit-tree", "-m", "Alone", "HEAD^{tree}")
    for span, words in {
        "start": "OLD..NEW",
        "start...main": "OLD..NEW",
        "start..nowhere": "no revision nowhere",
        "main..start": "swapped",
        "main..main": "Both ends",
        f"{stranger}..main": "unrelated",
        f"{broken}..main": "does not build (toy.c: error: it is broken)",
        f"{bad}..main": "at both ends",
    }.items():
        answer = toy(span)
        assert answer.status == 2 and words in answer.err, span
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), "../shallow")
    (tmp_path / "plain").mkdir()
    for folder, words in {"shallow": "--unshallow", "plain": "not a git repository", "none": "not a folder"}.items():
        repo.path = tmp_path / folder
        answer = toy(f"{good}..main", GIT_CEILING_DIRECTORIES=str(tmp_path))
        assert answer.status == 2 and words in answer.err, folder


def test_the_predicate_serves_plain_git_bisect(repo, repro, reducer):
    repo.commit(state="error: other")
    skipped = [repo.commit(broken=""), repo.commit(broken=None)]
    culprit = [repo.commit(state=""), repo.commit(state=BOOM), repo.commit()][1]
    check = [reducer, "bisect-check", str(repro), "--build", "sh build.sh", "--oracle", "boom"]
    tool = ["--", "out/bin/toycc", "{}"]

    def status(commit: str, *more: str) -> int:
        repo.git("checkout", "-q", commit)
        return subprocess.run([*check, *more, *tool], cwd=repo.path).returncode

    assert [status(commit) for commit in skipped] == [125, 125]
    assert status(skipped[1], "--good-if", "other") == 0
    assert status("main", "--no-such-flag") == 128
    repo.git("bisect", "start", "main", "start")
    assert f"{culprit} is the first" in repo.git("bisect", "run", *check, *tool)
    repo.git("bisect", "reset")
    stale = script(repo.path.parent / "bin/stalecc", "exit 0")
    repo.git("bisect", "start", "main", "start")
    path = {"PATH": f"{stale.parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.run([*check, "--", "stalecc", "{}"], cwd=repo.path, env=os.environ | path).returncode == 128


def test_pythons_bytecode_from_the_step_before_is_not_run(repo, repro, bisect):
    """Every version of the module has the same size, and a step takes less than a second."""
    repo.commit(**{"run.py": "import sys, level; sys.exit(level.N >= 3 and 'error: boom')", "level.py": "N = 0"})
    commits = [repo.commit(**{"level.py": f"N = {n}"}) for n in range(1, 5)]
    tool = ("--", sys.executable, "-ES", "run.py", "{}")
    answer = bisect("main~4..main", repro, "--repo", repo.path, *tool)
    assert answer.report["first_bad"] == commits[2] and "flaky" not in answer.out


def test_a_compiler_that_names_another_commit_is_refused_after_one_build(repo, toy, builds, tmp_path):
    (tmp_path / "toy.py").write_text(f"def main():\n    print('toy version 1.0 @ {repo.head}')\n")
    stub = tmp_path / "toy-opt"
    stub.write_text(
        f"#!{sys.executable}\nimport sys\nfrom toy import main\nif __name__ == '__main__':\n    sys.exit(main())\n"
    )
    stub.chmod(0o755)
    repo.filler(2)
    answer = toy(tool=str(stub))
    assert (answer.status, len(builds())) == (2, 1) and "It was built from" in answer.err


def test_a_report_named_by_json_keeps_its_fields_and_gets_the_result_though_nobody_reads_on(repo, repro, reducer):
    culprit = repo.commit(state=BOOM)
    Path("kept.json").write_text('{"format": 1, "bug": {}, "runs": 7}')
    where = ["--repo", repo.path, "--build", "sh build.sh", "--json", "kept.json"]
    with subprocess.Popen(
        [reducer, "bisect", "start..main", repro, *where, "--", "toycc", "{}"], stdout=subprocess.PIPE
    ) as run:
        run.stdout.close()
    report = json.loads(Path("kept.json").read_text())
    assert (report["runs"], report["first_bad"]) == (7, culprit)
