"""Tries IREE's usual switches on the repro, and those that help on the original."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles import opt_help
from oracles.kinds import mismatch
from oracles.tools import iree_switches
from oracles.tools.iree import Iree
from reducer.findings import Workaround
from reducer.locate import sides
from reducer.locate.budget import Budget, Fields, Unavailable


def find(budget: Budget, _: Path) -> Iterator[Fields]:
    oracle, runner, env = budget.oracle, budget.oracle.runner, budget.oracle.env
    assert isinstance(runner, Iree) and oracle.trusted
    switches = list(iree_switches.to_try(runner.flags, opt_help.of(env.installed("iree-compile"), hidden=True).flags))
    want, found = sides.run(oracle.trusted, budget.repro, budget), list[Workaround]()
    if not want.run.ok:
        raise Unavailable("the reference fails on a further run")
    for switch in switches:
        switched = runner.with_flags(iree_switches.with_switch(runner.flags, switch))
        if not (got := sides.run(switched, budget.repro, budget)).run.ok or mismatch.between(got, want, oracle):
            continue
        yield {"workarounds": [*found, Workaround(switch)]}
        found.append(Workaround(switch, budget.works_on_original(replace(oracle, runner=switched))))
        yield {"workarounds": list(found)}
    if not found:
        raise Unavailable(
            f"no help from {len(switches)} for the optimisation level, data tiling, fusion and microkernels"
        )
