"""The MLIR that a tool imports from a model, which is what its maintainers work on."""

from dataclasses import replace
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.tools.base import Job
from reducer.locate import reduce_derived
from reducer.locate.budget import Budget, Repro, Unavailable


def make(repro: Repro, budget: Budget, file: Path) -> Repro | None:
    """Imports the model to `file`, and reduces that further where compiling it shows the bug."""
    budget.require_time()
    runner = budget.oracle.runner
    run = runner.import_to_mlir(Job(repro.file.absolute(), None, file.parent, budget.limits()), file)
    if not (run and (tool := runner.as_command())):
        return None
    if not run.ok:
        budget.require_time()
        raise Unavailable("the importer itself fails, before any pass")
    start = replace(repro, file=file, tool=tool, inputs=None)
    if not shows_in_compiler(repro):
        return start
    if not (found := reduce_derived.reduce(start, budget, "imported")):
        raise Unavailable("compiling the imported MLIR does not show the bug")
    return replace(found, bug=repro.bug)


def shows_in_compiler(repro: Repro) -> bool:
    return not kinds.of(repro.failure).compares and repro.failure.stage != "run"
