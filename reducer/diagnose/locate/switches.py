"""Tries IREE's usual switches on the repro, and those that help on the original."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles import opt_help
from oracles.kinds import mismatch
from oracles.tools import iree_switches
from oracles.tools.iree import Iree
from reducer.diagnose.locate.finished import CannotLocate, Fields, FinishedReduction
from reducer.stored.findings import Workaround


def find(reduction: FinishedReduction, _: Path) -> Iterator[Fields]:
    oracle, runner, env = reduction.oracle, reduction.oracle.runner, reduction.oracle.env
    assert isinstance(runner, Iree) and oracle.trusted
    switches = list(iree_switches.to_try(runner.flags, opt_help.of(env.installed("iree-compile"), hidden=True).flags))
    want, found = reduction.results(oracle.trusted, reduction.repro), list[Workaround]()
    if not want.run.ok:
        raise CannotLocate("the reference fails on a further run")

    def cures(*together: str) -> bool | None:
        got = reduction.results(runner.with_flags(iree_switches.with_switches(runner.flags, together)), reduction.repro)
        return not mismatch.between(got, want, oracle) if got.run.ok else None

    alone = iree_switches.worth_trying_alone(switches, cures)
    tries = {each: reduction.runs.start(partial(cures, each)) for each in alone}
    for switch in (each for each in alone if tries[each].result()):
        yield {"workarounds": [*found, Workaround(switch)]}
        switched = runner.with_flags(iree_switches.with_switches(runner.flags, [switch]))
        found.append(Workaround(switch, reduction.works_on_original(replace(oracle, runner=switched))))
        yield {"workarounds": list(found)}
    if not found:
        raise CannotLocate(
            f"no help from {len(switches)} for the optimisation level, data tiling, fusion and microkernels"
        )
