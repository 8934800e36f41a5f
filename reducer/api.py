"""The Python API. The `reduce` command is a thin layer over it."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles.errors import InputError, MissingTool
from oracles.predicate import Predicate
from oracles.spec import Bug, Tool
from reducer import files, report, resume, subject
from reducer.errors import NotReproduced
from reducer.followup import steps as followup
from reducer.formats import tables
from reducer.output import Output
from reducer.progress import Progress
from reducer.record import Record, Result
from reducer.reduction import Reduction, Settings

PathLike = str | os.PathLike[str]
__all__ = ["Bug", "InputError", "NotReproduced", "Result", "Tool", "reduce_file"]


def reduce_file(
    file: PathLike,
    bug: Bug | Callable[[Path], bool] | None = None,
    tool: Tool | None = None,
    *,
    output: PathLike | None = None,
    report_path: PathLike | None = None,
    inputs: PathLike | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    max_time: float | None = None,
    skip: Sequence[str] = (),
    file_only: bool = False,
    resume: bool = False,
) -> Result:
    """Reduce `file`, and write the repro and its report. `docs/api.md` has the details."""
    if callable(bug):
        jobs = jobs or 1  # it need not be safe to call from threads
    settings = Settings(cores() if jobs is None else jobs, timeout, max_time, None, tuple(skip), file_only, resume)
    out, json, given = (None if path is None else Path(path) for path in (output, report_path, inputs))
    return reduce_with(Path(file), bug or Bug(), tool or Tool(), out, json, given, settings, Progress())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def reduce_with(
    file: Path, bug: Bug | Callable[[Path], bool], tool: Tool,
    out: Path | None, json: Path | None, inputs: Path | None, settings: Settings, progress: Progress,
) -> Result:  # fmt: skip
    if settings.jobs < 1 or not all(
        limit is None or limit > 0 for limit in (settings.timeout, settings.max_time, settings.memory, settings.tries)
    ):
        raise InputError("-j, --timeout, --max-time, --tries and --memory-limit take positive numbers.")
    tables.require_known(settings.skip)
    files.require_readable(file)
    output = Output(file, out, json, inputs)
    with resume.locked(output.out), _reproduced(file, bug, tool, output, inputs, settings, progress) as reduction:
        record, extra = Record(file, inputs, reduction), dict[str, Any]()
        reduction.on_change = record.checkpoint
        try:
            reduction.run()
            for fields in followup.run(reduction, settings, progress):
                extra |= fields
        except (KeyboardInterrupt, InputError, OSError):
            if reduction.saved:
                with contextlib.suppress(InputError, OSError):  # a full disk, say
                    record.finish(extra)
                progress.note(f"Stopped. The best so far is in {output.out}, and --resume goes on from it.")
            raise
        return record.finish(extra)


@contextlib.contextmanager
def _reproduced(
    file: Path, bug: Bug | Callable[[Path], bool], tool: Tool,
    output: Output, inputs: Path | None, settings: Settings, progress: Progress,
) -> Iterator[Reduction]:  # fmt: skip
    """A reduction whose first run has shown the bug. For ONNX with no tool named, each is tried in turn."""
    runner = None
    if callable(bug):
        runner = Predicate(bug)
        bug = Bug(test=runner.name)
    bug, tool = subject.with_placeholders(bug, tool, file)
    tools = subject.tools_to_try(bug, tool, files.is_onnx(file))
    earlier = resume.earlier(output) if settings.resume else None
    if settings.resume and not earlier:
        progress.note("There is nothing to resume, so this run starts afresh.")
    if earlier:
        tools = [each for each in tools if _label(each) == _label(report.tool_of(earlier.report))] or tools[:1]
    if len(tools) > 1:
        settings = replace(settings, tries=settings.tries or 1)
    misses: list[tuple[Tool, Exception]] = []
    for tool in tools:
        with contextlib.ExitStack() as stack:
            work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True)))
            try:
                opened, data = output.copied_to(work / "earlier", earlier.report) if earlier else (file, inputs)
                source = subject.open_source(opened, bug, tool, work, data, runner)
                stack.callback(source.close)
                output.require_apart([opened.parent / name for name in source.companions])
                reduction = Reduction(source, output, settings, progress, work)
                if earlier:
                    resume.require_same(earlier, resume.fingerprint(file, inputs), source.oracle)
                failure = reduction.take_up(earlier) if earlier else reduction.reproduce()
            except (NotReproduced, MissingTool) as error:
                if len(tools) == 1:
                    raise
                misses.append((tool, error))
                continue
            if len(tools) > 1:
                progress.note(f"{_label(tool)} shows the bug.")
            taken = "No bug was named, so this one is taken" if bug.is_unnamed else "The bug"
            progress.note(f"{'Resuming' if earlier else taken}: {failure.summary}")
            yield reduction
            return
    kind = NotReproduced if any(isinstance(error, NotReproduced) for _, error in misses) else InputError
    raise kind("\n".join(["No built-in tool shows the bug.", *(f"{_label(t)}: {e}" for t, e in misses)]))


def _label(tool: Tool) -> str:
    return " ".join([f"--with {tool.builtin}", *(f"--compile-flag={flag}" for flag in tool.compile_flags)])
