"""`triage --all`, and groups that their repro does not explain."""

import itertools
from pathlib import Path

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reducer import Bug, Tool, triage_files
from reducer.triage import fix_order
from tests.support.tools import IREE_OPT, script
from tests.support.zoos import members, model, triage

ONE_MESSAGE = 'grep -qE "Foo|Bar" "$1" || exit 0; echo "error: the lowering failed" >&2; exit 1'
SCRIPTED = ("--file-only", "-j", 1, "--opt-tool", IREE_OPT, "--", "./tool.sh", "{}")


def save(name, text):
    Path("zoo").mkdir(exist_ok=True)
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> g {text}'), f"zoo/{name}.onnx")


def blockers(summary):
    ops = {group["signature"]: group["failure"]["op"] or group["signature"] for group in summary["groups"]}
    return {Path(each["model"]).stem: [ops[bug["signature"]] for bug in each["bugs"]] for each in summary["blockers"]}


@pytest.mark.slow
def test_every_blocker_and_the_order_of_fixes_under_onnxruntime(work):
    """It has no Erf or Atanh for doubles."""
    save("one", "(double[4] x) => (double[4] y) { y = Atanh(x) }")
    save("both", "(double[4] x) => (double[4] y) { a = Atanh(x) b = Erf(a) y = Erf(b) }")
    save("fine", "(double[4] x) => (double[4] y) { y = Neg(x) }")
    options = {"tool": Tool(builtin="onnxruntime"), "file_only": True, "jobs": 1}
    triage_files(["zoo"], top=0, **options)
    found = triage_files(["zoo"], all_bugs=True, baseline="triage/triage.json", **options)
    summary = found.report
    assert blockers(summary) == {"one": ["Atanh"], "both": ["Atanh", "Erf"]}
    assert [(bug["places"], bug["origins"][0][:3]) for bug in summary["blockers"][0]["bugs"]] == [
        (1, "Ata"),
        (2, "Erf"),
    ]
    assert [(fix["blocks"], fix["frees"], fix["passing"]) for fix in summary["fixes"]] == [
        (2, ["zoo/one.onnx"], 2),
        (1, ["zoo/both.onnx"], 3),
    ]
    assert [[node.op_type for node in onnx.load(repro).graph.node] for repro in found.repros] == [["Atanh"], ["Erf"]]
    assert [group["status"] for group in summary["groups"]] == ["still there", "uncovered"]
    assert all(group["bundle"] for group in summary["groups"])
    assert summary["groups"][0]["second_member"]["explained"] is True
    assert "Fix the first 2, and 3 of 3 models should pass (now: 1)." in found.page.read_text()

    again, said = triage("zoo", "--all", "--file-only", "--with", "onnxruntime")
    assert (again["checked"], again["reduced"], again["blockers"]) == (0, 0, summary["blockers"])
    assert "zoo/both.onnx: #1, #2" in said

    named = triage_files(["zoo"], Bug(texts=["for Erf"]), all_bugs=True, top=0, **options).report
    assert blockers(named) == {"both": ["Erf"]}
    assert "Atanh" in named["blockers"][0]["stepped_over"][0]
    assert [fix["frees"] for fix in named["fixes"]] == [[]]  # Atanh would still stop it
    assert [row["model"] for row in named["other_failures"]] == ["zoo/one.onnx"]


@pytest.mark.slow
def test_one_message_with_two_causes_is_split(work):
    model("zoo/a.mlir", "Foo")
    model("zoo/b.mlir", "Foo", "Abs")
    model("zoo/c.mlir", "Abs", "Bar", "Neg")
    script("tool.sh", ONE_MESSAGE)
    summary, _ = triage("zoo", *SCRIPTED)
    assert members(summary) == [["zoo/a.mlir", "zoo/b.mlir"], ["zoo/c.mlir"]]
    foo, bar = summary["groups"]
    assert (foo["signature"], bar["signature"]) == tuple(
        f"error: the lowering failed [onnx.{k}]" for k in ("Foo", "Bar")
    )
    assert (foo["second_member"]["model"], foo["second_member"]["explained"]) == ("zoo/b.mlir", True)
    assert bar["split_off"] == "The repro from zoo/a.mlir does not explain zoo/c.mlir: it has no onnx.Foo."


@pytest.mark.slow
def test_a_member_that_has_the_repros_op_and_fails_without_it_is_split_off(work):
    model("zoo/a.mlir", "Foo", "Abs")
    model("zoo/b.mlir", "Abs", "Bar", "Foo")
    adjacent = """tr -d '\\n' <"$1" | grep -qE 'Bar|Foo.*Abs' || exit 0; echo "error: no" >&2; exit 1"""
    script("tool.sh", adjacent)
    summary, _ = triage("zoo", "--top", 1, *SCRIPTED)
    assert members(summary) == [["zoo/b.mlir"], ["zoo/a.mlir"]]
    assert summary["groups"][0]["split_off"].endswith("without onnx.Abs, it still shows the bug.")


@pytest.mark.slow
def test_one_model_with_both_causes_needs_both_fixes(work):
    model("zoo/both.mlir", "Foo", "Bar")
    Path("zoo/parts.mlir").write_text(f"{Path('zoo/both.mlir').read_text()}// -----\nmodule {{}}\n")
    script("tool.sh", ONE_MESSAGE)
    summary, said = triage("zoo/both.mlir", "--all", *SCRIPTED)
    assert sorted(name[-4:-1] for name in blockers(summary)["both"]) == ["Bar", "Foo"]
    assert [fix["passing"] for fix in summary["fixes"]] == [0, 1]

    summary, said = triage("zoo/parts.mlir", "--all", "--top", 0, *SCRIPTED)
    assert [(each["complete"], len(each["bugs"])) for each in summary["blockers"]] == [(False, 1)]
    assert "We could not go on" in said and "Not counted: 1 model" in said


def waiting(order, models):
    return sum(max(map(list(order).index, needs)) for needs in models)


@settings(max_examples=40)
@given(st.lists(st.frozensets(st.integers(0, 4), min_size=1, max_size=3), max_size=8))
def test_no_order_frees_models_sooner(models):
    bugs, order = set().union(*models), fix_order.best(models)
    assert sorted(order) == sorted(bugs)
    assert waiting(order, models) == min(waiting(each, models) for each in itertools.permutations(bugs))


def test_among_many_bugs_a_pair_that_frees_many_beats_the_bug_that_blocks_most():
    hard = [frozenset({0, 10 + n, 40 + n}) for n in range(20)]
    order = fix_order.best([*hard, *[frozenset({1, 2})] * 9, *[frozenset({3})] * 4])
    assert order[:4] == [1, 2, 3, 0]
    assert len(order) == len(set(order)) == 44
