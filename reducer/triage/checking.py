"""Gives one model its verdict, by the same first run and control that `reduce` makes."""

import contextlib
from dataclasses import replace
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.outcome import Outcome, failed_start, outside_fault
from oracles.process import End
from oracles.spec import Bug, Tool
from oracles.standalone import diagnostics
from oracles.standalone.failure import Failure
from oracles.tools import lookup as tools
from oracles.tools.base import DIRECT
from reducer import files
from reducer.diagnose import reproduce
from reducer.errors import InputError, UnknownDim
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.runs.service import Runs
from reducer.triage import confirming
from reducer.triage.models import ModelFile
from reducer.triage.tasks import Announce, Check, ModelVerdict, Survey, TaskPhase
from strategies import outline


def check(task: Check, memory: int, announce: Announce = lambda _: None) -> ModelVerdict:
    findings = []
    for number, tool in enumerate(task.tools):
        announce(TaskPhase.of(task, "Checking it"))
        findings.append(replace(_with_tool(task, tool, Runs(1, task.timeout, memory)), tool=number))
        if findings[-1].verdict in ("failed", "unreadable", "lost"):
            return findings[-1]
    return next((each for each in findings if each.verdict != "passed"), findings[0])


def inputs_of(model: ModelFile, bug: Bug, tool: Tool) -> Path | None:
    """The `.inputs.npz` beside a model, if we are the ones who run it."""
    is_run = tools.of(tool).runs_on_data(tool, kinds.asked_by(bug).compares)
    return path if is_run and (path := files.inputs_of(model.path)).is_file() else None


def _with_tool(task: Check, tool: Tool, runs: Runs) -> ModelVerdict:
    with contextlib.ExitStack() as stack:
        try:
            source = stack.enter_context(
                subject.opened(task.model.path, task.bug, tool, runs, inputs_of(task.model, task.bug, tool))
            )
            outcome, inputs = reproduce.first_outcome(source, DIRECT)
            finding = _read(outcome, source, task)
            if finding.verdict == "failed":
                finding = _confirmed(confirming.confirm(source, outcome, inputs), outcome, task)
            if finding.verdict in ("failed", "passed"):
                nodes = source.contents.outline()
                ops = sum(node.role == "op" for node in nodes)
                finding = replace(finding, ops=ops, traits=outline.traits_by_kind(nodes))
        except UnknownDim as error:
            dims = {name: size for name, size in tool.dims.items() if name != error.name}
            return _with_tool(task, replace(tool, dims=dims), runs)
        except InputError as error:
            return ModelVerdict(
                "unreadable", str(error).replace(str(task.model.path), task.model.path.name), is_lasting=False
            )
    return replace(finding, dims=tool.dims, seconds=round(outcome.run.seconds, 2))


def failed(failure: Failure, bug: Bug, task: Check | Survey) -> ModelVerdict:
    is_time_out = bug.is_unnamed and not kinds.of(failure).stops_tool
    return ModelVerdict("failed", failure=failure, limits=[task.timeout, task.memory] if is_time_out else None)


def _confirmed(seen: confirming.Sighting, first: Outcome, task: Check) -> ModelVerdict:
    if not seen.failure:
        return ModelVerdict(seen.verdict)
    lines = [each for each in diagnostics.messages(diagnostics.plain(first.run.stderr[:100_000])) if each.text]
    opening = [each for each in lines if each.is_error] or [each for each in lines if not each.is_diagnostic]
    return replace(
        failed(seen.failure, task.bug, task),
        verdict=seen.verdict,
        is_lasting=seen.verdict == "failed",
        needs_no_input=seen.needs_no_input,
        first_line=opening[0].text[:2000] if opening else "",
    )


def _read(outcome: Outcome, source: Source, task: Check) -> ModelVerdict:
    run, failure, limits = outcome.run, outcome.failure, [task.timeout, task.memory]
    if run.end is End.TIMED_OUT and task.bug.is_unnamed:
        return ModelVerdict("failed")
    if outcome.passes:
        return ModelVerdict("passed")
    if failure is None:
        reason = f"{outcome.reason[:1].upper()}{outcome.reason[1:]}."
        if run.end is not End.EXITED:
            flag = "--timeout" if run.end is End.TIMED_OUT else "--memory-limit"
            return ModelVerdict("untested", f"{reason} {flag} raises the limit.", limits=limits)
        if failed_start(run) or "No space left on device" in run.stderr:
            return ModelVerdict("lost", reason, is_lasting=False)
        return ModelVerdict("untested", reason, is_lasting=not outside_fault(run))
    # A file that the tool's own parser or verifier rejects is no bug of the tool's, unless the user says so.
    if not failure.signal and (task.bug.is_unnamed or not outcome.shows_bug):
        fault = source.validity.fault()
        if fault and (source.validity.is_truncated or failure.message[:200] in fault):
            return ModelVerdict("unreadable", fault.replace(str(task.model.path), task.model.path.name))
    return ModelVerdict("failed" if outcome.shows_bug else "other", failure=failure)
