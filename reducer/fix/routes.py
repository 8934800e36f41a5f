"""Other ways to the same tool: a model that no rewrite cures is converted to a format that the tool takes too."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.job import Attempt, Job
from oracles.kinds.error import read_errors
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.tools.torch_runner import TorchRunner
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import InputError
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.reports.summary import labelled
from reducer.runs.service import Question


class RouteIsClosed(Exception):
    """The model can't be converted. The text says why."""


@dataclass(frozen=True)
class Route:
    """A row of the table."""

    format: str  # that of the user's file
    tool: str  # the built-in tool that it leads to
    converter: str  # the built-in tool that writes the other format on its way
    suffix: str
    summary: str
    python: str  # The line that converts the model in the user's own script.


ROUTES = (
    Route(
        "PyTorch",
        "iree",
        "torch-onnx",
        ".onnx",
        "an ONNX model, made by torch.onnx.export",
        'with torch.no_grad():\n    torch.onnx.export(program, f="model.onnx", dynamo=True)',
    ),
)


def of(format: str, tool: Tool) -> list[Route]:
    return [route for route in ROUTES if (route.format, route.tool) == (format, tool.builtin) and not tool.transform]


@contextlib.contextmanager
def converted(route: Route, workspace: ModelWorkspace, inputs: Path | None) -> Iterator[Source]:
    """The original in the other format, opened under the user's tool. Raises `RouteIsClosed`."""
    users = workspace.users_oracle
    folder = workspace.work / route.converter
    file = folder / f"converted{route.suffix}"
    converter = Tool(builtin=route.converter, python=users.tool.python, trust_run_line=users.tool.trust_run_line)
    try:
        with users.under(converter, Bug()) as oracle, workspace.on_disk(workspace.original) as original:
            question = Question("route", oracle, replace(original, inputs=inputs))
            workspace.runs.perform(question, lambda job: _convert(oracle, job, file))
        tool = replace(users.tool, dims={})
        with subject.opened_under(users.under(tool, Bug(), formats.of(file).name), workspace.runs, file) as source:
            yield source
    except InputError as error:
        raise RouteIsClosed(str(error).rstrip(".")) from None


def _convert(oracle: Oracle, job: Job, file: Path) -> None:
    """The converter goes on to run what it has written. Only the user's tool has to get that right."""
    runner = oracle.runner
    assert isinstance(runner, TorchRunner)
    converter = runner.with_options(save_to=str(job.outputs / file.name))
    # The other format has no gradients, and some programs export only without them.
    attempt: Attempt = converter.after("import torch; torch.set_grad_enabled(False)").run(job)
    if not (job.outputs / file.name).exists():
        outcome = read_errors(oracle, attempt, job)
        raise RouteIsClosed(labelled(outcome.failure) if outcome.failure else outcome.reason)
    shutil.move(job.outputs, file.parent)
