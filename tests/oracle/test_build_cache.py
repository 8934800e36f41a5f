"""A run that is killed leaves no half-written file in the cache that runs share, and nothing else is deleted."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from oracles import build_cache, process
from oracles.process import Limits

OPENS_FILES = """echo whole > "$1/whole.so"; exec 3> "$1/half.so" 4< "$1/whole.so" 5> "$1/key.lock" 6> outside.log"""


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setattr(build_cache, "_folder", None)
    return Path(build_cache.folder())


@pytest.mark.parametrize(
    "line",
    [
        f"{OPENS_FILES}; touch ready; sleep 99",
        f"setsid sh -c '{OPENS_FILES}; touch ready; sleep 99' - $1 & wait",
        f"{OPENS_FILES}; sleep 99 & kill -ALRM $$",
    ],
    ids=["the leader", "a child in another group", "an orphan"],
)
def test_only_what_was_being_written_to_the_cache_is_deleted(cache, line):
    once_ready = SimpleNamespace(is_set=Path("ready").exists)
    run = process.run(["sh", "-c", line, "-", cache], Limits(cancel=once_ready))
    assert not run.ok
    assert sorted(path.name for path in cache.iterdir()) == ["key.lock", "whole.so"]
    assert Path("outside.log").exists()
