"""For `reduce --all` and triage: what cures a repro, which is cheap to find out."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.deadline import OutOfTime
from oracles.spec import Bug, Tool
from reducer import files
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import InputError
from reducer.fix.loop import Fixer, FixState
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.runs.service import Question, Runs
from reducer.search.settings import Settings
from strategies.rewrites.base import Cure
from strategies.rewrites.table import CURES


@contextlib.contextmanager
def _workspace_for(repro: Path, bug: Bug, tool: Tool, runs: Runs) -> Iterator[ModelWorkspace]:
    inputs = files.inputs_of(repro) if files.inputs_of(repro).exists() else None
    with (
        subject.opened(repro, bug, replace(tool, dims={}), runs, inputs) as source,
        contextlib.closing(ModelWorkspace(source)) as workspace,
    ):
        yield workspace


def of_repro(repro: Path, bug: Bug, tool: Tool, settings: Settings) -> str:
    """In words, or nothing."""
    with contextlib.suppress(InputError, OutOfTime), _workspace_for(repro, bug, tool, settings.runs()) as workspace:
        judge = ModelJudge(workspace, workspace.original)
        if not judge.samples:
            return ""
        state = Fixer(workspace, judge, settings).run(
            FixState(workspace.original, (), judge.verdict(workspace.original))
        )
        said = (f"{each.where[0].split()[0]}: {each.summary}" if each.where else each.summary for each in state.changes)
        return "; ".join(said) if state.outcome.passes else ""
    return ""


def of_whole_model(repro: Path, original: Source) -> Cure | None:
    """The first under which the repro passes, and keeps its results."""
    oracle, runs = original.oracle, original.runs
    with contextlib.suppress(InputError), _workspace_for(repro, oracle.bug, oracle.tool, runs) as workspace:
        inputs = next(workspace.source.data.input_sets())
        for cure in CURES:
            if model := cure.apply(workspace.original, workspace.helpers):
                with workspace.on_disk(model) as file:
                    passes = runs.ask(Question("cure", oracle, replace(file, inputs=inputs))).passes
                if passes and ModelJudge(workspace, workspace.original).keeps_results(model):
                    return cure
    return None


@contextlib.contextmanager
def applied(name: str, original: Source) -> Iterator[Source | None]:
    """The model with that cure, opened. None if it does not apply, or is not seen to keep the results."""
    cure = next((each for each in CURES if each.name == name), None)
    with contextlib.closing(ModelWorkspace(original)) as workspace:
        model = cure.apply(workspace.original, workspace.helpers) if cure else None
        if not (model and ModelJudge(workspace, workspace.original).keeps_results(model)):
            yield None
            return
        oracle, inputs = original.oracle.under(original.oracle.tool), original.opening.inputs
        with workspace.on_disk(model) as file, subject.opened_under(oracle, original.runs, file.file, inputs) as source:
            yield source
