"""Submodules that are shallow, stale, nested or patched, and clones that are partial."""

import pytest

from oracles.releases import cache
from reducer import Bug, InputError, Tool
from reducer.bisect.commits.check import judge
from reducer.bisect.question import BisectQuestion

pytestmark = pytest.mark.slow

BOOM = "error: boom"


@pytest.fixture
def dep(repo, new_repo, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    made = new_repo("dep")
    made.commit(state="")
    return made


def pin(repo, dep, commit: str) -> str:
    if not (repo.path / "dep").exists():
        repo.git("submodule", "add", dep.path.as_uri(), "dep")
    repo.git("-C", "dep", "fetch", "-q")
    repo.git("-C", "dep", "checkout", "-q", commit)
    return repo.commit("Integrate")


def inside(report) -> dict:
    (found,) = report["bisection"]["appears"]["submodules"]
    return found


@pytest.mark.parametrize("remote_answers", [True, False])
def test_a_shallow_submodule_is_never_innocent(repo, dep, search, remote_answers):
    first, old = dep.head, pin(repo, dep, dep.head)
    culprit = [dep.commit(), dep.commit(state=BOOM), dep.commit()][1]
    pin(repo, dep, dep.head)
    repo.git("clone", "-q", "--recurse-submodules", "--shallow-submodules", repo.path.as_uri(), "../clone")
    repo.path = repo.path.with_name("clone")
    repo.git("-C", "dep", "fetch", "-q", "--depth=1", "origin", first)
    if not remote_answers:
        dep.path.rename(dep.path.with_name("gone"))
    before = repo.snapshot()
    found = inside(search(span=f"{old}..main"))
    if remote_answers:
        assert found["culprit"]["id"] == culprit
    else:
        assert found["culprit"] is None and "git -C dep fetch --unshallow" in found["note"]
    assert repo.snapshot() == before


def test_a_revert_that_the_old_pin_carried_and_the_new_one_drops(repo, dep, search):
    culprit = [dep.commit("Lower it", state=BOOM), dep.commit()][0]
    dep.git("checkout", "-qb", "carried")
    dep.git("revert", "--no-edit", culprit)
    revert, old = dep.head, pin(repo, dep, dep.commit())
    dep.git("checkout", "-q", "main")
    pin(repo, dep, dep.commit())
    found = inside(search(span=f"{old}..main"))
    assert found["culprit"]["id"] == culprit and revert[:10] in found["note"]


def test_a_nested_submodule_that_the_user_does_without_is_not_fetched(repo, dep, new_repo, search):
    (nested := new_repo("nested")).commit(large="")
    dep.git("submodule", "add", nested.path.as_uri(), "nested")
    old, culprit = pin(repo, dep, dep.commit()), repo.commit(state=BOOM)
    assert search(span=f"{old}..main")["first_bad"] == culprit
    (tree,) = cache.root().glob("worktrees/*/tree")
    assert (tree / "dep/state").exists() and not any((tree / "dep/nested").iterdir())


def test_a_checkout_whose_submodule_stands_elsewhere_is_not_judged(repo, dep, repro, monkeypatch):
    old = pin(repo, dep, dep.head)
    pin(repo, dep, dep.commit(state=BOOM))
    repo.git("checkout", "-q", old)
    monkeypatch.chdir(repo.path)
    question = BisectQuestion(repro, Bug(texts=("boom",)), Tool(command=("out/bin/toycc", "{}")))
    with pytest.raises(InputError, match="git submodule update"):
        judge(question, "sh build.sh", 1, ())
    assert judge(question, "git submodule update && sh build.sh", 1, ())[0] == 0


def test_a_partial_clone_is_not_written_to(repo, search, monkeypatch):
    monkeypatch.setenv("GIT_NO_LAZY_FETCH", "0")
    culprit, revert = repo.commit(state=BOOM), repo.commit(state="")
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", repo.path.as_uri(), "../partial")
    repo.path = repo.path.with_name("partial")
    before = repo.snapshot()
    report = search()
    assert (report["first_bad"], report["reverted_by"]) == (culprit, revert)
    assert repo.snapshot() == before
