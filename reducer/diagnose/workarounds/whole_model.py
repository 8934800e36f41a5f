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
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import InputError
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.runs.service import Question, Runs
from strategies.rewrites.base import Cure
from strategies.rewrites.table import CURES


@contextlib.contextmanager
def open_repro(repro: Path, bug: Bug, tool: Tool, runs: Runs) -> Iterator[ModelWorkspace]:
    """Opens a reduced model for rewriting, with the inputs that were saved beside it."""
    saved_inputs = files.inputs_of(repro)
    inputs = saved_inputs if saved_inputs.exists() else None
    with (
        subject.opened(repro, bug, replace(tool, dims={}), runs, inputs) as source,
        contextlib.closing(ModelWorkspace(source)) as workspace,
    ):
        yield workspace


def first_cure(repro: Path, original: Source) -> Cure | None:
    """The first cure with which the repro passes and keeps its results. None means only that none was seen to."""
    oracle = original.oracle
    with contextlib.suppress(InputError), open_repro(repro, oracle.bug, oracle.tool, original.runs) as workspace:
        inputs = next(workspace.source.data.input_sets())
        for cure in CURES:
            model = cure.apply(workspace.original, workspace.helpers)
            if model is None:
                continue
            with workspace.on_disk(model) as file:
                answer = original.runs.ask(Question("cure", oracle, replace(file, inputs=inputs))).answer
            if answer is Answer.PASSES and ModelJudge(workspace, workspace.original).keeps_results(model):
                return cure
    return None


@contextlib.contextmanager
def applied(name: str, original: Source) -> Iterator[Source | None]:
    """Opens the model with the named cure. Gives None if the cure does not apply or is not seen to keep the results."""
    cure = next((each for each in CURES if each.name == name), None)
    with contextlib.closing(ModelWorkspace(original)) as workspace:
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
