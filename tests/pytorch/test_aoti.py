"""`--with aoti`. Each of its runs builds C++ for many seconds, so these tests make two, and no reduction."""

import pytest

from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.spec import Bug, Tool
from oracles.tools.aoti import Aoti
from tests.support.tools import asked


@pytest.mark.slow
def test_its_results_are_compared_with_eager(programs):
    with Oracle.open(Bug(mismatch=True), Tool(builtin="aoti"), "PyTorch") as oracle:
        wrong = asked(oracle, programs / "cumsum.pt2")
        healthy = asked(oracle, programs / "roll.pt2")
    assert (wrong.verdict, wrong.failure.kind) == (Verdict.SAME_BUG, "mismatch")
    assert healthy.verdict is Verdict.NO_BUG


@pytest.mark.parametrize(
    ("under_torch_compile", "blamed"),
    [(Verdict.NO_BUG, "AOTInductor"), (Verdict.SAME_BUG, "Inductor"), (Verdict.COULD_NOT_TEST, None)],
)
def test_its_own_steps_are_blamed_only_where_torch_compile_passes(under_torch_compile, blamed):
    def ask(backend):
        return Outcome(under_torch_compile if backend == "inductor" else Verdict.NO_BUG)

    unopened = object.__new__(Aoti)  # Opening it would start torch.
    fault = unopened.fault(ask, "run")
    assert (fault and fault[0].partition("'")[0]) == blamed
