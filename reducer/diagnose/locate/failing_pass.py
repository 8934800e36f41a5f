"""Finds the pass in which a bug shows, and the IR just before it, by running the command with MLIR's own probes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import dumps
from oracles import opt as opt_tool
from oracles.kinds import table as kinds
from oracles.opt import Opt
from oracles.spec import Tool
from reducer.diagnose.locate import probe, stages
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from strategies.base import ReadError
from strategies.command import parts, pipeline
from strategies.command.parts import PartKind
from strategies.mlir import reader as mlir
from strategies.mlir.symbols import name_of

_SHORTEST_HANG = 0.5
_COMPARED_RUNS = 5


@dataclass(frozen=True)
class PassSuspect:
    """A pass that may be the failing one."""

    name: str
    ir: bytes
    pipelines: tuple[str, ...]  # ways to run it alone, the likeliest first
    is_certain: bool  # the bug was seen while it ran, so it can be named without a replay


def leads(repro: FailingFile, opt: Opt, reduction: FinishedReduction, work: Path) -> Iterator[PassSuspect]:
    """The crash reproducer is cheap and knows the pass's options. Dumps also serve where it is not written."""
    if kinds.of(repro.failure).stops_tool and (lead := _from_reproducer(repro, reduction, work)):
        yield lead
    yield from _from_dumps(repro, opt, reduction, work)


def _from_reproducer(repro: FailingFile, reduction: FinishedReduction, work: Path) -> PassSuspect | None:
    file = work / "reproducer.mlir"
    flags = (f"--mlir-pass-pipeline-crash-reproducer={file}", "--mlir-pass-pipeline-local-reproducer", probe.SERIAL)
    probe.run(repro, flags, reduction, work)
    if not file.exists() or not (found := dumps.split_reproducer(file.read_text("utf-8", "surrogateescape"))):
        return None
    ir, text = found
    try:
        passes = [part for part in parts.walk(pipeline.parse(text)) if part.kind is PartKind.PASS]
    except ReadError:
        return None
    return PassSuspect(passes[0].name, ir.encode(errors="surrogateescape"), (text,), False) if passes else None


def _from_dumps(repro: FailingFile, opt: Opt, reduction: FinishedReduction, work: Path) -> Iterator[PassSuspect]:
    failure, kind = repro.failure, kinds.of(repro.failure)
    longest = kind.wait(repro.bug)
    # A short wait nearly always ends in the pass that hangs, and the replay is waited for in full.
    tries = [(probe.DUMPS, wait) for wait in sorted({min(longest, _SHORTEST_HANG), longest})]
    if kind.stops_tool and not failure.signal and (flags := _dumps_of_failed_passes(repro, reduction, work)):
        tries.insert(0, (flags, longest))
    for flags, wait in tries:
        run, log = probe.run(repro, flags, reduction, work, wait)
        place = (
            _first_to_vary(log, repro, reduction, work)
            if kind.varies
            else kind.place_in_dumps(log, run, repro.bug, failure)
        )
        for depth, dump in enumerate([] if place is None else dumps.running_at(log, place)):
            name = dump.name.partition("{")[0]
            yield PassSuspect(name, dump.ir, pipelines(dump, repro.tool, opt, work), depth == 0 and wait == longest)
        if place is not None and wait == longest and dumps.running_at(log, place):
            return


def _dumps_of_failed_passes(repro: FailingFile, reduction: FinishedReduction, work: Path) -> tuple[str, ...]:
    """Flags that dump only the first pass that fails. To dump all takes ten times as long as a compiler runs."""
    log = probe.run(repro, ("--mlir-print-ir-after-failure", probe.SERIAL), reduction, work)[1]
    name = "".join(dumps.failed_passes(log)[:1])
    flags = (f"--mlir-print-ir-before={name}", f"--mlir-print-ir-after={name}", "--mlir-print-ir-module-scope")
    return (*flags, probe.SERIAL) if name else ()


def _first_to_vary(log: bytes, repro: FailingFile, reduction: FinishedReduction, work: Path) -> int:
    others = (probe.run(repro, probe.DUMPS, reduction, work)[1] for _ in range(_COMPARED_RUNS))
    if not (places := [place for other in others if (place := dumps.place_of_difference(log, other)) is not None]):
        raise CannotLocate(
            f"with threading off, each gives the same IR in {_COMPARED_RUNS + 1} runs: "
            "the cause is threading, or follows the passes"
        )
    return min(places)


def pipelines(dump: dumps.Dump, tool: Tool, opt: Opt, work: Path) -> tuple[str, ...]:
    """Ways to run a dump's pass alone, the likeliest first."""
    name, known = dump.name.partition("{")[0], stages.parsed(stages.of(tool)).left(PartKind.PASS, PartKind.FLAG)
    as_given = [parts.text(replace(part, words=(name,))) for part in known if part.name == name]
    nest = _nest(dump, opt, work)
    forms = dict.fromkeys([dump.name] if "{" in dump.name else [*as_given, name])
    return tuple("(".join([*nest, form]) + ")" * len(nest) for form in forms)


def _nest(dump: dumps.Dump, opt: Opt, work: Path) -> list[str]:
    """The names of the ops from the top down to the one that the pass ran on."""
    (source := work / "dump.mlir").write_bytes(dump.ir)
    try:
        if opt.run(source, work / "generic.mlir", [opt_tool.GENERIC]).ok:
            index = mlir.read(work / "generic.mlir").index
            for op in index.ops.values():
                if op.name == dump.op and (name_of(op) or "") == dump.symbol:
                    return [each.name for each in reversed([op, *index.ancestors(op)])]
    except ReadError:
        pass
    return list(dict.fromkeys(["builtin.module", dump.op]))
