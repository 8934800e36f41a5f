"""Writes a fixed model with the files that go with it, and tries the command that runs it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oracles.tools.base import Placement
from reducer.diagnose.rewritten.workspace import Model, ModelWorkspace
from reducer.fix.report import AppliedRewrite
from reducer.runs import pasted_line
from reducer.search.output import Output
from reducer.stored.findings import RunLine

_HEAD = "# The changes of `reducer fix`, as lines for your own script.\nimport torch\n"


def write_model(workspace: ModelWorkspace, model: Model, output: Output, out: Path) -> None:
    with output.owned.replacing(out) as partial:
        workspace.write(model, partial)


def with_python(workspace: ModelWorkspace, changes: Sequence[AppliedRewrite]) -> list[AppliedRewrite]:
    return [replace(each, python=workspace.in_python(each.rewrite, each.places)) for each in changes]


def write_python(changes: Sequence[AppliedRewrite], output: Output) -> str | None:
    """Returns the path of the file, if there is anything to put in it."""
    blocks = [each.python for each in changes if each.python]
    if output.python and blocks:
        output.owned.write_text(output.python, "\n\n".join([_HEAD, *blocks]) + "\n")
        return str(output.python)
    if output.python:
        output.owned.remove(output.python)
    return None


def tried_command(workspace: ModelWorkspace, out: Path, inputs: Path | None, output: Output) -> RunLine:
    """The shell line that compiles the model at `out` and, if the tool can, runs it on a copy of `inputs`."""
    oracle = workspace.oracle
    is_fed = inputs is not None and oracle.runner.needs_inputs
    if inputs and is_fed:
        output.owned.copy(inputs, output.inputs)
    at = Placement(str(out), str(output.inputs) if is_fed else None, str(output.script), oracle.env.spelled)
    output.save_script(oracle.runner.replay(at).script)
    return pasted_line.tried_to_pass(workspace.runs, oracle, at)


def remove_side_files(output: Output) -> None:
    for path in filter(None, (output.inputs, output.script, output.python)):
        output.owned.remove(path)
