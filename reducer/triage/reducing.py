"""Reduces one model of a group of models that fail alike, and makes the bundle to attach to an issue.

If the model has other bugs in front of the group's, the task's `cut` lists their ops, which are removed first.
"""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

from oracles import deadline
from oracles.kinds import table as kinds
from reducer import files
from reducer.attach import bundle
from reducer.diagnose.reducing import one_bug, resume
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.remaining import RemainingModel, Stuck
from reducer.diagnose.reproduce import reproduce
from reducer.errors import InputError, NotReproduced
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.owned import InTheWay
from reducer.reduce import session
from reducer.runs.service import Runs, patience
from reducer.search.settings import Settings
from reducer.stored import report
from reducer.stored.report import Remainder, Report
from reducer.terminal.progress import Progress
from reducer.triage import checking, group_folder, layout
from reducer.triage.tasks import Announce, Explain, GroupRepro, Reduce, TaskPhase

_LARGEST_OUTLINE = 500
_CURE_SECONDS = 30
_OUT_OF_TIME = "--max-time ran out before a repro was verified. With a larger one, the next run tries again."


def reduce(task: Reduce, memory: int, announce: Announce = lambda _: None) -> GroupRepro:
    out = task.out
    seconds = task.max_time - task.seconds_spent if task.max_time else None
    settings = Settings(task.jobs, max_time=seconds, memory=memory, file_only=task.file_only)
    announce(TaskPhase.of(task, "Reducing it", seconds))
    try:
        result, text = _resume_or_search(task, settings)
    except InputError as error:
        # The cause, such as a full disk, may be gone by the next run, so this result is not cached.
        return GroupRepro(problem=str(error), is_lasting=False, seconds=time.monotonic() - settings.started)
    except (NotReproduced, deadline.OutOfTime) as error:
        if time.monotonic() >= settings.deadline:
            return GroupRepro(problem=_OUT_OF_TIME, is_out_of_time=True)
        return GroupRepro(problem=str(error), seconds=time.monotonic() - settings.started)
    repro = GroupRepro(file=out.name, report=result, text=text, seconds=time.monotonic() - settings.started)

    # --max-time is for the search, so the steps below have only the limits of one run.
    runs = Runs(1, _time_limit(task), memory)
    announce(TaskPhase.of(task, "Drawing its repro", kept=repro))
    nodes = subject.outline_of(out, task.tool, runs)
    if len(nodes) <= _LARGEST_OUTLINE:
        repro = replace(repro, outline=tuple(nodes))
    if formats.of(out).has_quick_cures and not task.file_only:
        announce(TaskPhase.of(task, "Looking for its cure", _CURE_SECONDS, kept=repro))
        repro = replace(repro, cure=_cure(task, result, memory))
    announce(TaskPhase.of(task, "Making its bundle", kept=repro))
    try:
        made = bundle.make(out, None, task.folder / layout.BUNDLE, runs=runs)
    except (InputError, NotReproduced) as error:
        return replace(repro, problem=f"There is no bundle. {error}")
    return replace(repro, issue=(made.folder / "issue.md").read_text("utf-8"))


def _time_limit(task: Reduce) -> float:
    """The user's limit for one run. A run that is to show a hang has to outlast that hang."""
    return patience(kinds.asked_by(task.bug).wait(task.bug), task.timeout)


@contextlib.contextmanager
def opened(task: Reduce | Explain, runs: Runs) -> Iterator[tuple[Source, Source]]:
    """Yields the whole model, and the model without the ops in the task's `cut`."""
    inputs = checking.inputs_of(task.model, task.bug, task.tool)
    with subject.opened(task.model.path, task.bug, task.tool, runs, inputs) as original:
        if not task.cut:
            yield original, original
            return
        try:
            remaining = RemainingModel(original, task.cut)
        except Stuck as reason:
            raise NotReproduced(f"We could not remove the ops of its other bugs: {reason}.") from None
        with contextlib.closing(remaining), remaining.opened(original.oracle.bug) as source:
            yield original, source


def _cure(task: Reduce, result: Report, memory: int) -> str:
    """What `fix` does to make the repro work, in words. Empty if it finds nothing in a short time."""
    # This imports onnx, which is slow and which other formats do not need.
    from reducer.fix import cures

    timeout = task.timeout if task.timeout < _CURE_SECONDS else None
    settings = Settings(task.jobs, timeout, max_time=_CURE_SECONDS, memory=memory)
    try:
        with deadline.enforced(settings.deadline):
            return cures.of_repro(task.out, result.bug, result.tool, settings)
    except deadline.OutOfTime:
        return ""


def _resume_or_search(task: Reduce, settings: Settings) -> tuple[Report, str | None]:
    """An unfinished search is resumed. If that fails, a fresh one gets the time that is left."""
    report_file = files.report_of(task.out)
    try:
        if report.read(report_file).resume:
            return _search(task, replace(settings, resume=True))
    except InTheWay:
        raise
    except (InputError, NotReproduced):
        if time.monotonic() >= settings.deadline and report_file.exists():
            raise
    return _search(task, settings)


def _search(task: Reduce, settings: Settings) -> tuple[Report, str | None]:
    model = task.model.path
    inputs = checking.inputs_of(task.model, task.bug, task.tool)
    output = group_folder.repro_output(model, task.out, inputs)
    # The time limit is not put in the settings, where it would also replace the far shorter one of each candidate.
    runs = Runs(settings.jobs, _time_limit(task), settings.memory, settings.deadline)
    if not task.cut:
        return session.reduce(model, task.bug, task.tool, inputs, output, settings, Progress(), runs)
    output.require_free(is_resumed=settings.resume, locates=not settings.file_only)
    with deadline.enforced(settings.deadline):
        return _search_without_cut_ops(task, ReductionTask(model, inputs, output, settings, Progress(), runs))


def _search_without_cut_ops(task: Reduce, reduction: ReductionTask) -> tuple[Report, str | None]:
    earlier = resume.unfinished(reduction.output) if reduction.settings.resume else None
    with opened(task, reduction.runs) as (_, source), contextlib.ExitStack() as stack:
        if earlier:
            start = stack.enter_context(resume.taken_up(source, earlier, reduction))
        else:
            start = reproduce(source, reduction.settings)
        remainder = Remainder(cut=list(task.cut), input=reduction.fingerprint, bug=task.bug)
        reduced = one_bug.reduce(start, reduction, remainder)
    return reduced.report, reduced.text
