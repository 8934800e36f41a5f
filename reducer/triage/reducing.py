"""Reduces one member of a group, and makes its bundle."""

import shutil
from dataclasses import replace
from pathlib import Path

from reducer import files, report, subject
from reducer.attach import bundle
from reducer.errors import InputError, NotReproduced
from reducer.formats import table as formats
from reducer.progress import Progress
from reducer.reduce import session
from reducer.reduce.output import Output
from reducer.reduce.settings import Settings
from reducer.report import Report
from reducer.triage import checking, layout
from reducer.triage.tasks import Announce, Reduce, Repro, Step

_LARGEST_OUTLINE = 500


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
    announce(Step.of(task, "Making its bundle", kept=repro))
    try:
        made = bundle.make(out, None, task.folder / layout.BUNDLE)
    except (InputError, NotReproduced) as error:
        return replace(repro, problem=f"There is no bundle. {error}")
    return replace(repro, issue=(made.folder / "issue.md").read_text("utf-8"))


def _resumed(task: Reduce, out: Path, memory: int) -> tuple[Report, str | None]:
    model = task.model
    inputs = checking.inputs_of(model, task.bug, task.tool)

    def run(resume: bool) -> tuple[Report, str | None]:
        task.folder.mkdir(parents=True, exist_ok=True)
        settings = Settings(task.jobs, None, task.max_time, memory, file_only=task.file_only, resume=resume)
        return session.reduce(
            model.path, task.bug, task.tool, inputs, Output(model.path, out, None, inputs), settings, Progress()
        )

    try:
        if report.read(files.report_of(out)).resume:
            return run(resume=True)
    except (InputError, NotReproduced):
        pass  # there is nothing to take up
    if not (task.folder / layout.BUNDLE / "bundle.json").exists():  # a kill cut it short
        shutil.rmtree(task.folder / layout.BUNDLE, ignore_errors=True)
    return run(resume=False)
