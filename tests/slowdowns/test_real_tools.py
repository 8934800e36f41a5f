"""The real tools give samples and profiles. What they measure is not judged, since that depends on the clock."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from oracles import profile
from oracles.kinds.pairs import PairSampler
from oracles.oracle import Oracle
from oracles.profile import ProfileRow
from oracles.spec import Bug, Tool
from oracles.standalone.measurement import CPU, WALL
from reducer.runs.service import Runs
from reducer.search.slowdown import compare_profiles
from tests.support import onnx_models
from tests.support.tools import IREE_OPT, asked, question, reduce

MODEL = "g (float[8,8] x) => (float[8,8] y) { p = MatMul(x, x) y = Erf(p) }"


def on_model(bug, tool, action):
    onnx_models.save(MODEL)
    np.savez("inputs.npz", x=np.ones((8, 8), "f4"))
    with Oracle.open(bug, tool, "ONNX") as oracle:
        return action(oracle, question(oracle, "model.onnx", Path("inputs.npz")))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["slower", "slower_compile"])
@pytest.mark.parametrize("builtin", ["onnxruntime", "openvino", "iree"])
def test_both_sides_give_samples_on_one_core_and_in_turn(builtin, kind):
    def sample(oracle, asking):
        def both(job):
            sampler = PairSampler(oracle, job)
            return [*sampler.take(CPU), *sampler.take(WALL)]

        return Runs().perform(asking, both)

    cores = os.sched_getaffinity(0)
    amounts = on_model(Bug(**{kind: True}, against=sys.executable), Tool(builtin=builtin, threads=2), sample)
    assert len(amounts) == 4 and min(amounts) > 0
    assert os.sched_getaffinity(0) == cores


@pytest.mark.slow
@pytest.mark.parametrize("builtin", ["onnxruntime", "openvino", "iree"])
def test_a_profile_leads_back_to_the_models_op(builtin):
    def compare(oracle, asking):
        return compare_profiles(Runs(), oracle, asking.file)

    losses = on_model(Bug(slower=True, against=sys.executable), Tool(builtin=builtin), compare)
    ops = {(loss.slowest.source or loss.slowest.op).removeprefix("onnx.") for loss in losses}
    assert ops & {"MatMul", "Erf"}


def test_an_opt_tool_gives_the_times_of_its_passes():
    Path("model.mlir").write_text("func.func @f() { return }")
    bug = Bug(slower=True, reference=f"{IREE_OPT} {{}}")
    with Oracle.open(bug, Tool(command=(IREE_OPT, "{}", "--canonicalize", "--cse")), "MLIR") as oracle:
        rows = Runs().perform(question(oracle, "model.mlir"), oracle.runner.profile)
    assert {"Canonicalizer", "CSE"} <= {row.op for row in rows}


def test_a_pass_does_not_count_the_passes_within_it():
    log = "    3.0000 ( 75.0%)  mlir::InlinerPass\n    2.5000 ( 62.5%)    'func.func' Pipeline\n"
    log += "    2.0000 ( 50.0%)      Canonicalizer\n    4.0000 (100.0%)  Total\n"
    assert [(row.op, row.seconds) for row in profile.of_passes(log)] == [("Inliner", 0.5), ("Canonicalizer", 2)]


def test_rows_are_compared_by_name_and_the_renamed_ones_by_kind():
    ours = [ProfileRow("a", "Conv", 5), ProfileRow("b_fused", "Conv", 3), ProfileRow("r", "Reorder", 1)]
    theirs = [ProfileRow("a", "Conv", 1), ProfileRow("b", "Conv", 4)]
    assert [(each.label, each.added) for each in profile.losses(ours, theirs)] == [
        ("Conv a", 4),
        ("Reorder", 1),
        ("Conv", -1),
    ]


def test_a_side_that_fails_leaves_the_other_no_wait_and_gives_no_claim():
    def ask(oracle, _):
        np.savez("inputs.npz", x=np.ones(3, "f4"))
        return asked(oracle, "model.onnx", Path("inputs.npz"))

    outcome = on_model(Bug(slower=True), Tool(builtin="onnxruntime"), ask)
    assert outcome.reason.startswith("the reference fails") and outcome.measurement is None


@pytest.mark.slow
def test_results_are_compared_against_another_environment(work):
    onnx_models.save(MODEL)
    said = reduce("model.onnx", "--with", "onnxruntime", "--mismatch", "--against", sys.executable, status=1).stderr
    assert "the results agree" in said and "onnxruntime (reference)" in said
