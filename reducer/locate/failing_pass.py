"""Finds the pass in which a bug shows, and the IR just before it, by running the command with MLIR's own probes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import dumps, placeholders, process
from oracles import opt as opt_tool
from oracles.environment import Environment, unwrapped
from oracles.kinds import table as kinds
from oracles.opt import Opt
from oracles.process import Run
from oracles.programs import runs_passes
from oracles.spec import Tool
from reducer import copies
from reducer.locate import stages
from reducer.locate.budget import Budget, Repro, Unavailable
from strategies.base import ReadError
from strategies.command import parts, pipeline
from strategies.command.parts import Kind
from strategies.mlir import reader as mlir
from strategies.mlir.symbols import name_of

_SERIAL = "--mlir-disable-threading"
_DUMPS = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-print-ir-module-scope", _SERIAL)
_LARGEST_LOG_KB = 1 << 19
_SHORTEST_HANG = 1.0


@dataclass(frozen=True)
class Lead:
    """A pass that may be the failing one."""

    name: str
    ir: bytes
    pipelines: tuple[str, ...]  # ways to run it alone, the likeliest first
    is_certain: bool  # the bug was seen while it ran, so it can be named without a replay


def leads(repro: Repro, opt: Opt, budget: Budget, work: Path) -> Iterator[Lead]:
    """The crash reproducer is cheap and knows the pass's options. Dumps also serve where it is not written."""
    if kinds.of(repro.failure).stops_tool and (lead := _from_reproducer(repro, budget, work)):
        yield lead
    yield from _from_dumps(repro, opt, budget, work)


def _from_reproducer(repro: Repro, budget: Budget, work: Path) -> Lead | None:
    file = work / "reproducer.mlir"
    flags = (f"--mlir-pass-pipeline-crash-reproducer={file}", "--mlir-pass-pipeline-local-reproducer", _SERIAL)
    _probe(repro, flags, budget, work)
    if not file.exists() or not (found := dumps.split_reproducer(file.read_text("utf-8", "surrogateescape"))):
        return None
    ir, text = found
    try:
        passes = [part for part in parts.walk(pipeline.parse(text)) if part.kind is Kind.PASS]
    except ReadError:
        return None
    return Lead(passes[0].name, ir.encode(errors="surrogateescape"), (text,), False) if passes else None


def _from_dumps(repro: Repro, opt: Opt, budget: Budget, work: Path) -> Iterator[Lead]:
    failure, hang = repro.failure, repro.bug.hang
    # A short wait nearly always ends in the pass that hangs, and the replay is waited for in full.
    for wait in [None] if hang is None else sorted({min(hang, _SHORTEST_HANG), hang}):
        run, log = _probe(repro, _DUMPS, budget, work, wait)
        if len(log) >= _LARGEST_LOG_KB << 10:
            raise Unavailable("the IR dumps of the run are over 512 MB")
        place = kinds.of(failure).place_in_dumps(log, run, repro.bug, failure)
        for depth, dump in enumerate([] if place is None else dumps.running_at(log, place)):
            name = dump.name.partition("{")[0]
            known = stages.parsed(stages.of(repro.tool)).left(Kind.PASS, Kind.FLAG)
            as_given = [parts.text(replace(part, words=(name,))) for part in known if part.name == name]
            nest = _nest(dump, opt, work)
            forms = dict.fromkeys([dump.name] if "{" in dump.name else [*as_given, name])
            pipelines = tuple("(".join([*nest, form]) + ")" * len(nest) for form in forms)
            yield Lead(name, dump.ir, pipelines, depth == 0 and wait == hang)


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


def _probe(
    repro: Repro, flags: tuple[str, ...], budget: Budget, work: Path, seconds: float | None = None
) -> tuple[Run, bytes]:
    """Run the tool with more flags for each stage that runs passes. Its standard error can be long."""
    budget.require_time()
    env, log, outputs = budget.oracle.env, work / "log", work / "out"
    outputs.mkdir(exist_ok=True)
    probed = [[*words, *(f for f in flags if f not in words and runs_passes(words))] for words in stages.of(repro.tool)]
    tool = stages.replaced(repro.tool, probed)
    with copies.private(repro.file) as file:
        budget.oracle.runs.add()
        run = process.run(
            [env.bash, "-c", f'ulimit -f {_LARGEST_LOG_KB}; exec "$@" 2>"$0"', log, *_argv(tool, file, outputs, env)],
            replace(budget.limits(), seconds=seconds) if seconds else budget.limits(),
            cwd=env.cwd,
            env=env.variables(TMPDIR=str(work), LLVM_DISABLE_SYMBOLIZATION="1"),
        )
    return run, log.read_bytes()


def _argv(tool: Tool, file: Path, outputs: Path, env: Environment) -> list[str]:
    if tool.shell is not None:
        return [str(env.bash), "-o", "pipefail", "-c", placeholders.fill_shell(tool.shell, file, outputs)]
    program, *arguments = placeholders.fill_command(tool.command, file, outputs)
    return [str(unwrapped(env.program(program))), *arguments]
