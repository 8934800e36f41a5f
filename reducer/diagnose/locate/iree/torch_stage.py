"""For a PyTorch program under IREE: says whether the importer, the compiler or the runtime fails.

The failure records the stage in which it was seen, so this takes no further run.
"""

from collections.abc import Iterator
from pathlib import Path

from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import FinishedReduction
from reducer.stored.findings import FailingStep

# Wrong results belong to no stage, and so have the key "".
_BY_STAGE = {
    "": FailingStep("iree-turbine's importer, or IREE", "the program reaches them as it is, with no decompositions"),
    "import": FailingStep("iree-turbine's importer", "it fails before iree-compile starts"),
    "compile": FailingStep("IREE's compiler, or the MLIR that it is given", "the import succeeds"),
    "run": FailingStep("IREE", "the import and the compile succeed, and the module fails as it runs"),
}


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    yield {"failing_step": _BY_STAGE.get(reduction.repro.failure.stage)}
