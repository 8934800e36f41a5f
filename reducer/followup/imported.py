"""The MLIR that IREE imports from an ONNX model, which is what its maintainers work on."""

import itertools
from dataclasses import replace
from pathlib import Path

from oracles.command import run_program
from oracles.iree import Iree
from oracles.runner import Job
from oracles.spec import Tool
from reducer.followup import again, stages
from reducer.followup.budget import Budget, Unavailable
from reducer.followup.minimal import Repro


def compiling(runner: Iree, repro: Repro) -> Tool:
    """`--with iree` as the one command that compiles MLIR."""
    output = "/dev/null" if repro.bug.emits is None else "-"
    command = ("iree-compile", "{}", *runner.flags, "-o", output)
    return Tool(command=command, python=repro.tool.python, opt_tool=repro.tool.opt_tool)


def make(repro: Repro, budget: Budget, file: Path) -> Repro | None:
    """Imports the model to `file`, and reduces that further where compiling it shows the bug.

    None if the tool is not IREE's importer and then its compiler.
    """
    oracle = budget.reduction.oracle
    job = Job(repro.file.absolute(), None, file.parent, budget.limits())
    if isinstance(oracle.runner, Iree):
        budget.require_time()
        run, tool = oracle.runner.import_onnx(job, file).run, compiling(oracle.runner, repro)
    elif split := _split(repro.tool):
        budget.require_time()
        (importer, *flags), tool = split
        run = run_program(oracle.env.program(importer), [str(job.file), *flags, "-o", str(file)], job, oracle.env)
    else:
        return None
    if not run.ok:
        budget.require_time()
        raise Unavailable("the importer itself fails, before any pass")
    start = replace(repro, file=file, tool=tool, inputs=None)
    if not shows_in_compiler(repro):
        return start
    if not (found := again.reduce(start, budget, "imported")):
        raise Unavailable("compiling the imported MLIR does not show the bug")
    return replace(found, bug=repro.bug)


def shows_in_compiler(repro: Repro) -> bool:
    return not repro.bug.mismatch and repro.failure.stage != "run"


def _split(tool: Tool) -> tuple[list[str], Tool] | None:
    """A shell line's importer with its flags, and its compiler as a tool of its own."""
    found = stages.of(tool)
    if [Path(words[0]).name for words in found] != ["iree-import-onnx", "iree-compile"]:
        return None
    importing, compiler = ([word for word in words if word != "{}"] for words in found)
    between = "-"
    if "-o" in importing[:-1]:
        at = importing.index("-o")
        between, importing = importing[at + 1], importing[:at] + importing[at + 2 :]
    pairs = itertools.pairwise(compiler)
    command = (compiler[0], "{}", *(word for before, word in pairs if word != between or before == "-o"))
    return importing, Tool(command=command, python=tool.python, opt_tool=tool.opt_tool)
