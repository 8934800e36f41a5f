"""Tries the cures of a whole ONNX model as workarounds.

A cure is one change to all of a model that keeps its results, such as an upgrade of its opset. The cures themselves
are in `strategies/rewrites/table.py`. This module imports onnx, so import it only where it is needed.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.outcome import Answer
from oracles.spec import Bug, Tool
from reducer import files
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.onnx.workspace import OnnxWorkspace
from reducer.diagnose.workarounds import table
from reducer.diagnose.workarounds.case import WorkaroundCase, WorkaroundResult
from reducer.errors import InputError
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.runs.service import Question, Runs
from strategies.onnx.model import Model
from strategies.rewrites.base import Cure
from strategies.rewrites.table import CURES


@contextlib.contextmanager
def open_repro(repro: Path, bug: Bug, tool: Tool, runs: Runs) -> Iterator[OnnxWorkspace]:
    """Opens a reduced model for rewriting, with the inputs that were saved beside it."""
    saved_inputs = files.inputs_of(repro)
    inputs = saved_inputs if saved_inputs.exists() else None
    with (
        subject.opened(repro, bug, replace(tool, dims={}), runs, inputs) as source,
        contextlib.closing(OnnxWorkspace(source)) as workspace,
    ):
        yield workspace


def search(case: WorkaroundCase) -> Iterator[WorkaroundResult]:
    """Tries each cure that applies on `case.file`, which is a repro of `case.source`.

    A result has the cure's name in the table of cures as its `name`, and the cure's summary as its `line`.
    """
    oracle = case.oracle
    try:
        with open_repro(case.file, oracle.bug, oracle.tool, case.source.runs) as workspace:
            inputs = next(workspace.source.data.input_sets())
            for cure in CURES:
                model = cure.apply(workspace.original, workspace.helpers)
                if model is not None:
                    yield _attempt(cure, model, inputs, workspace, case)
    except InputError as error:
        yield WorkaroundResult("the cures of the whole model", "", Answer.CANT_TELL, str(error))


def _attempt(
    cure: Cure, cured: Model, inputs: Path | None, workspace: OnnxWorkspace, case: WorkaroundCase
) -> WorkaroundResult:
    with workspace.on_disk(cured) as file:
        outcome = workspace.runs.ask(Question("cure", case.oracle, replace(file, inputs=inputs)))
    result = case.result_of(cure.name, cure.summary, outcome)
    if result.works and not ModelJudge(workspace, workspace.original).keeps_results(cured):
        reason = "the tool accepts the changed model, but its results were not seen to be the original's"
        return replace(result, answer=Answer.CANT_TELL, reason=reason)
    return result


def first_cure(repro: Path, original: Source) -> Cure | None:
    """The first cure with which the repro passes and keeps its results. None means only that none was seen to."""
    result = table.CURES.first_that_works(WorkaroundCase(repro, original, original.oracle))
    return _cure_named(result.name) if result else None


def _cure_named(name: str) -> Cure | None:
    return next((cure for cure in CURES if cure.name == name), None)


@contextlib.contextmanager
def applied(name: str, original: Source) -> Iterator[Source | None]:
    """Opens the model with the named cure. Gives None if the cure does not apply or is not seen to keep the results."""
    cure = _cure_named(name)
    with contextlib.closing(OnnxWorkspace(original)) as workspace:
        model = cure.apply(workspace.original, workspace.helpers) if cure else None
        if model is None or not ModelJudge(workspace, workspace.original).keeps_results(model):
            yield None
            return
        oracle = original.oracle.under(original.oracle.tool)
        with (
            workspace.on_disk(model) as file,
            subject.opened_under(oracle, original.runs, file.file, original.opening.inputs) as source,
        ):
            yield source
