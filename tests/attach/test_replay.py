"""For every kind of bug, repro.sh exits 0 on that bug alone, and the lit test fails until it is fixed."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from oracles.oracle import Oracle
from oracles.outcome import Verdict
from oracles.standalone import compare
from reducer import Bug, Tool, files
from reducer.runs import flaky
from reducer.stored import report
from tests.support.tools import asked

pytestmark = pytest.mark.slow

PASSES = "--pass-pipeline=builtin.module(func.func(cse,tosa-infer-shapes,tosa-to-tensor))"
TWICE = "func.func @f() -> (memref<6xi32>, memref<6xi32>) {\n%m = memref.alloc() : memref<6xi32>\nreturn %m, %m : memref<6xi32>, memref<6xi32>\n}\n"
LOOP = "func.func private @g(index)\nfunc.func @f(%n: index) {\naffine.for %i = 0 to %n {\nfunc.call @g(%i) : (index) -> ()\n}\nreturn\n}\n"
RESHAPE = '<ir_version: 8, opset_import: ["" : 17]> g (float[N] x) => (float[7,11] y) <int64[2] c = {7, 11}> { y = Reshape (x, c) }'


def test_an_error(desk):
    bundle = desk.bundle(desk.reduce(Bug(texts="rank-reduced"), "mlir-opt", "{}", PASSES, whole=True))
    assert desk.replay(bundle) == 0
    assert desk.run("bash", bundle / "one-pass.sh").returncode == 0
    assert "rank-reduced" in (bundle / "output.txt").read_text()
    assert not desk.lit(bundle)
    fixed = desk.release("mlir-opt", "exit 0")
    assert desk.replay(bundle, first=fixed) == 1
    assert desk.lit(bundle, fixed)
    other = desk.release("mlir-opt", "echo 'repro.mlir:1:1: error: not a rank-reduced version' >&2; exit 1")
    assert desk.replay(bundle, first=other) == 2
    assert desk.replay(bundle, first=desk.release("mlir-opt", "exit 127")) == 2


def test_a_crash_must_be_in_the_same_place(desk):
    culprit = "--buffer-results-to-out-params=hoist-static-allocs modify-public-functions"
    bundle = desk.bundle(desk.reduce(Bug(crash=True), "mlir-opt", "{}", culprit, text=TWICE))
    assert desk.replay(bundle) == 0
    assert not desk.lit(bundle)
    output, real = bundle / "output.txt", shutil.which("mlir-opt")
    unsymbolized = desk.release("mlir-opt", f'LLVM_DISABLE_SYMBOLIZATION=1 exec {real} "$@"')
    assert desk.replay(bundle, first=unsymbolized) == 0
    (rebuilt := desk.home / "rebuilt.txt").write_text(
        re.sub(r"0x[0-9a-f]{16}", lambda at: f"0x{int(at[0], 16) + 0x123:016x}", output.read_text())
    )
    assert desk.replay(bundle, first=desk.release("mlir-opt", f"cat {rebuilt} >&2; kill -SEGV $$")) == 0
    once = f'[ -e {desk.home}/seen ] && exec {real} "$@"; touch {desk.home}/seen; kill -SEGV $$'
    assert desk.replay(bundle, first=desk.release("mlir-opt", once)) == 0
    elsewhere = "printf 'Stack dump:\\n #0 0x0000000000001234 other::place()\\n' >&2; kill -SEGV $$"
    assert desk.replay(bundle, first=desk.release("mlir-opt", elsewhere)) == 2


def test_a_hang(desk, monkeypatch):
    tool = desk.script(desk.home / "bin/spin", 'if grep -q tosa "$1"; then sleep 60; fi')
    monkeypatch.setenv("PATH", str(tool.parent), prepend=":")
    bundle = desk.bundle(desk.reduce(Bug(hang=0.4), "spin", "{}"))
    assert desk.replay(bundle, first=tool.parent) == 0
    assert not desk.lit(bundle, tool.parent)
    assert desk.replay(bundle, first=desk.release("spin", "exit 124")) == 2
    assert desk.replay(bundle, first=desk.release("spin", "exit 0")) == 1


def test_text_in_a_file_that_the_tool_writes(desk):
    if not shutil.which("FileCheck"):
        pytest.skip("needs Debian's llvm-22-tools")
    out = desk.reduce(Bug(emits="scf.for"), "mlir-opt", "{}", "--lower-affine", "-o", f"{desk.home}/x.mlir", text=LOOP)
    bundle = desk.bundle(out)
    assert desk.replay(bundle) == 0
    assert not desk.lit(bundle)
    fixed = desk.release("mlir-opt", f'exec {shutil.which("mlir-opt")} "$1" "$3" "$4"')
    assert desk.replay(bundle, first=fixed) == 1
    assert desk.lit(bundle, fixed)


@pytest.mark.parametrize("must_fail", [False, True])
def test_a_test_script_comes_along_without_its_paths(desk, must_fail):
    (mine := desk.home / "build/bin").mkdir(parents=True)
    (mine / "mlir-opt").symlink_to(shutil.which("mlir-opt"))
    desk.script(
        "check.sh",
        f"""{mine}/mlir-opt "$1" '{PASSES}' 2>&1 | grep -q rank-reduced; [ $? {"!=" if must_fail else "="} 0 ]""",
    )
    bundle = desk.bundle(desk.reduce(Bug(test="check.sh", test_must_fail=must_fail), tool=Tool()))
    assert "quillon" not in (bundle / "files/check.sh").read_text()
    shutil.rmtree(mine)
    assert desk.replay(bundle) == 0
    assert not desk.lit(bundle)
    fixed = desk.release("mlir-opt", "exit 0")
    assert desk.replay(bundle, first=fixed) == 1
    assert desk.lit(bundle, fixed)


def test_printed_results_are_compared_as_numbers(desk, monkeypatch):
    tool = desk.script(desk.home / "bin/calc", 'grep -q tosa "$1" && y=9.0; echo "at 0x7f0011223344: [1.5, ${y:-2.0}]"')
    monkeypatch.setenv("PATH", str(tool.parent), prepend=":")
    bug = Bug(mismatch=True, reference="echo 'at 0x7f0099887766: [1.5, 2.0]' # {}")
    bundle = desk.bundle(desk.reduce(bug, tool=Tool(shell="calc {}")))
    assert desk.replay(bundle, first=tool.parent) == 0
    assert desk.replay(bundle, first=desk.release("calc", "echo 'at 0x7f0011223344: [1.5001, 2e0]'")) == 1
    assert desk.replay(bundle, first=desk.release("calc", "echo 9; exit 1")) == 2


def test_a_flaky_bug_is_tried_until_it_shows(desk, monkeypatch):
    count = desk.home / "count"
    tool = desk.script(
        desk.home / "bin/moody",
        f'echo >> {count}; (( $(wc -l < {count}) % 5 )) || {{ echo "error: mood" >&2; exit 1; }}',
    )
    monkeypatch.setenv("PATH", str(tool.parent), prepend=":")
    out = desk.reduce(Bug(texts="mood"), "moody", "{}")
    assert json.loads(out.with_suffix(".json").read_text())["rate"] < 0.5
    bundle = desk.bundle(out)
    assert [desk.replay(bundle, first=tool.parent) for _ in range(3)] == [0, 0, 0]
    assert "flaky" in (bundle / "issue.md").read_text()


@pytest.mark.parametrize("rate", [0.02, 0.3, 0.95, 1.0])
def test_a_miss_is_rarer_than_one_in_a_thousand(rate):
    assert (1 - rate) ** flaky.tries_of_replay(rate) < 1e-3


def test_a_model_replays_from_the_bundle_and_from_the_issue_alone(desk):
    tool = Tool(builtin="onnxruntime", python=sys.executable)
    bundle = desk.bundle(desk.reduce(Bug(texts="cannot be reshaped"), text=RESHAPE, name="m.onnxtxt", tool=tool))
    assert desk.replay(bundle) == 0
    issue = (bundle / "issue.md").read_text()
    assert "### ONNX Runtime Version or Commit ID" in issue
    model, python, script, shell = (
        text for _, text in re.findall(r"(?s)```(\w*)\n(.*?)\n```", issue.partition("### To reproduce")[2])
    )
    (reader := desk.elsewhere / "reader").mkdir()
    (reader / "repro.onnxtxt").write_text(model)
    (reader / "run.py").write_text(script)
    subprocess.run([sys.executable, "-c", python], cwd=reader, check=True)
    assert "cannot be reshaped" in desk.run("bash", "-c", f'cd "$0"\n{shell}', reader).stderr


def test_iree_results_are_compared_with_the_reference_backend(desk):
    text = "func.func @main(%x: tensor<40xf32>, %k: tensor<2xi1>) -> (tensor<40xf32>, tensor<2xi1>) {\n%c = arith.constant dense<5.0> : tensor<40xf32>\n%r = math.powf %x, %c : tensor<40xf32>\nreturn %r, %k : tensor<40xf32>, tensor<2xi1>\n}\n"
    # The report is written here, since a reduction would compile a dozen times to confirm the mismatch.
    (out := Path("r.mlir")).write_text(text)
    np.savez("r.inputs.npz", arg0=np.linspace(-3, -1, 40, dtype=np.float32), arg1=[True, False])
    stored = {
        "format": 1,
        "sha256": files.digest(out),
        "inputs": "r.inputs.npz",
        "command": ["iree-compile", "{}"],
        "bug": {"mismatch": True},
        "tool": {"builtin": "iree", "python": sys.executable, "entry": "main"},
        "failure": {"kind": "mismatch", "message": ""},
    }
    Path("r.json").write_text(json.dumps(stored))
    done = desk.attach(out, "--trust")
    if "the results agree" in done.stderr:
        pytest.skip("this release of IREE raises a negative base to a power correctly")
    assert done.returncode == 0, done.stderr
    bundle = Path("r.repro").absolute()
    (healthy := desk.home / "healthy.mlir").write_text(
        (bundle / "repro.mlir").read_text().replace("math.powf", "arith.mulf")
    )
    assert desk.replay(bundle, healthy) == 1


ERROR = "echo \"$1:2:3: error: can't lower 'x.y' op of size 4\" >&2"
RELEASES = [
    f"{ERROR}; exit 1",
    f"{ERROR.replace('4', '8')}; exit 1",
    f"{ERROR.replace('x.y', 'x.z')}; exit 1",
    f"{ERROR}; exit 0",
    f"{ERROR}; kill -SEGV $$",
    "exit 0",
    "exit 3",
    "echo 1.5 2",
    "echo 1.5001 2e0",
    "echo 1.6 2",
    "echo 1.5",
]
STATUS = {Verdict.SAME_BUG: 0, Verdict.NO_BUG: 1, Verdict.OTHER_FAILURE: 2, Verdict.COULD_NOT_TEST: 2}


@pytest.mark.parametrize(
    ("bug", "first"),
    [
        (Bug(), RELEASES[0]),
        (Bug(emits="1.5 "), "echo 1.5 2"),
        (Bug(mismatch=True, reference="echo 1.5 2 # {}"), "echo 1.6 2"),
    ],
)
def test_the_bundle_and_the_reduction_give_one_verdict(desk, monkeypatch, bug, first):
    only_with_ops = 'grep -q tosa "$1" || { echo 1.5 2 | grep -v "%s"; exit 0; }\n' % (bug.emits or "x")
    tool = desk.release("mycc", only_with_ops + first)
    monkeypatch.setenv("PATH", str(tool), prepend=":")
    bundle = desk.bundle(out := desk.reduce(bug, "mycc", "{}"))
    stored, seen = report.read(out.with_suffix(".json")), set()
    for body in RELEASES:
        desk.release("mycc", body)
        with Oracle.open(stored.bug, stored.tool, "MLIR").pinned(stored.failure) as oracle:
            seen.add(ours := STATUS[asked(oracle, out).verdict])
        assert desk.replay(bundle, first=tool) == ours, body
    assert seen == {0, 1, 2}


@pytest.mark.parametrize(
    ("got", "want", "signless", "differ"),
    [
        ([1.0, np.nan], [1.0005, np.nan], False, False),
        ([1.0, np.nan], [1.0, 2.0], False, True),
        ([1.0], [[1.0]], False, True),
        (np.int8([-1]), np.uint8([255]), True, False),
        (np.int8([-1]), np.uint8([255]), False, True),
        (np.int32([1]), np.int64([1]), True, True),
        (["a"], ["b"], False, True),
    ],
)
def test_a_bundle_compares_arrays_as_the_reduction_does(tmp_path, got, want, signless, differ):
    got, want = {"y": np.asarray(got)}, {"y": np.asarray(want)}
    assert bool(compare.differences(got, want, None, None, signless)) == differ
    np.savez(tmp_path / "got.npz", **got)
    np.savez(tmp_path / "want.npz", **want)
    shutil.copytree(Path(compare.__file__).parent, tmp_path / "check")
    argv = [sys.executable, "-m", "check", "differ", "got.npz", "want.npz", "", "", "yes" if signless else ""]
    assert subprocess.run(argv, cwd=tmp_path).returncode == (0 if differ else 1)


def test_bytecode_is_given_as_text(desk):
    out = desk.reduce(Bug(texts="rank-reduced"), "mlir-opt", "{}", PASSES, output="out.mlirbc")
    assert Path(out).read_bytes().startswith(b"ML\xefR")
    assert "tosa.slice" in (desk.bundle(out) / "issue.md").read_text()
