"""Finds the step of a PyTorch tool, such as tracing or code generation, in which a bug arises.

The tool's row knows its steps (`TorchRunner.fault`). If the tool exports a model on its way, that model is kept too.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.outcome import Outcome
from oracles.spec import Tool
from oracles.tools.torch_runner import TorchRunner
from reducer.diagnose.locate import reduce_derived
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from reducer.stored.findings import FailingStep


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    oracle = reduction.oracle
    repro = reduction.repro
    runner = oracle.runner
    assert isinstance(runner, TorchRunner)

    def run_with(**options: object) -> Outcome:
        return reduction.ask("step", replace(oracle, runner=runner.with_options(**options)), repro)

    fault = runner.fault(run_with, repro.failure.stage)
    yield {"failing_step": FailingStep(*fault) if fault else None}

    exported = work / f"exported{runner.exports}"
    export_succeeds = bool(runner.exports) and repro.failure.stage != "export"
    if export_succeeds and run_with(save_to=str(exported)).shows_bug:
        if not oracle.kind.compares and repro.failure.is_before_data:
            # onnxruntime refuses the exported model, and may refuse a smaller part of it in the same way.
            onnxruntime = Tool(builtin="onnxruntime", python=repro.tool.python)
            reduce_derived.reduce(replace(repro, file=exported, inputs=None, tool=onnxruntime), reduction, "exported")
        yield {"exported": reduction.keep(exported, exported.name)}
    if not fault:
        raise CannotLocate("a run that stops at an earlier step fails in another way")
