"""Finds the first IREE dispatch (kernel) that gives wrong results.

The repro is run once with each dispatch's inputs traced. The dispatches are then run on those inputs, on the backend
under test and on vmvx, IREE's reference backend. The first that differs is saved as a program of its own.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.kinds import mismatch
from oracles.oracle import Oracle
from oracles.standalone import arrays
from oracles.tools.base import Placement
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from reducer.diagnose.locate.iree import phase
from reducer.diagnose.locate.iree.program import IreeProgram
from reducer.stored.findings import Dispatch
from reducer.wording import counted
from strategies.mlir import dispatches, printer
from strategies.mlir.dispatches import Call
from strategies.mlir.ir import Module

_MOST_CALLS = 64  # A loop may make thousands. The first call of each dispatch is tried in any case.
_MOST_TRIED_ALONE = 3
_PROGRAM_SUFFIX = "dispatch.mlir"
_INPUTS_SUFFIX = "dispatch.inputs.npz"
_EXPECTED_SUFFIX = "dispatch.expected.npz"


@dataclass(frozen=True)
class _DispatchTrace:
    """The calls of dispatches in one run of the repro, each with its inputs."""

    module: Module  # The repro, compiled until it has dispatches.
    calls: list[Call]
    left_out: str  # Tells the user which calls are missing, if any are.


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    program = IreeProgram(reduction, work)
    failing_phase = phase.find(program)
    if failing_phase:
        yield {"failing_phase": failing_phase}
    else:
        yield {"failing_dispatch": _first_wrong_dispatch(program)}


def _first_wrong_dispatch(program: IreeProgram) -> Dispatch:
    reduction = program.reduction
    trace = _trace(program)
    file, inputs = _write_calls(program, trace.module, trace.calls)
    all_calls = replace(reduction.repro, file=file, inputs=inputs)
    with _oracle_for(program, all_calls) as oracle:
        want, got = reduction.probe("dispatches", all_calls, lambda job: (oracle.run_reference(job), oracle.run(job)))
        for side, attempt in (("the vmvx backend", want), ("the tested backend", got)):
            if not attempt.run.ok:
                raise CannotLocate(f"{side} can't compile or run the dispatches on their own")
        # The program returns the results of all calls, one after another.
        call_of_result = [number for number, call in enumerate(trace.calls) for _ in call.unit.results]
        numbers = dict.fromkeys(call_of_result[each.index] for each in mismatch.between(got, want, oracle))
        differing = [trace.calls[number] for number in numbers]
        for call in itertools.islice(differing, _MOST_TRIED_ALONE):
            found = _confirm_alone(program, oracle, trace.module, call)
            if found:
                return found
    if differing:
        raise CannotLocate(
            f"{differing[0].unit.name} differs from the vmvx backend, "
            "but the difference is only rounding, or does not show when the dispatch runs alone"
        )
    if trace.left_out:
        raise CannotLocate(
            f"the dispatches that we tried agree with the vmvx backend, but we could not try {trace.left_out}"
        )
    raise CannotLocate(
        "each dispatch agrees with the vmvx backend on the same inputs, "
        "so small errors add up, or the fault lies between the dispatches"
    )


def _trace(program: IreeProgram) -> _DispatchTrace:
    flow = program.up_to("flow", program.flags)
    if flow is None:
        raise CannotLocate("the compiler can't stop at its flow phase")
    module = program.read(flow)
    total = dispatches.count(module)
    if total == 0:
        raise CannotLocate("the program has no dispatch, so the fault lies in the compiler's folding or on the host")

    units = dispatches.units(module)
    traced = program.new_path()
    printer.show(dispatches.traced(module, units)).write(traced)
    attempt = program.run(traced, (*program.flags, "--compile-from=dispatch-creation"), on_device=True)
    log = attempt.run.stderr if attempt else ""
    calls = list(dispatches.calls(log, units)) if attempt else []
    if not calls:
        raise CannotLocate("the dispatches' inputs can't be traced: they are over 4 MB, or of a type we can't store")

    chosen = _calls_to_try(calls)
    if "\n[...]\n" in log:  # This marks where a long output was cut.
        return _DispatchTrace(module, chosen, "the calls after the first 4 MB of traces")
    traceable = dispatches.count(Module(tuple(op for unit in units for op in unit.ops)))
    missing = (len(calls) - len(chosen)) + (total - traceable)
    return _DispatchTrace(module, chosen, counted(missing, "call") if missing else "")


def _calls_to_try(calls: list[Call]) -> list[Call]:
    chosen = []
    seen_units: set[int] = set()
    for number, call in enumerate(calls):
        if number < _MOST_CALLS or id(call.unit) not in seen_units:
            chosen.append(call)
        seen_units.add(id(call.unit))
    return chosen


def _write_calls(program: IreeProgram, module: Module, calls: Sequence[Call]) -> tuple[Path, Path]:
    """Writes a program that makes only these calls, and a file with its inputs."""
    file = program.new_path()
    printer.show(dispatches.alone(module, calls)).write(file)
    inputs = program.new_path(".npz")
    values = (array for call in calls for array in call.inputs)
    arrays.save(inputs, {f"arg{number}": array for number, array in enumerate(values)})
    return file, inputs


def _oracle_for(program: IreeProgram, calls: FailingFile) -> Oracle:
    """Its reference is vmvx, or the tool that stands in for vmvx where that lacks the program's types."""
    oracle = program.oracle(program.flags, "main")
    assert oracle.reference_runner
    stand_in = program.reduction.probe("reference", calls, oracle.reference_runner.stand_in)
    if not stand_in:
        return oracle
    with oracle:
        return oracle.under(oracle.tool, replace(oracle.bug, reference_with=stand_in))


def _confirm_alone(program: IreeProgram, oracle: Oracle, module: Module, call: Call) -> Dispatch | None:
    """Saves the call beside the repro, if it is wrong as a program of its own too."""
    reduction = program.reduction
    generic, inputs = _write_calls(program, module, [call])
    alone = replace(reduction.repro, file=program.reprinted(generic), inputs=inputs)
    outcome = reduction.ask("dispatches", oracle, alone)
    if not outcome.shows_bug:
        return None
    assert outcome.failure and oracle.reference_runner
    want = reduction.results(oracle.reference_runner, alone)
    if not isinstance(want.results, dict):
        return None
    expected = program.new_path(".npz")
    arrays.save(expected, want.results)

    program_name = reduction.keep(alone.file, _PROGRAM_SUFFIX)
    inputs_name = reduction.keep(inputs, _INPUTS_SUFFIX)
    expected_name = reduction.keep(expected, _EXPECTED_SUFFIX)
    placement = Placement(
        file=str(reduction.place_for(_PROGRAM_SUFFIX)),
        inputs=str(reduction.place_for(_INPUTS_SUFFIX)),
        script="",
        program=oracle.env.spelled,
    )
    command = oracle.runner.replay(placement).shown
    return Dispatch(call.unit.name, program_name, inputs_name, expected_name, outcome.failure.summary, command)
