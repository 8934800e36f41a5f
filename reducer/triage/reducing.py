"""Reduces one member of a group, and makes its bundle."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

from oracles import deadline
from reducer import files
from reducer.attach import bundle
from reducer.diagnose.reducing import one_bug, resume
from reducer.diagnose.reducing.task import Task
from reducer.diagnose.reproduce import reproduce
from reducer.diagnose.rest import RemainingModel, Stuck
from reducer.errors import InputError, NotReproduced
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.owned import InTheWay
from reducer.reduce import session
from reducer.runs.service import Runs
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
    seconds = task.max_time and task.max_time - task.seconds_spent
    settings = Settings(task.jobs, max_time=seconds, memory=memory, file_only=task.file_only)
    announce(TaskPhase.of(task, "Reducing it", seconds))
    try:
        result, text = _searched(task, settings)
    except InputError as error:  # A full disk, say, may be over by the next run.
        return GroupRepro(problem=str(error), is_lasting=False, seconds=time.monotonic() - settings.started)
    except (NotReproduced, deadline.OutOfTime) as error:
        if time.monotonic() >= settings.deadline:
            return GroupRepro(problem=_OUT_OF_TIME, is_out_of_time=True)
        return GroupRepro(problem=str(error), seconds=time.monotonic() - settings.started)
    repro = GroupRepro(out.name, "", result, text, seconds=time.monotonic() - settings.started)
    announce(TaskPhase.of(task, "Drawing its repro", kept=repro))
    nodes = subject.outline_of(out, task.tool)
    repro = replace(repro, outline=tuple(nodes) if len(nodes) <= _LARGEST_OUTLINE else ())
    if formats.of(out).can_be_rewritten and not task.file_only:
        announce(TaskPhase.of(task, "Looking for its cure", _CURE_SECONDS, kept=repro))
        repro = replace(repro, cure=_cure(task, result, memory))
    announce(TaskPhase.of(task, "Making its bundle", kept=repro))
    try:
        made = bundle.make(out, None, task.folder / layout.BUNDLE)
    except (InputError, NotReproduced) as error:
        return replace(repro, problem=f"There is no bundle. {error}")
    return replace(repro, issue=(made.folder / "issue.md").read_text("utf-8"))


@contextlib.contextmanager
def opened(task: Reduce | Explain, runs: Runs) -> Iterator[tuple[Source, Source]]:
    """The model, and what is left of it without the task's cut."""
    inputs = checking.inputs_of(task.model, task.bug, task.tool)
    with (
        subject.opened(task.model.path, task.bug, task.tool, runs, inputs) as original,
        contextlib.ExitStack() as stack,
    ):
        try:
            rest = stack.enter_context(contextlib.closing(RemainingModel(original, task.cut))) if task.cut else None
        except Stuck as reason:
            raise NotReproduced(f"Its other blockers can't be cut out: {reason}.") from None
        yield original, stack.enter_context(rest.opened(original.oracle.bug)) if rest else original


def _cure(task: Reduce, result: Report, memory: int) -> str:
    from reducer.fix import cures  # which imports onnx

    settings = Settings(task.jobs, max_time=_CURE_SECONDS, memory=memory)
    try:
        with deadline.enforced(settings.deadline):
            return cures.of_repro(task.out, result.bug, result.tool, settings)
    except deadline.OutOfTime:
        return ""


def _searched(task: Reduce, settings: Settings) -> tuple[Report, str | None]:
    """An unfinished search is taken up. If that fails, a fresh one gets the time that is left."""
    try:
        if report.read(files.report_of(task.out)).resume:
            return _search(task, replace(settings, resume=True))
    except InTheWay:
        raise
    except (InputError, NotReproduced):
        if time.monotonic() >= settings.deadline and files.report_of(task.out).exists():
            raise
    return _search(task, settings)


def _search(task: Reduce, settings: Settings) -> tuple[Report, str | None]:
    model = task.model.path
    inputs = checking.inputs_of(task.model, task.bug, task.tool)
    output = group_folder.repro_output(model, task.out, inputs)
    if not task.cut:
        return session.reduce(model, task.bug, task.tool, inputs, output, settings, Progress())
    output.require_free(is_resumed=settings.resume, locates=not settings.file_only)
    with deadline.enforced(settings.deadline):
        return _of_rest(task, Task(model, inputs, output, settings, Progress(), settings.runs()))


def _of_rest(task: Reduce, own: Task) -> tuple[Report, str | None]:
    earlier = resume.unfinished(own.output) if own.settings.resume else None
    with opened(task, own.runs) as (_, source), contextlib.ExitStack() as stack:
        start = (
            stack.enter_context(resume.taken_up(source, earlier, own)) if earlier else reproduce(source, own.settings)
        )
        reduced = one_bug.reduce(start, own, Remainder(cut=list(task.cut), input=own.fingerprint, bug=task.bug))
    return reduced.report, reduced.text
