"""Gets the MLIR that a compiler imports from an ONNX or PyTorch repro, which is what its maintainers work on."""

from dataclasses import replace
from pathlib import Path

from oracles.kinds import table as kinds
from reducer.diagnose.locate import reduce_derived
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction


def make(repro: FailingFile, reduction: FinishedReduction, work: Path) -> FailingFile | None:
    """Imports the repro, and reduces the MLIR further if compiling it shows the bug. None for a tool with no import."""
    runner = reduction.oracle.runner
    file = work / "imported.mlir"
    import_run = reduction.probe("import", repro, lambda job: runner.import_to_mlir(job, file))
    compiler = runner.as_command() if import_run else None
    if import_run is None or compiler is None:
        return None
    if not import_run.ok:
        raise CannotLocate("the importer itself fails, before any pass")
    imported = replace(repro, file=file, tool=compiler, inputs=None)
    if not shows_in_compiler(repro):
        return imported
    reduced = reduce_derived.reduce(imported, reduction, "imported")
    if reduced is None:
        raise CannotLocate("compiling the imported MLIR does not show the bug")
    return replace(reduced, bug=repro.bug)


def shows_in_compiler(repro: FailingFile) -> bool:
    """Whether compiling is enough to see the bug, with no run of the compiled program."""
    return not kinds.of(repro.failure).compares and repro.failure.stage != "run"
