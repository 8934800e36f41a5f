"""A message has a place, a reason and framing. Only the reason is the bug."""

from pathlib import Path

import pytest

from oracles.standalone import jobs, reading, sameness, wording
from oracles.standalone.failure import Failure
from reducer import Bug, CannotTell, Tool, ToolPasses, attach_file, reduce_file
from reducer.stored.migrations import failures as stored_failures
from tests.locate.support import model
from tests.support.tools import chain, script

TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1\n'


def first(stderr):
    return reading.failures(reading.Finished(1, stderr=stderr), Path("m.mlir"), [])[1]


@pytest.mark.parametrize(
    "place", ['loc("a/b_3"): ', 'loc(fused["x): y", callsite("f" at "g")]): ', 'loc("\\"("): ', '"-":3:4: ']
)
def test_a_location_is_no_part_of_the_message(place):
    assert first(f"<unknown>:0: error: {place}no good").message == "no good"
    assert stored_failures.read({"kind": "error", "message": f"{place}no good"}).message == "no good"


@pytest.mark.parametrize("name", ["it's", 'a "b" (c), d', "x y"])
def test_an_odd_name_is_no_part_of_the_message(name):
    said = [f"Node ({each}) has input '{each}'. Name:'{each}' Status" for each in (name, "n")]
    failures = [Failure("error", text, names=wording.names_in(text, frozenset([name, "n"]))) for text in said]
    assert sameness.in_one_build(*failures)


def test_the_diagnostic_below_the_heading_of_mlirs_bindings_is_the_failure():
    heading = "circt._mlir_libs._mlir.ir.MLIRError: Failure while executing pass pipeline:\n"
    found = first(f"{TRACEBACK}{heading}error: \"-\":13:5: 'verif.assert' op can't be emitted\n")
    assert (found.message, found.op) == ("'verif.assert' op can't be emitted", "verif.assert")


def test_a_path_is_no_part_of_the_message():
    paths = ("/a b/é (1)/m.onnx", "repro.transformed.onnx")
    assert len({wording.key(f"Load model from {path} failed:Bad node") for path in paths}) == 1


def test_the_last_exception_is_the_failure_and_its_cause_is_pinned_too():
    chained = TRACEBACK + "KeyError: '{}'\n\nDuring handling of the above exception, another exception occurred:\n\n"
    one, other = (first(chained.format(op) + TRACEBACK + "RuntimeError: no rule") for op in ("Atanh", "Erf"))
    assert one.message == "RuntimeError: no rule" and not sameness.in_one_build(one, other)


def test_an_assertion_outranks_the_error_that_reports_it():
    said = "tool: a.cpp:3: void f(): Assertion `x > 0' failed.\nk.mlir:1:1: error: Failures have been detected\n"
    assert "x > 0" in first(said).message


@pytest.mark.slow
@pytest.mark.parametrize("order", ['"ERROR: build failed" "$why"', '"$why" "ERROR: build failed"'])
def test_a_line_around_every_failure_is_not_pinned(order):
    tool = script(
        "tool.sh",
        f"""why=$(grep -om1 'math.erf\\|math.cos\\|`' "$1" | head -1) ; [ -n "$why" ] || exit 0
why="cannot take $why"; printf '%s\\n' {order} >&2; exit 1""",
    )
    result = reduce_file(chain(6, 0), tool=Tool(command=[tool, "{}"]), file_only=True)
    assert result.report["summary"] == "cannot take math.erf" and "math.erf" in result.text
    assert "cannot take" in attach_file(result.output).issue.partition("\n")[0]


@pytest.mark.parametrize(
    ("body", "is_ours"),
    [("next(iter(()))", True), ("{}[1]", True), ("raise KeyError(1)", False), ("import json; json.loads('')", False)],
)
def test_a_slip_in_a_tools_script_is_no_bug_of_the_tool(body, is_ours):
    status = jobs.main(["run_model", f"OPTIONS = {{}}\ndef load(model): {body}", "m.onnx"])
    assert status == (jobs.OUR_FAULT if is_ours else 1)


@pytest.mark.slow
def test_a_healthy_model_is_told_from_one_that_cannot_be_judged():
    with pytest.raises(ToolPasses):
        file = model("g (float[2] x) => (float[2] y) { d = Dropout(x) y = Neg(d) }")
        reduce_file(file, tool=Tool(builtin="openvino"))
    with pytest.raises(CannotTell):
        reduce_file(
            model("g (int16[2] x) => (int16[2] y) { y = Det(x) }"), Bug(mismatch=True), Tool(builtin="onnxruntime")
        )
