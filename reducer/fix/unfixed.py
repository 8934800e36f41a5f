"""Reduces each bug that `fix` could not get past, so that the user has a repro to report."""

from dataclasses import replace
from pathlib import Path

from oracles import deadline
from oracles.spec import Bug, Tool
from oracles.tools import lookup as tools
from reducer.diagnose.reducing import all_bugs
from reducer.diagnose.reducing.bug_list import BugList
from reducer.diagnose.reducing.first_bug import FirstBugSearch
from reducer.diagnose.reducing.one_bug import Reduced
from reducer.diagnose.reducing.task import ReductionTask
from reducer.errors import InputError, NotReproduced
from reducer.fix.report import Unfixed
from reducer.formats.base import Source
from reducer.reports.summary import labelled
from reducer.search.output import Output
from reducer.terminal.progress import Progress


def require_free_names(fix_task: ReductionTask) -> None:
    """Refuses to start if a file of the user's lies where the first repro would go."""
    _output(fix_task, fix_task.file, None).require_free(is_resumed=False, locates=False)


def repros(fix_task: ReductionTask, file: Path, bug: Bug, tool: Tool, inputs: Path | None) -> list[Unfixed]:
    """The bugs of `file`, which is the model with the changes that did help. Empty if none could be reduced."""
    if not tools.of(tool).runs_on_data(tool, bug.mismatch):
        inputs = None
    if inputs:
        # The inputs already give every dimension its size.
        tool = replace(tool, dims={})
    # Every bug is wanted, but only as a file: the time is better spent on the next bug than on locating this one.
    settings = replace(fix_task.settings, all=True, file_only=True, resume=False)
    output = _output(fix_task, file, inputs)
    task = ReductionTask(file, inputs, output, settings, Progress(), settings.runs())

    def add_other_bugs(first: Reduced, source: Source) -> Reduced:
        bug_list = BugList.starting_with(first, source, task)
        all_bugs.add_to(bug_list, source, task)
        return bug_list.first or first

    try:
        # Unlike the search for a fix, a reduction needs the usual grace after the deadline, for its last check.
        with output.claimed(task.progress.note), deadline.enforced(settings.deadline):
            output.require_free(is_resumed=False, locates=False)
            report = FirstBugSearch(task, bug, [tool]).reduce(then=add_other_bugs).report
    except (NotReproduced, InputError, deadline.OutOfTime):
        return []
    listed = [Unfixed(labelled(each.failure), str(output.out.with_name(each.repro))) for each in report.bugs]
    return listed or [Unfixed(report.summary, report.output)]


def _output(fix_task: ReductionTask, file: Path, inputs: Path | None) -> Output:
    out = fix_task.output.out
    return Output(file, out.with_suffix(f".unfixed{out.suffix}"), None, inputs, is_side_file=True)
