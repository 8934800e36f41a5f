"""The MLIR that IREE imports from an ONNX model, which is what its maintainers work on."""

from dataclasses import replace
from pathlib import Path

from oracles.iree import Iree
from oracles.runner import Job
from oracles.spec import Tool
from reducer.followup import again
from reducer.followup.budget import Budget, Unavailable
from reducer.followup.minimal import Repro


def compiling(runner: Iree, repro: Repro) -> Tool:
    """`--with iree` as the one command that compiles MLIR."""
    output = "/dev/null" if repro.bug.emits is None else "-"
    command = ("iree-compile", "{}", *runner.flags, "-o", output)
    return Tool(command=command, python=repro.tool.python, opt_tool=repro.tool.opt_tool)


def make(runner: Iree, repro: Repro, budget: Budget, file: Path) -> Repro:
    """Imports the model to `file`, and reduces that further where compiling it shows the bug."""
    if repro.failure.stage == "import":
        raise Unavailable("the importer itself fails, before any pass")
    budget.require_time()
    if not runner.import_onnx(Job(repro.file.absolute(), None, file.parent, budget.limits()), file).run.ok:
        budget.require_time()
        raise Unavailable("the model can't be imported")
    start = replace(repro, file=file, tool=compiling(runner, repro), inputs=None)
    if not shows_in_compiler(repro):
        return start
    if not (found := again.reduce(start, budget, "imported")):
        raise Unavailable("the imported MLIR does not show the bug")
    return replace(found, bug=repro.bug)


def shows_in_compiler(repro: Repro) -> bool:
    return not repro.bug.mismatch and repro.failure.stage != "run"
