"""Writes a fixed model with the files that go with it, and tries the command that runs it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oracles.tools.base import Placement
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.fix.loop import FixState
from reducer.fix.record import FixRecord
from reducer.fix.report import AppliedRewrite
from reducer.runs import pasted_line
from reducer.search.output import Output
from reducer.stored.findings import RunLine

_HEAD = "# The changes of `reducer fix`, as lines for your own script.\nimport torch\n"


def hand_over(record: FixRecord, workspace: ModelWorkspace, judge: ModelJudge, state: FixState, out: Path) -> None:
    """The model is saved first, since --max-time may end any later step."""
    output = record.task.output
    with output.owned.replacing(out) as partial:
        workspace.write(state.model, partial)
    remove_side_files(output)
    record.save(output=str(out), checked=state.checked, unfixed=[], caveat=workspace.caveat_of_file())
    if not record.report.route:
        record.save(changes=_with_python(workspace, state.changes))
    record.save(python_file=_write_python(record.report.changes, output))
    record.save(reference_seconds=judge.reference_seconds(state.model))
    record.save(command=_tried_command(workspace, out, judge.inputs, output))


def _with_python(workspace: ModelWorkspace, changes: Sequence[AppliedRewrite]) -> list[AppliedRewrite]:
    return [replace(each, python=workspace.in_python(each.rewrite, each.places)) for each in changes]


def _write_python(changes: Sequence[AppliedRewrite], output: Output) -> str | None:
    """Returns the path of the file, if there is anything to put in it."""
    blocks = [each.python for each in changes if each.python]
    if output.python and blocks:
        output.owned.write_text(output.python, "\n\n".join([_HEAD, *blocks]) + "\n")
        return str(output.python)
    if output.python:
        output.owned.remove(output.python)
    return None


def _tried_command(workspace: ModelWorkspace, out: Path, inputs: Path | None, output: Output) -> RunLine:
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
