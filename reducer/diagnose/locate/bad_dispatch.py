"""The first of IREE's dispatches whose results differ from the reference backend's on the same inputs."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from oracles.kinds import mismatch
from oracles.oracle import Oracle
from oracles.standalone import arrays
from oracles.tools.base import Placement
from reducer.diagnose.locate import bad_phase
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, Fields, FinishedReduction
from reducer.diagnose.locate.iree_program import IreeProgram
from reducer.stored.findings import Dispatch
from reducer.wording import counted
from strategies.mlir import dispatches, printer
from strategies.mlir.dispatches import Call
from strategies.mlir.ir import Module

_MOST_CALLS = 64  # beside the first of each dispatch; a loop may make thousands
_MOST_TRIED_ALONE = 3
_NAMES = ("dispatch.mlir", "dispatch.inputs.npz", "dispatch.expected.npz")


def find(reduction: FinishedReduction, work: Path) -> Iterator[Fields]:
    program = IreeProgram(reduction, work)
    if phase := bad_phase.find(program):
        yield {"failing_phase": phase}
    else:
        yield {"failing_dispatch": _first_bad(program)}


def _first_bad(program: IreeProgram) -> Dispatch:
    reduction = program.reduction
    module, calls, untried = _traced(program)
    file, inputs = _written(program, module, calls)
    together = replace(reduction.repro, file=file, inputs=inputs)
    with _oracle_for(program, together) as oracle:
        want, got = reduction.probe("dispatches", together, lambda job: (oracle.run_reference(job), oracle.run(job)))
        for side, attempt in (("the vmvx backend", want), ("the tested backend", got)):
            if not attempt.run.ok:
                raise CannotLocate(f"{side} can't compile or run the dispatches on their own")
        owners = [n for n, call in enumerate(calls) for _ in call.unit.results]
        differing = dict.fromkeys(owners[each.index] for each in mismatch.between(got, want, oracle))
        for n in itertools.islice(differing, _MOST_TRIED_ALONE):
            if found := _alone(program, oracle, module, calls[n]):
                return found
    if differing:
        raise CannotLocate(
            f"{calls[next(iter(differing))].unit.name} differs, but by no more than rounding, or not alone"
        )
    if untried:
        raise CannotLocate(f"those that were tried agree with the vmvx backend, but {untried} could not be")
    raise CannotLocate(
        "each agrees with the vmvx backend on the same inputs, so small errors add up, or the fault lies between them"
    )


def _traced(program: IreeProgram) -> tuple[Module, list[Call], str]:
    """The program with its dispatches, their calls in one run on the tested backend, and what is left out."""
    if not (flow := program.up_to("flow", program.flags)):
        raise CannotLocate("the compiler can't stop at its flow phase")
    module = program.read(flow)
    if not (total := dispatches.count(module)):
        raise CannotLocate("the program has none, so the fault lies in the compiler's folding or on the host")
    units = dispatches.units(module)
    printer.show(dispatches.traced(module, units)).write(file := program.fresh())
    attempt = program.run(file, (*program.flags, "--compile-from=dispatch-creation"), on_device=True)
    if not (attempt and (calls := list(dispatches.calls(attempt.run.stderr, units)))):
        raise CannotLocate("their inputs can't be traced: they are of a type that can't be stored, or over 4 MB")
    firsts = {id(call.unit): n for n, call in reversed(list(enumerate(calls)))}.values()
    chosen = [call for n, call in enumerate(calls) if n < _MOST_CALLS or n in firsts]
    left = len(calls) - len(chosen) + total - dispatches.count(Module(tuple(op for unit in units for op in unit.ops)))
    is_cut = "\n[...]\n" in attempt.run.stderr
    return module, chosen, "those past 4 MB of traces" if is_cut else counted(left, "call") if left else ""


def _written(program: IreeProgram, module: Module, calls: Sequence[Call]) -> tuple[Path, Path]:
    printer.show(dispatches.alone(module, calls)).write(file := program.fresh())
    given = (array for call in calls for array in call.inputs)
    arrays.save(inputs := program.fresh(".npz"), {f"arg{n}": array for n, array in enumerate(given)})
    return file, inputs


def _oracle_for(program: IreeProgram, repro: FailingFile) -> Oracle:
    oracle = program.oracle(program.flags, "main")
    assert oracle.trusted
    other = program.reduction.probe("reference", repro, oracle.trusted.stand_in)
    if not other:
        return oracle
    with oracle:
        return oracle.under(oracle.tool, replace(oracle.bug, reference_with=other))


def _alone(program: IreeProgram, oracle: Oracle, module: Module, call: Call) -> Dispatch | None:
    reduction = program.reduction
    generic, inputs = _written(program, module, [call])
    file = program.printed(generic)
    outcome = reduction.ask("dispatches", oracle, alone := replace(reduction.repro, file=file, inputs=inputs))
    want = reduction.results(oracle.trusted, alone) if outcome.shows_bug and oracle.trusted else None
    if not (outcome.failure and want and isinstance(want.results, dict)):
        return None
    arrays.save(expected := program.fresh(".npz"), want.results)
    names = [reduction.keep(*pair) for pair in zip((file, inputs, expected), _NAMES, strict=True)]
    at = Placement(str(reduction.place_for(_NAMES[0])), str(reduction.place_for(_NAMES[1])), "", oracle.env.spelled)
    command = oracle.runner.replay(at).shown
    return Dispatch(call.unit.name, names[0], names[1], names[2], outcome.failure.summary, command)
