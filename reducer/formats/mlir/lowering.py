"""Gets the IR that the failing pass is given, from one run of the user's `*-opt` command with IR dumps."""

from dataclasses import replace

from oracles import dumps
from oracles.oracle import Oracle
from oracles.programs import is_opt
from oracles.standalone import stack
from reducer.formats.candidate import scratch
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs
from strategies.base import ReadError
from strategies.mlir import printer, reader
from strategies.mlir.ir import Module

_SECONDS = 120
_FLAGS = (
    "--mlir-print-ir-before-all",
    "--mlir-print-ir-module-scope",
    "--mlir-disable-threading",
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
    "--mlir-print-local-scope",
)


def before_failing_pass(oracle: Oracle, runs: Runs, module: Module) -> Module | None:
    """The IR as the crashing pass gets it. None unless the command is an `*-opt` that crashes after its first pass.

    This is only for crashes, which are bugs on any valid IR. An error may be the right answer to what an earlier pass
    wrote, so that the bug lies in that earlier pass.
    """
    words = oracle.tool.command
    if not (words and is_opt(words[0])):
        return None
    given = {word.lstrip("-").partition("=")[0] for word in words}
    dumping = replace(oracle.tool, command=(*words, *(flag for flag in _FLAGS if flag.lstrip("-") not in given)))
    with scratch(".mlir") as file, oracle.under(dumping) as probe:
        printer.show(module).write(file)
        run = runs.perform(Question("dumps", probe, OnDisk(file), seconds=_SECONDS), probe.run).run
    log = run.stderr.encode() if stack.fatal_signal(run.status) else b""
    if log.count(b"IR Dump Before") < 2:
        return None
    running = dumps.running_at(log, len(log))
    if not running:
        return None
    try:
        return reader.parse(running[0].ir)
    except ReadError:
        return None
