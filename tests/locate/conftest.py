import os
from pathlib import Path

import pytest

LLVM = Path("/usr/lib/llvm-22/bin")


@pytest.fixture
def llvm(tmp_path, monkeypatch):
    """Debian's MLIR tools on PATH, in a folder with an awkward name."""
    if not (LLVM / "mlir-opt").exists():
        pytest.skip("needs Debian's mlir-22-tools")
    monkeypatch.setenv("PATH", f"{LLVM}{os.pathsep}{os.environ['PATH']}")
    (folder := tmp_path / "mes modèles").mkdir()
    monkeypatch.chdir(folder)
