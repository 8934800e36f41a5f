"""Reduces one member of a group, and makes its bundle."""

import shutil
from dataclasses import replace

from reducer import api, files, report, subject
from reducer.attach import bundle
from reducer.errors import InputError, NotReproduced
from reducer.progress import Progress
from reducer.record import Result
from reducer.reduction import Settings
from reducer.triage import checking, layout
from reducer.triage.tasks import Reduce, Repro

_KEPT_FIELDS = ("sha256", "finished", "runs", "seconds", "before", "after", "history", "failure", "summary", "rate",
                "caveat", "failing_pass", "paste", "output")  # fmt: skip
_LARGEST_OUTLINE = 500


def reduce(task: Reduce, memory: int) -> Repro:
    try:
        result = _resumed(task, memory)
    except (InputError, NotReproduced) as error:
        # A full disk, say, may be over by the next run.
        return Repro(problem=str(error), is_lasting=isinstance(error, NotReproduced))
    nodes = subject.outline_of(result.output, task.tool)
    repro = Repro(
        result.output.name, "", {key: result.report.get(key) for key in _KEPT_FIELDS}, result.text, None,
        tuple(nodes) if len(nodes) <= _LARGEST_OUTLINE else (),
    )  # fmt: skip
    try:
        made = bundle.make(result.output, None, task.folder / layout.BUNDLE)
    except (InputError, NotReproduced) as error:
        return replace(repro, problem=f"There is no bundle. {error}")
    return replace(repro, issue=(made.folder / "issue.md").read_text("utf-8"))


def _resumed(task: Reduce, memory: int) -> Result:
    model = task.model
    out = task.folder / f"repro{'.onnx' if model.is_onnx else '.mlir'}"
    inputs = checking.inputs_of(model, task.bug, task.tool)

    def run(resume: bool) -> Result:
        task.folder.mkdir(parents=True, exist_ok=True)
        settings = Settings(task.jobs, None, task.max_time, memory, file_only=task.file_only, resume=resume)
        return api.reduce_with(model.path, task.bug, task.tool, out, None, inputs, settings, Progress())

    try:
        if report.read(files.report_of(out)).get("resume"):
            return run(resume=True)
    except (InputError, NotReproduced):
        pass  # there is nothing to take up
    if not (task.folder / layout.BUNDLE / "bundle.json").exists():  # a kill cut it short
        shutil.rmtree(task.folder / layout.BUNDLE, ignore_errors=True)
    return run(resume=False)
