"""Runs a file on one runtime or another, for its results."""

from oracles.tools.base import Attempt, Runner
from reducer import copies
from reducer.locate.budget import Budget, Repro, Unavailable


def run(runner: Runner, repro: Repro, budget: Budget) -> Attempt:
    budget.require_time()
    with (
        copies.private(repro.file) as copy,
        budget.oracle.job(copy, repro.inputs, budget.limits(), budget.shortcuts) as job,
    ):
        is_under_test = type(runner) is type(budget.oracle.runner) and not runner.setup.is_reference
        (budget.oracle.runs if is_under_test else budget.other_runs).add()
        attempt = runner.run(job)
    if not attempt.run.ok:
        budget.require_time()
    return attempt


def of(repro: Repro, budget: Budget) -> tuple[Attempt, Attempt]:
    """The tool's results, and the reference's."""
    assert budget.oracle.trusted
    got, want = (run(side, repro, budget) for side in (budget.oracle.runner, budget.oracle.trusted))
    if not (got.run.ok and want.run.ok):
        raise Unavailable("the tool or its reference fails on a further run")
    return got, want
