"""Reduces one member of a group, and makes its bundle."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reducer import files
from reducer.attach import bundle
from reducer.errors import InputError, NotReproduced
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.reduce import one_bug, resume, session
from reducer.reduce.task import Task
from reducer.reports import report
from reducer.reports.report import Remainder, Report
from reducer.runs.service import Runs
from reducer.search.output import Output
from reducer.search.reproduce import reproduce
from reducer.search.rest import Rest, Stuck
from reducer.search.settings import Settings
from reducer.terminal.progress import Progress
from reducer.triage import checking, layout
from reducer.triage.tasks import Announce, Explain, Reduce, Repro, Step

_LARGEST_OUTLINE = 500
_CURE_SECONDS = 30


def reduce(task: Reduce, memory: int, announce: Announce = lambda _: None) -> Repro:
    out = task.folder / f"repro{formats.of(task.model.path).suffixes[0]}"
    announce(Step.of(task, "Reducing it", task.max_time))
    try:
        result, text = _resumed(task, out, memory)
    except (InputError, NotReproduced) as error:
        # A full disk, say, may be over by the next run.
        return Repro(problem=str(error), is_lasting=isinstance(error, NotReproduced))
    repro = Repro(out.name, "", result, text)
    announce(Step.of(task, "Drawing its repro", kept=repro))
    nodes = subject.outline_of(out, task.tool)
    repro = replace(repro, outline=tuple(nodes) if len(nodes) <= _LARGEST_OUTLINE else ())
    if formats.of(out).can_be_rewritten and not task.file_only:
        from reducer.fix import cures  # which imports onnx

        announce(Step.of(task, "Looking for its cure", _CURE_SECONDS, kept=repro))
        settings = Settings(task.jobs, max_time=_CURE_SECONDS, memory=memory)
        repro = replace(repro, cure=cures.of_repro(out, result.bug, result.tool, settings))
    announce(Step.of(task, "Making its bundle", kept=repro))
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
            rest = stack.enter_context(contextlib.closing(Rest(original, task.cut))) if task.cut else None
        except Stuck as reason:
            raise NotReproduced(f"Its other blockers can't be cut out: {reason}.") from None
        yield original, stack.enter_context(rest.opened(original.oracle.bug)) if rest else original


def _of_rest(task: Reduce, own: Task) -> tuple[Report, str | None]:
    earlier = resume.unfinished(own.output) if own.settings.resume else None
    with opened(task, own.runs) as (_, source), contextlib.ExitStack() as stack:
        start = (
            stack.enter_context(resume.taken_up(source, earlier, own)) if earlier else reproduce(source, own.settings)
        )
        reduced = one_bug.reduce(start, own, Remainder(cut=list(task.cut), input=own.fingerprint, bug=task.bug))
    return reduced.report, reduced.text


def _resumed(task: Reduce, out: Path, memory: int) -> tuple[Report, str | None]:
    model = task.model
    inputs = checking.inputs_of(model, task.bug, task.tool)

    def run(resume: bool) -> tuple[Report, str | None]:
        task.folder.mkdir(parents=True, exist_ok=True)
        settings = Settings(task.jobs, None, task.max_time, memory, file_only=task.file_only, resume=resume)
        output = Output(model.path, out, None, inputs)
        if task.cut:
            return _of_rest(task, Task(model.path, inputs, output, settings, Progress(), settings.runs()))
        return session.reduce(model.path, task.bug, task.tool, inputs, output, settings, Progress())

    try:
        if report.read(files.report_of(out)).resume:
            return run(resume=True)
    except (InputError, NotReproduced):
        pass  # there is nothing to take up
    if not (task.folder / layout.BUNDLE / "bundle.json").exists():  # a kill cut it short
        shutil.rmtree(task.folder / layout.BUNDLE, ignore_errors=True)
    return run(resume=False)
