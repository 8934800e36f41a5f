"""`fix --try-newest`, with real releases from the package index."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from oracles.releases import index_settings
from reducer import Tool, fix_file

pytestmark = [
    pytest.mark.slow,
    pytest.mark.network,
    pytest.mark.skipif(sys.version_info >= (3, 13), reason="the old release has no wheels for it"),
]
ADDS_BYTES = '<ir_version: 8, opset_import: ["" : 14]> g (uint8[2] x) => (uint8[2] y) { y = Add(x, x) }'


@pytest.fixture
def old_onnxruntime(monkeypatch):
    """An environment whose onnxruntime has no kernel to add uint8."""
    index = index_settings.configured()
    for name, value in index.variables.items():
        monkeypatch.setenv(name, value)
    uv = find_uv_bin()
    subprocess.run([uv, "venv", "-q", "--no-project", "--python", sys.executable, "old"], check=True)
    install = [uv, "pip", "install", "-q", "--python", "old/bin/python", *index.uv_flags]
    subprocess.run([*install, "onnxruntime==1.17.1", "numpy<2"], check=True)
    return Tool(builtin="onnxruntime", python=str(Path("old").absolute()))


def test_a_newer_release_is_named_only_when_asked_for(old_onnxruntime):
    Path("m.onnxtxt").write_text(ADDS_BYTES)
    assert fix_file("m.onnxtxt", tool=old_onnxruntime, file_only=True).report["settings"] == []
    (line,) = fix_file("m.onnxtxt", tool=old_onnxruntime, file_only=True, try_newest=True).report["settings"]
    release = re.search(r"the newest release: onnxruntime (\d+)\.(\d+)", line)
    assert tuple(map(int, release.groups())) > (1, 17)
