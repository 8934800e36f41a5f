"""`--transform`, `{inputs}` and `{outputs}`, and `--with openvino`, on the real packages."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from oracles.tools import table
from reducer import Bug, InputError, NotReproduced, Tool
from tests.locate.support import ALL, issue, located, mlir, model, rows
from tests.support.tools import SAMPLES, chain, reduce, report, run, script

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("work")]

CASTS = "g (int64[4] n) => (int64[4] y) <float k = {2.5}> { f = Cast<to = 1>(n) m = Mul(f, k) y = Cast<to = 7>(m) }"
TRIG = "g (float[4] x) => (float[4] y) { a = Exp(x) b = Sin(a) c = Abs(b) y = Neg(c) }"
# A runner of the user's own that takes Sin for Cos, and writes its results in another order than the model's.
RUNNER = """import sys, numpy as np, onnxruntime
session = onnxruntime.InferenceSession(open(sys.argv[1], "rb").read().replace(b'"\\x03Sin', b'"\\x03Cos'))
names = [each.name for each in session.get_outputs()][::-1]
np.savez(sys.argv[3], **dict(zip(names, session.run(names, dict(np.load(sys.argv[2]))))))
"""


def test_onnxslim_drops_a_cast_that_matters():
    found = located(model(CASTS), Bug(mismatch=True), Tool(transform="onnxslim {} {out}"), file_only=True)
    assert found["failure"]["kind"] == "mismatch" and b"Cast" in Path("m.reduced.onnx").read_bytes()


def test_other_runtimes_confirm_that_a_transform_changes_the_results(monkeypatch):
    monkeypatch.delitem(table.BUILT_IN, "openvino")
    found = located(model(TRIG), Bug(mismatch=True), Tool(transform="LC_ALL=C sed s/Sin/Cos/ {} > {out}"))
    assert found["opinions"]["others"][0]["agrees_with"] == "reference"
    assert "so the transform changes the results" in rows()["Others"]
    assert issue("m.reduced.onnx")[0].startswith("`sed` changes a model's results")


def test_a_transform_that_writes_an_invalid_model_has_failed():
    line = "LC_ALL=C sed s/Sin/Nis/ {} > {out}"
    found = located(model(TRIG), Bug(), Tool(transform=line), skip=set(ALL) - {"ops"})
    assert found["after"]["ops"] == 1 and "Nis" in found["summary"]


def test_a_model_that_is_invalid_already_is_no_bug_of_the_transform():
    with pytest.raises(NotReproduced, match="before the transform too"):
        located(model(TRIG.replace("Sin", "Nis")), Bug(), Tool(transform="cp {} {out}"))


def test_bisect_and_triage_take_a_transform(llvm):
    Path("zoo").mkdir()
    chain(3, 1, "zoo/bad.mlir")
    chain(3, 9, "zoo/good.mlir")
    for version, edit in (("1", ""), ("2", ""), ("3", "s/math.erf/math.fre/"), ("4", "s/math.erf/math.fre/")):
        Path(f"builds/{version}").mkdir(parents=True)
        script(f"builds/{version}/slim", f'sed \'{edit}\' "$1" > "$2"')
    flags = ["--opt-tool", "mlir-opt", "--transform"]
    run(
        "reducer",
        "bisect",
        "1..4",
        "zoo/bad.mlir",
        "--builds",
        "builds/{version}",
        "--json",
        "b.json",
        *flags,
        "slim {} {out}",
    )
    assert report("b.json")["first_bad"] == "3"
    run("reducer", "triage", "zoo", "-o", "out", "-j", 1, *flags, "builds/4/slim {} {out}")
    (group,) = report("out/triage.json")["groups"]
    assert "math.fre" in json.dumps(group) and "good.mlir" not in json.dumps(group)


def test_a_transform_that_writes_nothing_has_failed(llvm):
    found = located(chain(3, 1), Bug(), Tool(transform="grep -q erf {} || mlir-opt {} -o {out}"), file_only=True)
    assert "writes no model" in found["summary"]


@pytest.mark.parametrize(
    ("bug", "tool", "message"),
    [
        ({}, {"transform": "cp {} x"}, "Put {out} there"),
        ({}, {"transform": "true {out}"}, "does not name m.mlir"),
        ({"mismatch": True}, {"shell": "cat {} {inputs}"}, "needs --reference"),
        ({"mismatch": True, "reference": "cat {}"}, {"shell": "cp {} {outputs}"}, "has to write {outputs}"),
        ({"mismatch": True, "reference": "cat {} {inputs}"}, {"shell": "cat {}"}, "has to read {inputs}"),
        ({"out_of_memory": 0}, {}, "positive number"),
        ({"out_of_memory": 1e6}, {"shell": "cat {}"}, "more than this machine"),
        ({"nondeterministic": True, "hang": 1}, {}, "different bugs"),
    ],
)
def test_bad_flags_get_a_clear_error(bug, tool, message):
    with pytest.raises(InputError) as error:
        located(mlir("func.func @main() { return }"), Bug(**bug), Tool(**tool))
    assert message in str(error.value)


def test_a_runner_of_the_users_is_fed_at_cuts_and_compared_as_arrays():
    Path("run.py").write_text(RUNNER)
    tool = Tool(command=(sys.executable, "run.py", "{}", "{inputs}", "{outputs}"))
    found = located(model(TRIG), Bug(mismatch=True), tool, skip=set(ALL) - {"blame"}, file_only=True)
    assert found["after"]["ops"] == 1 and b"Sin" in Path("m.reduced.onnx").read_bytes()
    assert not Path("got.npz").exists()
    assert issue("m.reduced.onnx")[0].startswith("`onnxruntime` and its reference disagree")


def test_a_runner_that_writes_no_arrays_is_told_so():
    with pytest.raises(NotReproduced, match=r"left no arrays in \{outputs\}"):
        located(model(TRIG), Bug(mismatch=True), Tool(shell="true {} {inputs} {outputs}"))


def test_openvino_ignores_exclude_outside():
    reduce(SAMPLES / "openvino/model.onnx", "-o", "m.reduced.onnx", "--with", "openvino", "--mismatch", "-j", 1)
    assert report("m.reduced.json")["after"]["ops"] == 1 and "exclude_outside" in Path("m.reduced.onnxtxt").read_text()
    assert "only OpenVINO differs" in rows()["Others"]
    # Its script must not import the part of OpenVINO that sends usage statistics.
    said = subprocess.run(
        report("m.reduced.json")["paste"].replace(" m.reduced.run.py", " -X importtime m.reduced.run.py"),
        shell=True,
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert "openvino" in said and "telemetry" not in said


def test_openvino_is_not_taken_to_compute_in_float64():
    """It multiplies out (1 - x) * c, which overflows in f32 alone."""
    text = """<ir_version: 8, opset_import: ["" : 18]> g (float[N] x) => (float[N] y)
    <float one = {1}, float lowest = {-3.4028235e38}> { a = Sub(one, x) b = Mul(a, lowest) y = Identity(b) }"""
    Path("m.onnxtxt").write_text(text)
    np.savez("in.npz", x=np.float32([1.25]))
    done = reduce(
        "m.onnxtxt", "-o", "m.reduced.onnx", "--with", "openvino", "--mismatch", "--inputs", "in.npz", "-j", 1
    )
    assert "may have overflowed" in done.stdout
    assert "Warning" not in done.stderr
