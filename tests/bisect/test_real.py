"""The real compilers. These tests download releases from the package index."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[2] / "samples" / "from-elements"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.network,
    pytest.mark.skipif(sys.version_info >= (3, 13), reason="these releases have no wheels for it"),
]


def test_the_sample_names_the_lowering_and_its_revert(bisect, tmp_path):
    printed = subprocess.check_output([sys.executable, SAMPLE / "make_history.py", tmp_path], text=True)
    tags = subprocess.check_output(["git", "rev-parse", "lowering", "revert"], cwd=tmp_path / "repo", text=True)
    lowering, revert = tags.split()
    ends_free_of_the_bug = shlex.split(printed.splitlines()[-1])[2:]
    answer = bisect(*ends_free_of_the_bug)
    assert answer.status == 0
    assert [answer.report[key] for key in ("first_bad", "first_fixed", "reverted_by")] == [lowering, revert, revert]


def test_iree_across_its_rename(bisect, tmp_path):
    """`iree-opt` first came with 20240828.999, so the copy in our own environment must not stand in before."""
    (file := tmp_path / "view.mlir").write_text("func.func @f() {\n  return\n}\n")
    arguments = (file, "--package", "iree-base-compiler", "--emits", "func.func", "--", "iree-opt", "{}")
    answer = bisect("20240724.964..2.9.0", *arguments)
    assert answer.status == 2 and "20240724.964, can't be tested: this release has no iree-opt" in answer.err


def test_an_onnxruntime_that_needs_an_older_numpy(bisect, tmp_path):
    (file := tmp_path / "model.ONNXTXT").write_text(
        '<ir_version: 10, opset_import: ["" : 19]> g (float[2] x) => (float[2] y) { y = Relu(x) }'
    )
    answer = bisect("1.17.1..1.18.0", file, "--package", "onnxruntime", "--oracle", "Unsupported model IR version")
    assert (answer.status, answer.report["first_fixed"]) == (0, "1.18.0")
