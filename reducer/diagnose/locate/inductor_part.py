"""Finds the decomposition, pass, option or lowering of Inductor without which the repro is free of the bug."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles.outcome import Outcome
from oracles.tools import inductor_switches
from oracles.tools.inductor_switches import DECOMPOSITIONS, LOWERINGS, OPTIONS, Part
from oracles.tools.torch_runner import TorchRunner
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from reducer.stored.findings import FailingStep
from reducer.wording import listed

_BEFORE_INDUCTOR = "aot_eager_decomp_partition"  # This backend runs Inductor's decompositions, and then eager PyTorch.
_MOST_TRIED_SINGLY = 6


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    runner = reduction.oracle.runner
    assert isinstance(runner, TorchRunner)
    log = work / "parts.jsonl"

    def run_without(backend: str, parts: list[Part]) -> Outcome:
        switched = inductor_switches.without(runner.with_options(backend=backend), parts, log)
        return reduction.ask("part", replace(reduction.oracle, runner=switched), reduction.repro)

    backend = _BEFORE_INDUCTOR
    # That backend is not meant to be fast.
    if reduction.oracle.kind.measures or not run_without(backend, []).shows_bug:
        backend = "inductor"
        if not run_without(backend, []).shows_bug:
            raise CannotLocate("the bug does not show with the switches of this torch's CompilerBisector in place")
    lines = log.read_text().splitlines() if log.exists() else []
    parts = list(dict.fromkeys((subsystem, name) for subsystem, name in map(json.loads, lines)))
    for group in _groups(parts, backend):
        needed = _fewest_to_turn_off(group, partial(run_without, backend))
        if needed:
            yield {"failing_part": _described(needed)}
            return
    raise CannotLocate("turning off the parts that CompilerBisector knows of does not end the bug")


def _groups(parts: list[Part], backend: str) -> Iterator[list[Part]]:
    """In CompilerBisector's order. Lowerings come last, since almost any bug ends without them."""
    if backend == _BEFORE_INDUCTOR:
        groups = [[part for part in parts if part[0] == DECOMPOSITIONS]]
    else:
        passes = [part for part in parts if part[0] not in (DECOMPOSITIONS, OPTIONS, LOWERINGS)]
        groups = [passes, *([part for part in parts if part[0] == kind] for kind in (OPTIONS, LOWERINGS))]
    return filter(None, groups)


def _fewest_to_turn_off(group: list[Part], run_without: Callable[[list[Part]], Outcome]) -> list[Part]:
    """The parts that are returned were seen to end the bug."""
    outcome = run_without(group)
    if outcome.shows_bug:
        return []
    if not outcome.passes:
        # Inductor can't do without some of them, which says nothing of the others.
        singles = ([part] for part in group[:_MOST_TRIED_SINGLY])
        return next((single for single in singles if run_without(single).passes), [])
    while len(group) > 1:
        middle = len(group) // 2
        half = next((half for half in (group[:middle], group[middle:]) if run_without(half).passes), None)
        if half is None:
            break
        group = half
    return group


def _described(parts: list[Part]) -> FailingStep:
    subsystem = parts[0][0]
    names = listed([name for _, name in parts], 6)
    if subsystem == OPTIONS:
        return FailingStep(f"Inductor's option {names}", "with that set, the bug is gone")
    if subsystem == LOWERINGS:
        return FailingStep(f"the lowering of {names}", "with eager's kernel in its place, the bug is gone")
    kind = "the decomposition of" if subsystem == DECOMPOSITIONS else "the pass"
    return FailingStep(f"{kind} {names}", "with that turned off, the bug is gone")
