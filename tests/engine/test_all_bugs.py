"""The cause check, `--all`, and stepping over failures to reach the one that was asked for."""

import re
import signal
from pathlib import Path

import onnx
import pytest

from benchmarks import all_bugs as planted
from oracles.standalone.failure import Failure
from reducer import Bug, Tool
from reducer.bisect import question
from reducer.diagnose.confirm import prepared
from reducer.formats import subject
from reducer.reports import summary
from reducer.runs.service import Runs
from strategies.onnx import graphs
from tests.support.tools import IREE_OPT, MLIR_OPT, chain, needs_mlir_22, opt, reduce, report, script, start, wait_for

pytestmark = pytest.mark.slow
QUICK = ("-j", 1, "--file-only")
YIELD, CRASH, UNBUFFERIZED = list(planted.MLIR_BUGS.values())[:3]
MLIR_TOOL = ("--", MLIR_OPT, "{}", planted.PIPELINE, "-o", "/dev/null")


def listed(path="model.reduced.json"):
    return [(bug["repro"], bug["places"]) for bug in report(path)["bugs"]]


def model(body, inputs="float[4] x", outputs="float[4] y"):
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> g ({inputs}) => ({outputs}) {{ {body} }}'),
        "model.onnx",
    )
    return "model.onnx"


def test_the_summary_says_where_the_bug_sits(work):
    Path("model.mlir").write_text("""// a comment
func.func private @inner(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.abs %a : (tensor<4xf32>) -> tensor<4xf32> loc("net.py":41:8)
  return %0 : tensor<4xf32>
}
func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @inner(%a) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}""")
    done = reduce("model.mlir", *QUICK, "--", IREE_OPT, "{}", "--one-shot-bufferize=bufferize-function-boundaries")
    assert report()["cause_checked"] is True
    assert report()["origins"] == ["tosa.abs in @inner, at line 3 (net.py:41)"]
    assert "line 3 (net.py:41)" in done.stdout


def test_a_drift_is_caught_and_undone(work):
    """The script asks for a division that canonicalisation leaves. The first one is dead, until its user is cut off."""
    Path("model.mlir").write_text("""func.func @f(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %mixed = arith.xori %sum, %b : i32
  %0 = arith.divsi %mixed, %b : i32
  %zero = arith.subi %0, %0 : i32
  %1 = arith.ori %zero, %a : i32
  %2 = arith.divui %1, %b : i32
  return %2 : i32
}""")
    test = script("test.sh", f'{IREE_OPT} "$1" --canonicalize | grep -q arith.div')
    done = reduce("model.mlir", *QUICK, "--opt-tool", IREE_OPT, "--test", test)
    assert "Going back to an earlier candidate" in done.stderr
    assert report()["cause_checked"] is True
    assert re.findall("div.i", Path("model.reduced.mlir").read_text()) == ["divui"]


def test_a_bug_in_every_form_of_an_op_keeps_its_smallest_form(work):
    Path("model.mlir").write_text("""func.func @f(%a: i32, %b: i64) -> (i32, i64) {
  %three = arith.constant 3 : i32
  %five = arith.constant 5 : i64
  %0 = arith.divsi %a, %three : i32
  %1 = arith.divsi %b, %five : i64
  return %0, %1 : i32, i64
}""")
    reduce("model.mlir", *QUICK, "--opt-tool", IREE_OPT, "--test", script("test.sh", 'grep -q arith.divsi "$1"'))
    assert (report()["after"]["ops"], report()["cause_checked"]) == (1, True)


def test_a_bug_in_two_places_keeps_its_small_repro(work):
    reduce(chain(9, 4), *QUICK, "--test", script("test.sh", 'grep -q "math.erf\\|math.cos" "$1"'))
    assert (report()["after"]["ops"], report()["cause_checked"]) == (1, True)
    assert "several places" in report()["cause"]


@needs_mlir_22
def test_each_bug_gets_its_repro_and_twins_are_counted(work):
    planted.mlir_model(Path("model"), [UNBUFFERIZED, CRASH, UNBUFFERIZED, YIELD], "series", 0)
    done = reduce("model.mlir", "--all", *QUICK, *MLIR_TOOL)
    assert listed() == [("model.reduced.mlir", 1), ("model.reduced.bug2.mlir", 2), ("model.reduced.bug3.mlir", 1)]
    for (repro, _), sign in zip(listed(), ("not equivalent", "not bufferized", "Stack dump"), strict=True):
        assert sign in opt(Path(repro).read_text(), planted.PIPELINE, tool=MLIR_OPT).stderr
        assert report(Path(repro).with_suffix(".json"))["cause_checked"] is True
    assert report()["remainder"]["passes"]
    assert "It passes" in done.stdout


@needs_mlir_22
def test_other_failures_are_stepped_over_to_reach_the_bug(work):
    planted.mlir_model(Path("model"), [UNBUFFERIZED, CRASH], "series", 0)
    reduce("model.mlir", "--crash", *QUICK, *MLIR_TOOL)
    assert (report()["failure"]["signal"], report()["bugs"]) == (11, [])
    assert report()["remainder"]["stepped_over"] == ["op was not bufferized"]
    planted.mlir_model(Path("model"), [UNBUFFERIZED], "series", 0)
    assert "did not show behind them" in reduce("model.mlir", "--crash", "--tries", 1, *MLIR_TOOL, status=1).stderr


def test_errors_of_one_run_are_reduced_side_by_side(work):
    body = """for op in erf sin cos; do
  line=$(grep -n -m1 math.$op "$1" | cut -d: -f1)
  [ -z "$line" ] || { echo "$1:$line:1: error: 'math.$op' op is refused" >&2; status=1; }
done
exit ${status:-0}"""
    done = reduce(chain(9, 4), "--all", "-j2", "--file-only", "--", script("tool.sh", body), "{}")
    assert [bug["failure"]["op"] for bug in report()["bugs"]] == ["math.erf", "math.sin", "math.cos"]
    assert [places for _, places in listed()] == [1, 3, 2]
    assert done.stderr.count("The next bug:") == 1


def test_a_failure_that_a_cut_causes_is_not_listed(work):
    """Without the Acosh, the indices of the Gather are ours, and out of range."""
    file = model(
        "c = Cast<to = 11>(x) h = Acosh(c) z = Tanh(h) t = Floor(z) u = Mul(h, t) "
        "n = Constant<value = double {1000}>() far = Mul(u, n) i = Cast<to = 7>(far) y = Gather(x, i)"
    )
    reduce(file, "--with", "onnxruntime", "--all", *QUICK)
    assert [bug["failure"]["op"] for bug in report()["bugs"]] == ["Acosh"]


def test_a_hang_counts_and_an_interrupted_list_is_resumed(work):
    body = """grep -q math.erf "$1" && { echo "error: no erf" >&2; exit 1; }
! grep -q math.cos "$1" || { touch hung; sleep 99; }"""
    arguments = chain(5, 2), "--all", *QUICK, "--timeout", 1, "--", script("tool.sh", body), "{}"
    with start(*arguments) as child:
        wait_for(Path("model.reduced.bug2.json").exists)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 130
    first = Path("model.reduced.mlir").stat().st_mtime_ns
    reduce("--resume", *arguments)
    assert [bug["failure"]["kind"] for bug in report()["bugs"]] == ["error", "hang"]
    assert report()["remainder"]["passes"]
    assert Path("model.reduced.mlir").stat().st_mtime_ns == first


def test_a_cut_keeps_the_shapes_that_inference_got_from_the_cut_values(work):
    file = model("s = Shape(other) r = Reshape(x, s) y = Relu(r)", "float[6] x, float[2,3] other", "float[A,B] y")
    with subject.opened(Path(file), Bug(), Tool(builtin="onnx-checker"), Runs()) as source:
        format, program = source.forms.whole()
        rest = format.causes(format.candidate(program)).cut(frozenset(["s"])).program
    assert graphs.dims(rest.declared["r"]) == (2, 3)


def test_the_table_names_the_op_in_place_of_its_dump():
    message = """failed to legalize operation 'torch.operator': %4 = "torch.operator"(%3) <{name = "onnx.Erf"}> : ..."""
    label = summary.labelled(Failure("error", message, op="onnx.Erf"))
    assert label == "onnx.Erf: failed to legalize operation 'torch.operator'"


def test_a_size_that_is_given_need_not_outlast_a_cut_or_the_repro(work):
    body = 's = ReduceSum(x) a = Cast<to = 2>(s) b = BitShift<direction = "UP">(a, a) y = Cast<to = 1>(b)'
    reduce(model(body, "float[batch] x", "float[1] y"), "--all", *QUICK, "--with", "onnxruntime", "--dim", "batch=3")
    assert report()["remainder"]["passes"]
    assert "batch" not in Path("model.reduced.onnxtxt").read_text()
    asked = question.build_question(Path("model.reduced.onnx"), Bug(), Tool(), None, None, 60)
    reader = prepared.FileReader(asked.file, asked.inputs, asked.tool, Runs(), is_reduced=asked.tool_is_stored)
    assert prepared.prepare(reader, work).on_disk.inputs.exists()
