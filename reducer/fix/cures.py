"""Finds out what would cure a repro. That is cheap, since a repro is small, and triage reports it for each group."""

from pathlib import Path

from oracles.deadline import OutOfTime
from oracles.spec import Bug, Tool
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.workarounds import whole_model
from reducer.errors import InputError
from reducer.fix.loop import Fixer, FixState
from reducer.fix.report import AppliedRewrite
from reducer.search.settings import Settings


def of_repro(repro: Path, bug: Bug, tool: Tool, settings: Settings) -> str:
    """The changes with which the repro works, in words. Empty if none were found."""
    try:
        with whole_model.open_repro(repro, bug, tool, settings.runs()) as workspace:
            judge = ModelJudge(workspace, workspace.original)
            if not judge.samples:
                return ""
            start = FixState(workspace.original, (), judge.verdict(workspace.original))
            end = Fixer(workspace, judge, settings).run(start)
    except (InputError, OutOfTime):
        return ""
    return "; ".join(map(_in_words, end.changes)) if end.outcome.passes else ""


def _in_words(change: AppliedRewrite) -> str:
    if not change.where:
        return change.summary
    op = change.where[0].split()[0]
    return f"{op}: {change.summary}"
