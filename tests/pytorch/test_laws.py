"""Laws that hold for every feature of an exported program, and for every strategy. The real torch judges them."""

from pathlib import Path

import numpy as np
import pytest

from oracles.environment import Environment
from oracles.spec import Bug, Tool
from oracles.tools.base import Setup
from reducer.formats.pytorch.evaluator import TorchEvaluator
from strategies.pytorch import cuts, measure, reader, shapes
from strategies.pytorch.archive import Archive
from strategies.pytorch.ir import Body, Input, Program, Type
from strategies.pytorch.repair import Context
from strategies.pytorch.table import STRATEGIES

pytestmark = pytest.mark.slow
FEATURES = "weights dynamic data-dependent nested results mutation functional cond loop no-grad types own-class vmap keys".split()  # noqa: SIM905
# A program in which each strategy has work to do.
WORK = {"results": "nested", "hoist": "cond", "bodies": "loop", "static": "dynamic", "strides": "types"}
WORK |= {"defaults": "pool", "options": "pool", "ranks": "no-grad"}


@pytest.fixture(scope="module")
def evaluator(programs, tmp_path_factory):
    work = tmp_path_factory.mktemp("evaluator")
    made = TorchEvaluator(Setup(Bug(), Tool(), Environment(cwd=work), "PyTorch"), work)
    yield made
    made.close()


def read(file):
    return reader.read(Archive(Path(file), Path.cwd()))


def kinds(program):
    return [op.kind for op in program.ops.values() if "_assert" not in op.kind and not program.is_helper(op)]


def test_every_feature_is_written_back_with_its_ops_and_its_data(programs, evaluator):
    for name in FEATURES:
        evaluator.export(program := read(programs / f"{name}.pt2"), name, out := Path(f"{name}.pt2"))
        assert out.stat().st_size, (name, evaluator.complaint)
        again = read(out)
        assert kinds(again) == kinds(program), name
        old, new = (sorted(np.array(each.data.array).tobytes() for each in side.inputs) for side in (program, again))
        assert set(old) == set(new), name
        assert b"secret" not in out.read_bytes() and b"torch_programs" not in out.read_bytes()


def test_every_strategy_gives_a_smaller_program_that_runs(programs, evaluator):
    traced = {name: evaluator.traced(read(programs / f"{name}.pt2")) for name in {"weights", *WORK.values()}}
    defaults = {target: found for target, (found, _) in evaluator.described(traced["pool"]).items()}
    for strategy in STRATEGIES:
        program, context = traced[WORK.get(strategy.name, "weights")], Context((3,), defaults, evaluator.traced)
        edits = (strategy.apply(program, [site], context) for site in strategy.sites(program, context))
        smaller = next((each for each in edits if each and measure.size(each) < measure.size(program)), None)
        assert smaller, strategy.name
        evaluator.export(smaller, strategy.name, out := Path(f"{strategy.name}.pt2"))
        assert out.stat().st_size, (strategy.name, evaluator.complaint)


def test_a_cut_is_fed_what_flowed_there(programs, evaluator):
    program = evaluator.traced(read(programs / "weights.pt2"))
    cut = evaluator.traced(cuts.delete(program, [1, 2], Context()))
    assert "aten.embedding" not in kinds(cut)
    (result,) = program.returned
    assert np.array_equal(cut.flows[result].array, program.flows[result].array)


def test_the_last_op_of_a_body_can_be_bypassed(programs):
    program = read(programs / "loop.pt2")
    pair = next(pair for pair in cuts.bypasses(program, Context()) if program.producer[pair[0]].kind == "aten.mul")
    smaller = cuts.bypass(program, [pair], Context())
    assert len(smaller.ops) == len(program.ops) - 1
    assert len(smaller.inputs) == len(program.inputs)


def test_a_cut_keeps_the_layout_of_its_value(programs, evaluator):
    program = evaluator.traced(read(programs / "types.pt2"))
    cut = cuts.delete(program, [1], Context())
    assert [each.order for each in cut.inputs if each.name == "erf"] == [(0, 2, 3, 1)]


def test_sizes_shrink_in_proportion():
    sizes = {"x": Type("float32", (8, 2304)), "y": Type("float32", (768,))}
    program = Program(tuple(Input(name, "input", None) for name in sizes), Body((), (), ()), sizes)
    assert ((768, 1), (2304, 3)) in shapes.plans(program, Context())
