"""The MLIR that a tool imports from a model, which is what its maintainers work on."""

from dataclasses import replace
from pathlib import Path

from oracles.kinds import table as kinds
from reducer.diagnose.locate import reduce_derived
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction


def make(repro: FailingFile, reduction: FinishedReduction, file: Path) -> FailingFile | None:
    """Imports the model to `file`, and reduces that further where compiling it shows the bug."""
    runner = reduction.oracle.runner
    run = reduction.probe("import", repro, lambda job: runner.import_to_mlir(job, file))
    if not (run and (tool := runner.as_command())):
        return None
    if not run.ok:
        raise CannotLocate("the importer itself fails, before any pass")
    start = replace(repro, file=file, tool=tool, inputs=None)
    if not shows_in_compiler(repro):
        return start
    if not (found := reduce_derived.reduce(start, reduction, "imported")):
        raise CannotLocate("compiling the imported MLIR does not show the bug")
    return replace(found, bug=repro.bug)


def shows_in_compiler(repro: FailingFile) -> bool:
    return not kinds.of(repro.failure).compares and repro.failure.stage != "run"
