"""The step within a PyTorch tool at which the bug arises, and the model that the tool made on its way."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.outcome import Outcome
from oracles.spec import Tool
from oracles.tools.torch_runner import TorchRunner
from reducer.diagnose.locate import reduce_derived
from reducer.diagnose.locate.finished import CannotLocate, Fields, FinishedReduction
from reducer.stored.findings import FailingStep

_OF_IREE = {
    "": FailingStep("iree-turbine's importer, or IREE", "the program reaches them as it is, with no decompositions"),
    "import": FailingStep("iree-turbine's importer", "it fails before iree-compile starts"),
    "compile": FailingStep("IREE's compiler, or the MLIR that it is given", "the import succeeds"),
    "run": FailingStep("IREE", "the import and the compile succeed, and the module fails as it runs"),
}


def find(reduction: FinishedReduction, work: Path) -> Iterator[Fields]:
    oracle, repro, runner = reduction.oracle, reduction.repro, reduction.oracle.runner
    if not isinstance(runner, TorchRunner):
        yield {"failing_step": _OF_IREE.get(repro.failure.stage)}
        return
    file = work / f"exported{runner.exports}"

    def ask(**options: object) -> Outcome:
        return reduction.ask("step", replace(oracle, runner=runner.with_options(**options)), repro)

    fault = runner.fault(ask, repro.failure.stage)
    yield {"failing_step": fault and FailingStep(*fault)}
    if runner.exports and repro.failure.stage != "export" and ask(save_to=str(file)).shows_bug:
        if not oracle.kind.compares and repro.failure.is_before_data:  # an error of onnxruntime's, which may need less
            alone = replace(repro, file=file, inputs=None, tool=Tool(builtin="onnxruntime", python=repro.tool.python))
            reduce_derived.reduce(alone, reduction, "exported")
        yield {"exported": reduction.keep(file, file.name)}
    if not fault:
        raise CannotLocate("a run that stops at an earlier step fails in another way")
