import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from oracles import warm

MISSING = [name for name in ("torch", "onnxscript", "iree.turbine") if not importlib.util.find_spec(name)]


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """A folder of exported programs, which are made once for all processes of a run."""
    if MISSING:
        pytest.skip(f"needs {', '.join(MISSING)}: pip install -e '.[test-torch]'")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "torch-programs"
    with FileLock(f"{folder}.lock"):
        if not (folder / "script.pt").exists():
            folder.mkdir(exist_ok=True)
            subprocess.run(
                [sys.executable, Path(__file__).parents[1] / "support/torch_programs.py", folder], check=True
            )
    return folder


@pytest.fixture
def with_warm_workers(monkeypatch):
    """For a test that runs several reductions, since importing torch takes seconds."""
    monkeypatch.setattr(warm, "keeps_idle_workers", True)
