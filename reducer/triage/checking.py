"""Gives one model of a zoo its verdict, in the form that triage stores. `reducer.diagnose.confirm` makes the runs."""

from dataclasses import replace
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from oracles.spec import Bug, Tool
from oracles.standalone import diagnostics
from oracles.standalone.failure import Failure
from oracles.tools import lookup as tools
from reducer import files
from reducer.diagnose.confirm.confirmation import confirm
from reducer.diagnose.confirm.verdicts import Confirmation, Reason
from reducer.errors import InputError, UnknownDim
from reducer.formats import subject
from reducer.runs.service import Runs
from reducer.triage.models import ModelFile
from reducer.triage.tasks import Announce, Check, ModelVerdict, StoredVerdict, Survey, TaskPhase
from strategies import outline

# The word that triage.json and the cache have for each verdict of the oracle and, for COULD_NOT_TEST, each reason.
STORED_VERDICTS: dict[Verdict | Reason, StoredVerdict] = {
    Verdict.SAME_BUG: "failed",
    Verdict.NO_BUG: "passed",
    Verdict.OTHER_FAILURE: "other",
    Reason.SHOWED_ONCE: "once",
    Reason.LIKE_EMPTY_PROGRAM: "like empty",
    Reason.INVALID_FILE: "unreadable",
    Reason.TIME_LIMIT: "untested",
    Reason.MEMORY_LIMIT: "untested",
    Reason.OUTSIDE_FAULT: "untested",
    Reason.INCONCLUSIVE: "untested",
    Reason.TOOL_CANNOT_RUN: "lost",
}
# With these reasons, the next run of triage checks the model again.
_MAY_CHANGE = (Reason.SHOWED_ONCE, Reason.LIKE_EMPTY_PROGRAM, Reason.OUTSIDE_FAULT, Reason.TOOL_CANNOT_RUN)
_FLAG_OF_LIMIT = {Reason.TIME_LIMIT: "--timeout", Reason.MEMORY_LIMIT: "--memory-limit"}


def check(task: Check, memory: int, announce: Announce = lambda _: None) -> ModelVerdict:
    """Try the task's tools in turn, until one shows the bug or there is no point in trying another."""
    findings = []
    for number, tool in enumerate(task.tools):
        announce(TaskPhase.of(task, "Checking it"))
        finding = replace(_check_with(task, tool, Runs(1, task.timeout, memory)), tool=number)
        if finding.verdict in ("failed", "unreadable", "lost"):
            return finding
        findings.append(finding)
    return next((each for each in findings if each.verdict != "passed"), findings[0])


def inputs_of(model: ModelFile, bug: Bug, tool: Tool) -> Path | None:
    """The `.inputs.npz` beside a model, if there is one and the tool runs the model on data."""
    path = files.inputs_of(model.path)
    runs_on_data = tools.of(tool).runs_on_data(tool, kinds.asked_by(bug).needs_a_run)
    return path if runs_on_data and path.is_file() else None


def failed(failure: Failure, bug: Bug, task: Check | Survey) -> ModelVerdict:
    """The verdict for a failure. A time-out keeps its limits, since under others the model may pass."""
    is_time_out = bug.is_unnamed and not kinds.of(failure).stops_tool
    return ModelVerdict("failed", failure=failure, limits=[task.timeout, task.memory] if is_time_out else None)


def _check_with(task: Check, tool: Tool, runs: Runs) -> ModelVerdict:
    inputs = inputs_of(task.model, task.bug, tool)
    try:
        with subject.opened(task.model.path, task.bug, tool, runs, inputs) as source:
            confirmation = confirm(source)
            finding = _as_stored(confirmation, task)
            # Groups are told apart by comparing the ops of models that fail with those of models that pass.
            if confirmation.verdict in (Verdict.SAME_BUG, Verdict.NO_BUG):
                nodes = source.contents.outline()
                ops = sum(node.role == "op" for node in nodes)
                finding = replace(finding, ops=ops, traits=outline.traits_by_kind(nodes))
    except UnknownDim as error:
        # A --dim is given for the whole zoo, and need not fit every model.
        dims = {name: size for name, size in tool.dims.items() if name != error.name}
        return _check_with(task, replace(tool, dims=dims), runs)
    except InputError as error:
        return ModelVerdict("unreadable", _without_folder(str(error), task.model), is_lasting=False)
    return replace(finding, dims=tool.dims, seconds=round(confirmation.first.run.seconds, 2))


def _as_stored(confirmation: Confirmation, task: Check) -> ModelVerdict:
    reason = confirmation.reason
    finding = ModelVerdict(
        STORED_VERDICTS[reason or confirmation.verdict],
        failure=confirmation.failure,
        # A machine that was too noisy may be quiet next time.
        is_lasting=reason not in _MAY_CHANGE and not (reason and confirmation.first.measurement),
        needs_no_input=confirmation.needs_no_input,
    )
    if confirmation.verdict in (Verdict.NO_BUG, Verdict.OTHER_FAILURE):
        return finding
    if confirmation.failure:
        limits = failed(confirmation.failure, task.bug, task).limits
        return replace(finding, limits=limits, first_line=_first_line(confirmation.first))
    if reason is Reason.INVALID_FILE:
        return replace(finding, reason=_without_folder(confirmation.detail, task.model))
    sentence = f"{confirmation.detail[:1].upper()}{confirmation.detail[1:]}."
    if reason in _FLAG_OF_LIMIT:
        advice = f"{_FLAG_OF_LIMIT[reason]} raises the limit."
        return replace(finding, reason=f"{sentence} {advice}", limits=[task.timeout, task.memory])
    return replace(finding, reason=sentence)


def _first_line(outcome: Outcome) -> str:
    """The first error that the tool printed, or else its first line that is no warning or note."""
    stderr = diagnostics.plain(outcome.run.stderr[:100_000])
    messages = [each for each in diagnostics.messages(stderr) if each.text]
    errors = [each for each in messages if each.is_error]
    plain_lines = [each for each in messages if not each.is_diagnostic]
    best = errors or plain_lines
    return best[0].text[:2000] if best else ""


def _without_folder(text: str, model: ModelFile) -> str:
    """The cache also serves a copy of the model in another folder, so a stored text names only the file."""
    return text.replace(str(model.path), model.path.name)
