"""What Inductor builds for any program is kept for the next reduction, and nothing else is."""

import tempfile
from pathlib import Path

import pytest

from oracles.standalone import torch_builds


@pytest.fixture
def new_private_cache(monkeypatch):
    monkeypatch.setattr(torch_builds, "_key", str)

    def make(name):
        Path(name, "inductor").mkdir(parents=True)
        monkeypatch.setattr(tempfile, "tempdir", str(Path(name).absolute()))
        return Path(name, "inductor")

    return make


def test_only_what_the_first_use_built_is_kept(new_private_cache):
    first = new_private_cache("first")
    with torch_builds.reused(Path("kept"), "tool"):
        (first / "probe.so").write_text("probe")
    (first / "users.so").write_text("the user's kernel")
    second = new_private_cache("second")
    with torch_builds.reused(Path("kept"), "tool"):
        assert [path.name for path in second.iterdir()] == ["probe.so"]
        (second / "probe.so").write_text("changed")
    assert Path("kept/tool/inductor/probe.so").read_text() == "probe"


def test_nothing_is_kept_of_a_first_use_that_failed_and_old_copies_go(new_private_cache):
    new_private_cache("private")
    with pytest.raises(RuntimeError), torch_builds.reused(Path("kept"), "broken"):
        raise RuntimeError
    for number in range(5):
        new_private_cache(f"private{number}")
        with torch_builds.reused(Path("kept"), f"tool{number}"):
            pass
    kept = [path.name for path in Path("kept").iterdir()]
    assert len(kept) == 3 and "broken" not in kept


def test_a_cache_with_the_users_kernels_is_not_kept(new_private_cache):
    (new_private_cache("private") / "users.so").write_text("the user's kernel")
    with torch_builds.reused(Path("kept"), "tool"):
        pass
    assert not list(Path("kept").glob("*"))


def test_a_cache_in_which_another_worker_builds_is_not_kept(new_private_cache):
    private = new_private_cache("private")
    with torch_builds.reused(Path("kept"), "one"), torch_builds.reused(Path("kept"), "another"):
        (private / "probe.so").write_text("half of it")
    assert not list(Path("kept").glob("*"))
