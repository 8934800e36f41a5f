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
from reducer.diagnose.rewritten import table as workspaces
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.second_check import SecondCheck
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import InputError
from reducer.fix.handing_over import hand_over
from reducer.fix.loop import FixState
from reducer.fix.record import FixRecord, RecordedSearch
from reducer.fix.report import AppliedRewrite, Rejected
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


def try_each(record: FixRecord, workspace: ModelWorkspace, judge: ModelJudge, stuck: FixState) -> bool:
    """Hands over the first converted model that works, and says whether there was one."""
    users = workspace.users_oracle
    for route in of(users.format, users.tool):
        workspace.require_time()
        record.note(f"No rewrite makes the program work. We try another route: {route.summary}.")
        try:
            with (
                _converted(route, workspace, judge.inputs) as source,
                contextlib.closing(workspaces.workspace_for(source)) as converted,
            ):
                _fix_converted(record, route, converted, judge, SecondCheck(workspace, judge))
            return True
        except RouteIsClosed as reason:
            record.save_state(stuck)
            record.reject(Rejected("route", f"the route by {route.summary}", [], str(reason)))
    return False


def _fix_converted(
    record: FixRecord, route: Route, workspace: ModelWorkspace, of_original: ModelJudge, check: SecondCheck
) -> None:
    """The conversion may be wrong itself, so the result also has to satisfy the judge of the original."""
    judge = ModelJudge(workspace, workspace.original, like=of_original)
    if not judge.samples:
        raise RouteIsClosed(judge.why_not_compared)
    state = FixState(workspace.original, (), judge.verdict(workspace.original))
    if state.outcome.failure:
        record.note(f"The converted model's first failure: {labelled(state.outcome.failure)[:300]}")
        state = RecordedSearch(record, workspace, judge).run(state)
    outcome = state.outcome
    if outcome.passes:
        outcome = of_original.verdict_on_conversion(workspace, state.model)
    if not outcome.passes:
        raise RouteIsClosed(f"it still fails: {labelled(outcome.failure)}" if outcome.failure else outcome.reason)
    second = check.of_conversion(workspace, state.model)
    if second.objection:
        raise RouteIsClosed(second.objection)

    conversion = AppliedRewrite(record.report.failure, "route", f"a conversion to {route.summary}", python=route.python)
    record.save(route=route.summary, changes=[conversion, *state.changes])
    checked = f"{of_original.evidence}. {second.evidence}"
    if state.checked:
        checked += f". Against the converted model, {state.checked}"
    out = record.task.output.out.with_suffix(route.suffix)
    hand_over(record, workspace, judge, replace(state, checked=checked), out)


@contextlib.contextmanager
def _converted(route: Route, workspace: ModelWorkspace, inputs: Path | None) -> Iterator[Source]:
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
