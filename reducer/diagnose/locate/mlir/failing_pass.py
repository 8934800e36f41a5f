"""Finds the passes that were running when a bug showed, and the IR just before each.

Two of MLIR's own aids tell that: the crash reproducer, and dumps of the IR around each pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import dumps
from oracles import opt as opt_tool
from oracles.kinds import table as kinds
from oracles.opt import Opt
from oracles.spec import Tool
from reducer.diagnose import stages
from reducer.diagnose.locate.finished import SHORTEST_HANG, CannotLocate, FailingFile, FinishedReduction
from reducer.diagnose.locate.mlir import probe
from strategies.base import ReadError
from strategies.command import parts, pipeline
from strategies.command.parts import PartKind
from strategies.mlir import reader as mlir
from strategies.mlir.symbols import name_of

_COMPARED_RUNS = 5


@dataclass(frozen=True)
class PassSuspect:
    """A pass that may be the failing one."""

    name: str
    ir: bytes  # What the pass was given.
    pipelines: tuple[str, ...]  # Values of --pass-pipeline that run it alone, the likeliest first.
    is_certain: bool  # The bug was seen while it ran, so it can be named even if it does not fail alone.


def suspects(repro: FailingFile, opt: Opt, reduction: FinishedReduction, work: Path) -> Iterator[PassSuspect]:
    """The crash reproducer comes first, since it is cheap and knows the pass's options. It is not always written."""
    if kinds.of(repro.failure).stops_tool:
        suspect = _from_reproducer(repro, reduction, work)
        if suspect:
            yield suspect
    yield from _from_dumps(repro, opt, reduction, work)


def _from_reproducer(repro: FailingFile, reduction: FinishedReduction, work: Path) -> PassSuspect | None:
    file = work / "reproducer.mlir"
    flags = (f"--mlir-pass-pipeline-crash-reproducer={file}", "--mlir-pass-pipeline-local-reproducer", probe.NO_THREADS)
    probe.run(repro, flags, reduction, work)
    if not file.exists():
        return None
    reproducer = dumps.split_reproducer(file.read_text("utf-8", "surrogateescape"))
    if not reproducer:
        return None
    ir, pipeline_text = reproducer
    try:
        passes = [part for part in parts.walk(pipeline.parse(pipeline_text)) if part.kind is PartKind.PASS]
    except ReadError:
        return None
    if not passes:
        return None
    return PassSuspect(passes[0].name, ir.encode(errors="surrogateescape"), (pipeline_text,), is_certain=False)


def _from_dumps(repro: FailingFile, opt: Opt, reduction: FinishedReduction, work: Path) -> Iterator[PassSuspect]:
    failure = repro.failure
    kind = kinds.of(failure)
    full_wait = kind.wait(repro.bug)
    # For a hang, a short wait nearly always ends in the pass that hangs. That pass alone then gets the full wait.
    waits = sorted({min(full_wait, SHORTEST_HANG), full_wait})
    plans = [(probe.DUMP_ALL, wait) for wait in waits]
    if kind.stops_tool and not failure.signal:
        cheaper_flags = _flags_to_dump_failed_pass(repro, reduction, work)
        if cheaper_flags:
            plans.insert(0, (cheaper_flags, full_wait))

    for flags, wait in plans:
        run, log = probe.run(repro, flags, reduction, work, hang_seconds=wait)
        if kind.varies:
            place: int | None = _first_place_to_vary(log, repro, reduction, work)
        else:
            place = kind.place_in_dumps(log, run, repro.bug, failure)
        if place is None:
            continue
        # Passes can be nested. The innermost comes first, and is the one in which the bug showed.
        running = dumps.running_at(log, place)
        for depth, dump in enumerate(running):
            is_certain = depth == 0 and wait == full_wait
            yield PassSuspect(_pass_name(dump), dump.ir, pipelines(dump, repro.tool, opt, work), is_certain)
        if running and wait == full_wait:
            return


def _flags_to_dump_failed_pass(repro: FailingFile, reduction: FinishedReduction, work: Path) -> tuple[str, ...]:
    """Flags that dump only the first pass that fails. Dumping every pass takes ten times as long as compiling."""
    _, log = probe.run(repro, ("--mlir-print-ir-after-failure", probe.NO_THREADS), reduction, work)
    failed = dumps.failed_passes(log)
    if not failed:
        return ()
    return (
        f"--mlir-print-ir-before={failed[0]}",
        f"--mlir-print-ir-after={failed[0]}",
        "--mlir-print-ir-module-scope",
        probe.NO_THREADS,
    )


def _first_place_to_vary(log: bytes, repro: FailingFile, reduction: FinishedReduction, work: Path) -> int:
    """For a tool that is not deterministic: the earliest place at which the dumps of further runs differ from `log`."""
    places = []
    for _ in range(_COMPARED_RUNS):
        other_log = probe.run(repro, probe.DUMP_ALL, reduction, work)[1]
        place = dumps.place_of_difference(log, other_log)
        if place is not None:
            places.append(place)
    if not places:
        raise CannotLocate(
            f"with threading off, each pass gives the same IR in {_COMPARED_RUNS + 1} runs, "
            "so the cause is threading, or comes after the passes"
        )
    return min(places)


def pipelines(dump: dumps.Dump, tool: Tool, opt: Opt, work: Path) -> tuple[str, ...]:
    """Values of --pass-pipeline that run a dump's pass alone, the likeliest first."""
    name = _pass_name(dump)
    if name != dump.name:
        spellings = [dump.name]  # The dump's header has the pass's options.
    else:
        given = stages.parsed(stages.of(tool)).left(PartKind.PASS, PartKind.FLAG)
        with_users_options = [parts.text(replace(part, words=(name,))) for part in given if part.name == name]
        spellings = list(dict.fromkeys([*with_users_options, name]))
    nest = _enclosing_ops(dump, opt, work)
    return tuple("(".join([*nest, spelling]) + ")" * len(nest) for spelling in spellings)


def _pass_name(dump: dumps.Dump) -> str:
    """The name without the options that may follow it in braces."""
    return dump.name.partition("{")[0]


def _enclosing_ops(dump: dumps.Dump, opt: Opt, work: Path) -> list[str]:
    """The names of the ops from the top of the module down to the one that the pass ran on."""
    source = work / "dump.mlir"
    generic = work / "generic.mlir"
    source.write_bytes(dump.ir)
    try:
        if opt.run(source, generic, [opt_tool.GENERIC]).ok:
            index = mlir.read(generic).index
            for op in index.ops.values():
                if op.name == dump.op and (name_of(op) or "") == dump.symbol:
                    return [each.name for each in reversed([op, *index.ancestors(op)])]
    except ReadError:
        pass
    return list(dict.fromkeys(["builtin.module", dump.op]))
