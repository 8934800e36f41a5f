"""Cached verdicts end with the build that gave them, also where its version stays the same."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from reducer import Bug, Tool
from reducer.triage import toolchain
from tests.support.tools import script


def key(*command):
    return toolchain.identify(Bug(), Tool(command=(*command, "{}")), "MLIR").key


def test_an_edit_deep_in_a_package_that_is_run_from_its_sources(work, monkeypatch):
    Path("src/toycc/passes").mkdir(parents=True)
    Path("src/toycc/__init__.py").touch()
    Path("src/toycc/passes/fold.py").write_text("old")
    Path("run.py").write_text("import toycc\n")
    monkeypatch.setenv("PYTHONPATH", str(work / "src"))
    before = key(sys.executable, "run.py")
    Path("src/toycc/notes.txt").touch()
    assert key(sys.executable, "run.py") == before
    Path("src/toycc/passes/fold.py").write_text("newer")
    assert key(sys.executable, "run.py") != before


@pytest.mark.parametrize("called", ['"$BUILD/toycc"', "${BUILD}/toycc", "./inner.sh", '"$(dirname "$0")/build/toycc"'])
def test_a_rebuilt_program_of_any_name_behind_a_script(work, monkeypatch, called):
    Path("build").mkdir()
    shutil.copy(shutil.which("true"), "build/toycc")
    monkeypatch.setenv("BUILD", str(work / "build"))
    script("inner.sh", 'build/toycc "$1"')
    tool = script("tool.sh", f'{called} "$1"')
    before = key(tool)
    assert key(tool) == before
    os.utime("build/toycc", (1, 1))
    assert key(tool) != before
