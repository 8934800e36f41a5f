"""The run service: cores, known answers, deadlines, private copies, and a container's limits."""

import re
import threading
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from oracles import machine, warm
from oracles.oracle import Oracle
from oracles.outcome import Answer
from oracles.spec import Bug, Tool
from reducer import reduce_file
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.runs.scheduler import Cancelled, Scheduler
from reducer.runs.service import OUT_OF_TIME, Runs
from reducer.search import starting
from tests.support.tools import asked, chain, question, reduce, report, script, wait_for


def under(body, **bug):
    return Oracle.open(Bug(**bug), Tool(command=(script("tool.sh", body), "{}")), "MLIR")


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ("echo error: boom >&2; exit 1", Answer.SHOWS),
        ("true", Answer.PASSES),
        ("echo error: other >&2; exit 1", Answer.CANT_TELL),
        ("kill -KILL $$", Answer.CANT_TELL),
    ],
)
def test_an_answer_has_three_values_and_is_no_bool(body, answer):
    with under(body, texts=["boom"]) as oracle:
        outcome = asked(oracle, chain(1, 0))
    assert outcome.answer is answer
    for each in (outcome, outcome.answer):
        with pytest.raises(TypeError):
            bool(each)


def test_no_more_tools_run_at_once_than_there_are_jobs():
    runs = Runs(2)
    body = 'touch "on.$$"; until [ -e go ]; do ls on.* | wc -l >> counts; sleep 0.01; done; rm "on.$$"'
    with under(body) as oracle, runs.scope():
        threads = [threading.Thread(target=runs.ask, args=[question(oracle, chain(1, 0, f"{n}.mlir"))]) for n in "abcd"]
        for each in threads:
            each.start()
        wait_for(lambda: Path("counts").exists() and Path("counts").read_text().count("2") > 10)
        Path("go").touch()
        for each in threads:
            each.join()
    assert max(Path("counts").read_text().split()) == "2" and oracle.runs.count == 4


def test_the_same_bytes_are_run_once_for_two_questions():
    runs = Runs(2)
    with under("echo error: boom >&2; exit 1") as oracle, runs.scope():
        runs.ask_ahead(question(oracle, chain(2, 0, "a.mlir")))
        first = runs.recall(question(oracle, "a.mlir"))
        assert runs.recall(question(oracle.pinned(first.failure), chain(2, 0, "b.mlir"))).shows_bug
    assert oracle.runs.count == 1


def test_no_tool_starts_after_the_deadline():
    with under("touch ran") as oracle:
        assert Runs(deadline=time.monotonic()).ask(question(oracle, chain(1, 0))).reason == OUT_OF_TIME
    assert not Path("ran").exists()


def test_a_step_ends_with_its_scope_and_takes_its_tool_along():
    runs = Runs(2)
    with under("echo $$ > started; exec sleep 99") as oracle, runs.scope():
        step = runs.start(lambda: runs.ask(question(oracle, chain(1, 0))))
        wait_for(lambda: Path("started").exists() and Path("started").read_text())
    assert not Path("/proc", Path("started").read_text().strip()).exists()
    with pytest.raises(Cancelled):
        step.result()


def test_with_one_job_a_step_runs_only_when_it_is_needed():
    order, scheduler = [], Scheduler(1)
    steps = [scheduler.start(lambda n=n: order.append(n)) for n in range(3)]
    steps[2].result(), steps[0].result()
    assert order == [2, 0]


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/pod/box", {"pod/memory.max": "1000", "pod/box/memory.max": "max", "pod/box/cpu.max": "50 100"}),
        (
            "3:memory:/box\n2:cpu:/box",
            {
                "memory/memory.limit_in_bytes": "1000",
                "cpu/box/cpu.cfs_quota_us": "50",
                "cpu/box/cpu.cfs_period_us": "100",
            },
        ),
    ],
)
def test_a_containers_limits_count(monkeypatch, tmp_path, membership, limits):
    for name, text in {**limits, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    assert (machine.memory.__wrapped__(), machine.cores.__wrapped__()) == (800, 1)


def test_a_helper_that_crashes_or_runs_too_long_costs_one_job():
    evaluator = OnnxEvaluator()
    helper = warm.Helper(evaluator._onnx, 1)
    for code in ("import os; os.abort()", "while True: pass"):
        assert not helper.run(["run_model", code, ""]).ok
        assert helper.run(["run_model", "raise ValueError('said')", ""]).stderr == "ValueError: said\n"
    helper.close()
    evaluator.close()


@pytest.mark.slow
def test_the_timeline_lists_each_run_with_its_purpose():
    tool = script("tool.sh", 'if grep -q erf "$1"; then echo error: no erf >&2; exit 1; fi')
    said = reduce(chain(4, 1), "--timeline", "--file-only", "-j", 1, "--", tool, "{}").stderr
    rows = re.findall(r"(?m)^ +[\d.]+ +[\d.]+  (\w[\w ]*?) +exit \d +(?:tool.sh|bash)", said)
    assert len(rows) == report()["runs"]
    assert {"original", "empty program", "candidate", "cause check", "verify"} <= set(rows)


@pytest.mark.slow
def test_all_bugs_share_one_copy_of_the_weights():
    nodes, weights, last = [], [], "x"
    for n, op in enumerate(["Sin", "Relu", "Cos", "Relu"]):
        weights.append(numpy_helper.from_array(np.random.default_rng(n).random((600, 600), "f"), f"w{n}"))
        nodes += [
            helper.make_node("MatMul", [last, f"w{n}"], [f"m{n}"]),
            helper.make_node(op, [f"m{n}"], [last := f"v{n}"]),
        ]
    ends = [[helper.make_tensor_value_info(name, 1, [1, 600])] for name in ("x", last)]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ends, weights), opset_imports=[helper.make_opsetid("", 17)]
    )
    onnx.save(model, "model.onnx", save_as_external_data=True, location="w.data")
    tool = script(
        "tool.sh",
        f"""find "$(dirname "$1")" -size +1000k -printf '%p %T@\\n' >> {Path("large").absolute()}
op=$(grep -aoE -m1 'Sin|Cos' "$1" | head -1); [ -z "$op" ] || {{ echo "error: no $op" >&2; exit 1; }}""",
    )
    reduce("model.onnx", "--all", "--file-only", "--", tool, "{}")
    assert len(report()["bugs"]) == 2
    assert len(set(Path("large").read_text().splitlines())) == 1


@pytest.mark.slow
@pytest.mark.parametrize("needs", ["math.erf", "keep me"])
def test_a_slow_error_spares_the_run_of_our_print_until_that_is_in_doubt(needs, monkeypatch):
    monkeypatch.setattr(starting, "CHEAP_RUN", 0)
    (file := Path(chain(6, 2))).write_text(f"// keep me\n{Path('model.mlir').read_text()}")
    tool = script(
        "tool.sh", f'''grep -c math "$1" >> sizes; ! grep -q "{needs}" "$1" || {{ echo "error: no" >&2; exit 1; }}'''
    )
    result = reduce_file(file, tool=Tool(command=[tool, "{}"]), jobs=1, file_only=True)
    assert needs in result.text and (Path("sizes").read_text().split().count("6") == 1) is (needs == "math.erf")
