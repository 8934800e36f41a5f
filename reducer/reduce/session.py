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
from reducer.formats.pasted import Reading
from reducer.locate import steps
from reducer.locate.budget import Budget
from reducer.progress import Progress
from reducer.reduce import attempts, resume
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
            record.try_run_line()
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
    """Each reading of the file is tried in turn, and with no tool named, each tool."""
    runner = None
    if callable(bug):
        runner = Predicate(bug)
        bug = Bug(test=runner.name)
    bug, tool = subject.with_placeholders(bug, tool, file)
    tools = attempts.tools(file, bug, tool, progress)
    earlier = resume.unfinished(output) if settings.resume else None
    if settings.resume and not earlier:
        progress.note("There is nothing to resume, so this run starts afresh.")
    if earlier:
        tools = [each for each in tools if attempts.label(each) == attempts.label(earlier.tool)] or tools[:1]
    misses = attempts.Misses(file)
    with attempts.readings(file, bug) as readings:
        for reading, tool in ((r, each) for r in ([Reading(file)] if earlier else readings) for each in tools):
            is_guess = len(tools) > 1 or reading.must_parse or reading.must_verify
            with contextlib.ExitStack() as stack:
                work, opened, data = stack.enter_context(files.work_folder()), reading.file, inputs
                try:
                    if earlier:
                        opened, data = output.copied_to(work / "earlier", bool(earlier.inputs))
                    source = stack.enter_context(subject.opened(opened, bug, tool, data, runner))
                    output.require_apart([opened.parent / name for name in source.companions])
                    if earlier:
                        origin = "+".join(fingerprint.of_files([file, inputs]))
                        start = resume.resumed(source, earlier, origin, settings)
                    else:
                        tries = (settings.tries or 1) if is_guess else settings.tries
                        with attempts.naming_the_tool(source.oracle):
                            start = reproduce(source, replace(settings, tries=tries))
                        attempts.require_program(reading, source, start.failure)
                except (NotReproduced, InputError) as error:
                    has_parts = any(each.note for each in (reading, *misses.found))
                    if not (isinstance(error, NotReproduced | MissingTool) or has_parts):
                        raise
                    misses.add(reading, tool, error)
                    continue
                source.reading = earlier.reading if earlier else None
                if reading.note:
                    source.reading = f"{reading.note} of {file.name}, which {reading.why}"
                    progress.note(f"Reading {source.reading}.")
                if len(tools) > 1:
                    progress.note(f"{attempts.label(tool)} shows the bug.")
                taken = "No bug was named, so this one is taken" if bug.is_unnamed else "The bug"
                progress.note(f"{'Resuming' if earlier else taken}: {start.failure.summary}")
                yield start
                return
    raise misses.as_error()
