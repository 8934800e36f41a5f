"""One reduction, step by step: open, reproduce, search, locate, report."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles.errors import InputError, MissingTool
from oracles.spec import Bug, Tool
from oracles.tools.predicate import Predicate
from reducer import files, fingerprint, subject
from reducer.errors import NotReproduced
from reducer.formats import table as formats
from reducer.locate import steps
from reducer.locate.budget import Budget
from reducer.progress import Progress
from reducer.reduce import resume
from reducer.reduce.journal import Journal
from reducer.reduce.output import Output
from reducer.reduce.record import Record
from reducer.reduce.reproduce import Reproduced, reproduce
from reducer.reduce.search import search
from reducer.reduce.settings import Settings
from reducer.report import Report


def reduce(
    file: Path, bug: Bug | Callable[[Path], bool], tool: Tool, inputs: Path | None,
    output: Output, settings: Settings, progress: Progress,
) -> tuple[Report, str | None]:  # fmt: skip
    """The report, and the repro's text where that is short."""
    formats.require_known(settings.skip)
    with files.locked(output.out), _reproduced(file, bug, tool, output, inputs, settings, progress) as start:
        journal = Journal(output, progress, start.trials.oracle.runs, settings.started)
        if (earlier := start.earlier) and earlier.resume:
            started, missed = settings.started - earlier.seconds, set(earlier.resume.missed)
            journal = replace(journal, started=started, history=earlier.history, missed=missed)
        record, located = Record(file, inputs, start, journal), dict[str, Any]()
        journal.on_change = record.checkpoint
        try:
            best = search(start, journal, settings)
            for fields in () if settings.file_only else steps.run(Budget(start, best, journal, settings)):
                located |= fields
        except (KeyboardInterrupt, InputError, OSError):
            if journal.best:
                with contextlib.suppress(InputError, OSError):  # a full disk, say
                    record.finish(located)
                progress.note(f"Stopped. The best so far is in {output.out}, and --resume goes on from it.")
            raise
        return record.finish(located)


@contextlib.contextmanager
def _reproduced(
    file: Path, bug: Bug | Callable[[Path], bool], tool: Tool,
    output: Output, inputs: Path | None, settings: Settings, progress: Progress,
) -> Iterator[Reproduced]:  # fmt: skip
    """With no tool named, each built-in one is tried in turn."""
    runner = None
    if callable(bug):
        runner = Predicate(bug)
        bug = Bug(test=runner.name)
    bug, tool = subject.with_placeholders(bug, tool, file)
    tools = subject.tools_to_try(bug, tool, formats.of(file).name)
    earlier = resume.unfinished(output) if settings.resume else None
    if settings.resume and not earlier:
        progress.note("There is nothing to resume, so this run starts afresh.")
    if earlier:
        tools = [each for each in tools if _label(each) == _label(earlier.tool)] or tools[:1]
    if len(tools) > 1:
        settings = replace(settings, tries=settings.tries or 1)
    misses: list[tuple[Tool, Exception]] = []
    for tool in tools:
        with contextlib.ExitStack() as stack:
            work = stack.enter_context(files.work_folder())
            try:
                opened, data = output.copied_to(work / "earlier", bool(earlier.inputs)) if earlier else (file, inputs)
                source = stack.enter_context(subject.opened(opened, bug, tool, data, runner))
                output.require_apart([opened.parent / name for name in source.companions])
                if earlier:
                    start = resume.resumed(source, earlier, "+".join(fingerprint.of_files([file, inputs])), settings)
                else:
                    start = reproduce(source, settings)
            except (NotReproduced, MissingTool) as error:
                if len(tools) == 1:
                    raise
                misses.append((tool, error))
                continue
            if len(tools) > 1:
                progress.note(f"{_label(tool)} shows the bug.")
            taken = "No bug was named, so this one is taken" if bug.is_unnamed else "The bug"
            progress.note(f"{'Resuming' if earlier else taken}: {start.failure.summary}")
            yield start
            return
    kind = NotReproduced if any(isinstance(error, NotReproduced) for _, error in misses) else InputError
    raise kind("\n".join(["No built-in tool shows the bug.", *(f"{_label(t)}: {e}" for t, e in misses)]))


def _label(tool: Tool) -> str:
    return " ".join([f"--with {tool.builtin}", *(f"--compile-flag={flag}" for flag in tool.compile_flags)])
