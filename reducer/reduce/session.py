"""One `reduce` command, from the user's file to its report. It starts afresh, or resumes a run that was stopped.

A *cure* is one change to the whole model, such as a newer opset. If one ends the first bug, `--all` goes on from the
cured model, and so does not list each of the other bugs that the same change ends.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles import deadline
from oracles.errors import InputError
from oracles.spec import Bug, Tool
from oracles.tools.predicate import Predicate
from reducer.diagnose import attempts
from reducer.diagnose.reducing import all_bugs, one_bug, resume
from reducer.diagnose.reducing.bug_list import BugList
from reducer.diagnose.reducing.first_bug import FirstBugSearch
from reducer.diagnose.reducing.one_bug import Reduced
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.walk import Ending, WalkEnd
from reducer.errors import CannotTell, NotReproduced, Untrusted
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.formats.pasted import Reading
from reducer.runs.service import Runs
from reducer.search.output import Output
from reducer.search.settings import Settings
from reducer.stored.report import Report
from reducer.terminal.progress import Progress
from reducer.wording import counted


def reduce(
    file: Path,
    bug: Bug | Callable[[Path], bool],
    tool: Tool,
    inputs: Path | None,
    output: Output,
    settings: Settings,
    progress: Progress,
    runs: Runs | None = None,
) -> tuple[Report, str | None]:
    """Returns the report, and the repro's text if that is short. `runs` is for a caller with limits of its own."""
    formats.require_known(settings.skip)
    runner = None
    if callable(bug):
        if settings.all:
            raise InputError("A function can't tell one bug from another, so it can't find them all. Name a tool.")
        runner = Predicate(bug)
        bug = Bug(test=runner.name)
    if bug.is_measured:
        # Our other runs would be in the timings.
        settings = replace(settings, jobs=1)
    task = ReductionTask(file, inputs, output, settings, progress, runs or settings.runs())
    with output.claimed(progress.note), _within_max_time(settings):
        output.require_free(is_resumed=settings.resume, locates=not settings.file_only)
        bug, tool = subject.with_placeholders(bug, tool, file)
        search = FirstBugSearch(task, bug, attempts.tools(file, bug, tool, progress), runner)
        earlier = _report_to_resume(task)
        try:
            reduced = _run(search, earlier)
        except Untrusted as doubt:
            if not progress.agrees(f"{file} may come from a stranger: {doubt.why}.\nRun it all the same?"):
                raise
            trusted_tools = [replace(each, trust_run_line=True) for each in search.tools]
            reduced = _run(replace(search, tools=trusted_tools), earlier)
    return reduced.report, reduced.text


@contextlib.contextmanager
def _within_max_time(settings: Settings) -> Iterator[None]:
    try:
        with deadline.enforced(settings.deadline):
            yield
    except deadline.OutOfTime:
        raise CannotTell(
            "--max-time ran out before a repro was verified. Give it more time, with --resume to go on from here."
        ) from None


def _report_to_resume(task: ReductionTask) -> Report | None:
    if not task.settings.resume:
        return None
    earlier = resume.unfinished(task.output)
    if earlier is None and task.settings.all:
        earlier = resume.with_more_bugs(task.output)
    if earlier is None:
        task.progress.note("There is nothing to resume, so this run starts afresh.")
    return earlier


def _run(search: FirstBugSearch, earlier: Report | None) -> Reduced:
    if earlier:
        return _resume(search, earlier)
    return search.reduce(then=partial(_add_other_bugs, search.task))


def _resume(search: FirstBugSearch, earlier: Report) -> Reduced:
    """Opens the file with the tool and the reading of the earlier run, and goes on where that stopped."""
    task = search.task
    same_tools = (each for each in search.tools if attempts.label(each) == attempts.label(earlier.tool))
    tool = next(same_tools, search.tools[0])
    with subject.readings(task.file, search.bug) as readings:
        same_readings = (each for each in readings if search.describe(each) == earlier.reading)
        with search.opened(next(same_readings, Reading(task.file)), tool) as source:
            if earlier.remainder:
                return _resume_walk(task, source, earlier)
            with resume.taken_up(source, earlier, task) as start:
                task.progress.note(f"Resuming: {start.failure.summary}")
                reduced = one_bug.reduce(start, task)
            return _add_other_bugs(task, reduced, source)


def _resume_walk(task: ReductionTask, source: Source, earlier: Report) -> Reduced:
    remainder = earlier.remainder
    assert remainder
    resume.require_unchanged(source.oracle, replace(earlier, bug=remainder.bug), task, remainder.input, None)
    task.progress.note(f"Resuming, with {counted(len(remainder.cut), 'op')} already removed from the model.")
    with _with_cure(remainder.cure, source) as cured:
        bug_list = BugList(task, source.oracle.bug, earlier)
        all_bugs.add_to(bug_list, cured or source, task)
    if not bug_list.first:
        raise NotReproduced(f"The bug does not show in what is left of the model. {bug_list.remainder.text}")
    return bug_list.first


def _add_other_bugs(task: ReductionTask, first: Reduced, source: Source) -> Reduced:
    """With `--all`, returns `first` with the list of all bugs in its report."""
    if not task.settings.all:
        return first
    bug_list = BugList.starting_with(first, source, task)
    try:
        name, summary = _find_cure(task, first, source)
        with _with_cure(name, source) as cured:
            if cured:
                task.progress.note(f"This bug goes away with {summary}. We look for other bugs with that change made.")
                bug_list.record_cure(name, summary)
            all_bugs.add_to(bug_list, cured or source, task.without_resume())
    except deadline.OutOfTime:
        bug_list.record_end(WalkEnd(Ending.OUT_OF_TIME))
    return bug_list.first or first


def _find_cure(task: ReductionTask, first: Reduced, source: Source) -> tuple[str, str]:
    """The name and the summary of a cure for the first bug. Both are empty if there is none, or none is wanted."""
    wants_cure = formats.of(task.file).has_quick_cures and not (
        task.settings.lists_each or first.report.bug.is_measured
    )
    if not (wants_cure and first.report.finished):
        return "", ""
    # This imports onnx, which is slow and which other formats do not need.
    from reducer.diagnose.workarounds import whole_model

    cure = whole_model.first_cure(first.output.out, source)
    return (cure.name, cure.summary) if cure else ("", "")


def _with_cure(name: str, source: Source) -> contextlib.AbstractContextManager[Source | None]:
    if not name:
        return contextlib.nullcontext()
    from reducer.diagnose.workarounds import whole_model

    return whole_model.applied(name, source)
