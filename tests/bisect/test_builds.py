"""Builds from source: recipes, their cost, their progress, and their being cut short."""

import math
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracles.releases import cache
from reducer import Bug, InputError
from reducer.bisect.commits.build import Pace
from reducer.bisect.search import halving

BOOM = "error: boom"
needs_ninja = pytest.mark.skipif(not all(map(shutil.which, ("cmake", "ninja", "cc"))), reason="needs CMake and Ninja")
PROJECT = """cmake_minimum_required(VERSION 3.17)
project(toy C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_executable(mlir-opt main.c other.c)
add_custom_target(mlir-translate)
"""
MAIN = '#include "all.h"\nint dprintf(int, const char *, ...);\nint main() { return dprintf(2, "%s", "SAID") > 0; }\n'


@pytest.fixture
def project(repo, monkeypatch, tmp_path) -> str:
    """Its files lie where LLVM's do. It gives the first commit."""
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    files = {"CMakeLists.txt": PROJECT, "main.c": MAIN.replace("SAID", ""), "other.c": '#include "all.h"', "all.h": ""}
    return repo.commit(**{f"llvm__{name}": text for name, text in files.items()})


@needs_ninja
@pytest.mark.slow
def test_a_recipe_builds_in_one_folder_and_a_versioned_command_runs_what_it_built(project, repo, search):
    culprit = repo.commit(**{"llvm__main.c": MAIN.replace("SAID", BOOM)})
    report = search("mlir-opt-22", span=f"{project}..main", build="llvm")
    assert report["first_bad"] == culprit
    logs = [log.read_text() for log in Path(report["bisection"]["logs"]).glob("build-*.log")]
    assert sorted("other.c" in log for log in logs) == [False, True]
    (settings,) = cache.root().glob("worktrees/*/tree/build/CMakeCache.txt")
    assert ("LAUNCHER:STRING=ccache" in settings.read_text()) == bool(shutil.which("ccache"))


def steps_to(culprit: int, count: int, mattering: set[int]) -> list[int]:
    low, high, steps = 0, count, [0]
    while order := halving.choices([str(n) for n in range(low + 1, high + 1)], lambda n: int(n) in mattering):
        steps.append(step := int(order[0]))
        low, high = (low, step) if step >= culprit else (step, high)
    assert high == culprit
    return steps[1:]


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.integers(1, 200), st.data())
def test_passing_commits_over_never_adds_a_step(count, data):
    mattering = data.draw(st.sets(st.integers(1, count), min_size=1))
    culprit = data.draw(st.sampled_from(sorted(mattering)))
    assert len(steps_to(culprit, count, mattering)) <= math.ceil(math.log2(count))


def test_commits_that_change_nothing_built_are_passed_over_but_can_still_be_found():
    assert steps_to(300, 1000, {300, 800}) == [300, 299]
    assert 123 in steps_to(123, 1000, {300, 800})


def test_the_time_left_goes_by_the_pace_since_configuring():
    pace = Pace()
    assert pace.status("-- Configuring", 30) == "building for 30 s"
    assert pace.status("[1/1000] a\n[100/1000] b", 60) == "building for 60 s, step 100 of 1000"
    assert pace.status("[200/1000] c", 120) == "building for 2 min, step 200 of 1000, about 8 min left"
    assert "40% done" in Pace().status("[ 40%] Building C object", 30)


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["time", "disk"])
def test_a_search_that_is_cut_short_loses_no_finished_step(repo, search, builds, monkeypatch, cause):
    culprit = [repo.commit(), repo.commit(), repo.commit(), repo.commit(state=BOOM)][-1]
    before = repo.snapshot()
    stop = "sleep 600" if cause == "time" else "{ echo 'ld: No space left on device'; kill $PPID; }"
    monkeypatch.setenv("HOOK", f'[ "$(wc -l < "$BUILDS")" -lt 3 ] || {stop}')
    if cause == "time":
        assert "--max-time has passed" in search(max_time=2)["bisection"]["stopped"]
    else:
        with pytest.raises(InputError, match="is full"):
            search()
    done = builds()
    monkeypatch.delenv("HOOK")
    assert search()["first_bad"] == culprit
    assert len(done) < 3 or done[1] not in builds()[len(done) :]
    assert repo.snapshot() == before


@pytest.mark.slow
def test_a_slowdown_is_bisected_with_a_worktree_for_each_side(repo, search):
    first = repo.commit(**{"toy.sh": "#!/bin/sh\necho cost 10\n"})
    repo.filler(3)
    culprit = repo.commit(**{"toy.sh": "#!/bin/sh\necho cost 25\n"})
    repo.filler(2)
    report = search(span=f"{first}..main", bug=Bug(metric=r"cost (\d+)"))
    assert report["first_bad"] == culprit
    assert len(list(cache.root().glob("worktrees/*/tree"))) == 2
