import os

import pytest
from hypothesis import HealthCheck, Phase, settings

# An exception in a strategy is fatal here, where for a user it costs only that strategy.
os.environ["REDUCER_DEBUG"] = "1"

# No shrinking: each example runs a compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
    report_multiple_bugs=False,
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_cache_and_state(tmp_path_factory):
    """Keeps what the product stores for a user, such as the record of trusted commands, out of the real home folder.

    It lasts for the session, so that it also covers the fixtures that a whole module shares.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REDUCER_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def work(tmp_path, monkeypatch):
    """An empty working directory, with a private TMPDIR beside it."""
    for name in ("work", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "work"
