"""Laws of the engine, on the real formats and strategies, with a look at the text in place of a compiler."""

import random
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracles.environment import Environment
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from oracles.tools.predicate import Predicate
from reducer.formats.mlir.program import MlirFormat
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.formats.onnx.program import OnnxFormat
from reducer.formats.text import TextFormat
from reducer.runs.scheduler import Scheduler
from reducer.runs.service import Runs
from reducer.search.edit_runner import Hooks
from reducer.search.engine import Engine
from strategies.base import Search
from strategies.mlir import printer, reader
from strategies.mlir.context import Context
from strategies.onnx import names, storage
from strategies.onnx.remains import remains
from strategies.search import Plan
from strategies.text import Text
from tests.support.mlir_programs import programs
from tests.support.onnx_models import models
from tests.support.tools import generic

FAILURE = Failure("test", "it is there")
ORACLE = Oracle(Bug(test="t"), Tool(), Environment(), "MLIR", Predicate(bool))


@pytest.fixture(scope="module")
def evaluator():
    yield (made := OnnxEvaluator())
    made.close()


def reduced(format, program, shows_bug, jobs=1):
    """Every candidate that reaches the tool is smaller than the best so far, and new."""
    tried = []

    def trial(_, candidate, cancel):
        if jobs == 1:
            assert candidate.size < engine.best.size
            assert candidate.key not in tried
        tried.append(candidate.key)
        return Outcome(Verdict.SAME_BUG, FAILURE) if shows_bug(candidate.program) else Outcome(Verdict.NO_BUG)

    engine = Engine(format, format.candidate(program), FAILURE, trial, runs=Scheduler(jobs))
    engine.run()
    assert shows_bug(engine.best.program)
    return engine.best, tried


@settings(max_examples=25)
@given(programs(), st.integers(0, 1 << 16), st.sampled_from([1, 1, 3]))
def test_mlir_candidates_are_smaller_and_end_at_the_trigger(evaluator, text, seed, jobs):
    module = reader.parse(generic(text).encode())
    ids = [op.id for op in module.index.ops.values() if re.match(r"arith\.(add|cmp)", op.name)]
    trigger = random.Random(seed).choice(ids)
    module = module.rewritten(lambda op: replace(op, name="x.trigger") if op.id == trigger else op)
    format = MlirFormat(ORACLE, Runs(), None, Context(), evaluator)
    best, _ = reduced(format, module, lambda m: any(op.name == "x.trigger" for op in m.index.ops.values()), jobs)
    assert best.ops == 1, printer.show(best.program).text


@settings(max_examples=12)
@given(models())
def test_onnx_candidates_are_smaller_and_end_at_the_trigger(evaluator, proto):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.onnx").write_bytes(proto.SerializeToString())
        model = names.made_unique(storage.load(Path(folder, "in.onnx"), Path(folder, "weights")))
        op_type = [node.op_type for node in model.nodes.values() if node.op_type not in ("Identity", "Constant")][-1]
        format = OnnxFormat(ORACLE, Runs(), evaluator, model)
        best, _ = reduced(format, model, lambda m: any(node.op_type == op_type for node in m.nodes.values()))
        assert best.ops <= 3  # a body may need a node of its own for each result
        assert not remains(model, best.program, with_inputs=False).values


@given(
    st.integers(1, 300).flatmap(
        lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1, max_size=5))
    ),
    st.integers(1, 4),
)
@settings(max_examples=40)
def test_parallel_runs_never_prevent_a_reduction(case, jobs):
    count, needed = case
    text = Text.of("\n".join(f"line {n}" for n in range(count)))
    best, _ = reduced(TextFormat(), text, lambda t: needed <= {n for n, _ in t.lines}, jobs)
    assert {n for n, _ in best.program.lines} == needed


def test_another_failure_counts_even_if_its_run_was_overtaken():
    format, other, met, told = TextFormat(), Failure("error", "something else"), [], []

    def trial(_, candidate, cancel):
        lines = {n for n, _ in candidate.program.lines}
        if 0 in lines:
            return Outcome(Verdict.SAME_BUG, FAILURE)
        if lines and cancel.wait(1):
            met.append(candidate.key)
            return Outcome(Verdict.OTHER_FAILURE, other)
        return Outcome(Verdict.NO_BUG)

    hooks = Hooks(on_miss=lambda _, candidate, outcome: outcome.failure and told.append(candidate.key))
    Engine(format, format.candidate(Text.of("a\nb\nc\nd")), FAILURE, trial, runs=Scheduler(6), hooks=hooks).run()
    assert met
    assert sorted(told) == sorted(met)


def test_one_trigger_takes_about_a_run_a_halving():
    text = Text.of("\n".join(f"line {n}" for n in range(4096)))
    _, tried = reduced(TextFormat(), text, lambda t: any(n == 1234 for n, _ in t.lines))
    assert len(tried) <= 12 + 7


@given(st.integers(0, 60), st.sampled_from([each for each in Search if each is not Search.WHOLE]))
def test_a_plan_ends_after_trying_each_site_alone(count, search):
    chunks = list(Plan.of(search, list(range(count))).misses())
    assert {chunk[0] for chunk in chunks if len(chunk) == 1} == set(range(count))
