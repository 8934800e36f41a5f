"""One `reduce` command: finds the reading and the tool that show the bug, or takes an earlier run up."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import deadline
from oracles.errors import InputError, MissingTool
from oracles.spec import Bug, Tool
from oracles.tools.base import Runner
from oracles.tools.predicate import Predicate
from reducer.diagnose import attempts
from reducer.diagnose.reducing import one_bug, resume
from reducer.diagnose.reducing.one_bug import Reduced
from reducer.diagnose.reducing.task import Task
from reducer.diagnose.reproduce import reproduce
from reducer.errors import CannotTell, NotReproduced, Untrusted
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.formats.pasted import Reading
from reducer.reduce import all_bugs, bug_list
from reducer.reduce.bug_list import BugList
from reducer.search.output import Output
from reducer.search.reproduced import Reproduced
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
) -> tuple[Report, str | None]:
    """The report, and the repro's text where that is short."""
    formats.require_known(settings.skip)
    runner = None
    if callable(bug):
        if settings.all:
            raise InputError("A function can't tell one bug from another, so it can't find them all. Name a tool.")
        runner = Predicate(bug)
        bug = Bug(test=runner.name)
    task = Task(file, inputs, output, settings, progress, settings.runs())
    with output.claimed(progress.note), _within_max_time(settings):
        output.require_free(is_resumed=settings.resume, locates=not settings.file_only)
        bug, tool = subject.with_placeholders(bug, tool, file)
        session = _ReduceSession(task, bug, attempts.tools(file, bug, tool, progress), runner)
        earlier = resume.unfinished(output) if settings.resume else None
        earlier = earlier or (resume.with_more_bugs(output) if settings.resume and settings.all else None)
        if settings.resume and not earlier:
            progress.note("There is nothing to resume, so this run starts afresh.")
        try:
            reduced = session.resumed(earlier) if earlier else session.afresh()
        except Untrusted as doubt:
            if not progress.agrees(f"{file} may come from a stranger: {doubt.why}.\nRun it all the same?"):
                raise
            session = replace(session, tools=[replace(each, trust_run_line=True) for each in session.tools])
            reduced = session.resumed(earlier) if earlier else session.afresh()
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


def _whole_cure(repro: Path, source: Source) -> tuple[str, str]:
    from reducer.fix import cures  # which imports onnx

    return (cure.name, cure.summary) if (cure := cures.of_whole_model(repro, source)) else ("", "")


def _with_cure(name: str, source: Source) -> contextlib.AbstractContextManager[Source | None]:
    if not name:
        return contextlib.nullcontext()
    from reducer.fix import cures

    return cures.applied(name, source)


@dataclass(frozen=True)
class _ReduceSession:
    task: Task
    bug: Bug
    tools: list[Tool]
    runner: Runner | None

    def afresh(self) -> Reduced:
        """Each reading of the file is tried in turn, and with no tool named, each tool."""
        task, misses = self.task, attempts.Misses(self.task.file)
        with subject.readings(task.file, self.bug) as readings:
            for reading, tool in ((r, each) for r in readings for each in self.tools):
                with contextlib.ExitStack() as stack:
                    try:
                        start = self._reproduced(
                            stack.enter_context(self._opened(reading, tool, is_run_next=True)), reading
                        )
                    except (NotReproduced, InputError) as error:
                        has_parts = any(each.note for each in (reading, *misses.found))
                        if isinstance(error, Untrusted) or not (
                            isinstance(error, NotReproduced | MissingTool) or has_parts
                        ):
                            raise
                        misses.add(reading, tool, error)
                        continue
                    if len(self.tools) > 1:
                        task.progress.note(f"{attempts.label(tool)} shows the bug.")
                    taken = "No bug was named, so this one is taken" if self.bug.is_unnamed else "The bug"
                    task.progress.note(f"{taken}: {start.failure.summary}")
                    return self._with_other_bugs(one_bug.reduce(start, task), start.source)
        return self._behind_other_failures(misses)

    def resumed(self, earlier: Report) -> Reduced:
        task = self.task
        tool = next(
            (each for each in self.tools if attempts.label(each) == attempts.label(earlier.tool)), self.tools[0]
        )
        with subject.readings(task.file, self.bug) as readings:
            reading = next((r for r in readings if self._described(r) == earlier.reading), Reading(task.file))
            with self._opened(reading, tool) as source:
                if not (rest := earlier.remainder):
                    with resume.taken_up(source, earlier, task) as start:
                        task.progress.note(f"Resuming: {start.failure.summary}")
                        reduced = one_bug.reduce(start, task)
                    return self._with_other_bugs(reduced, source)
                resume.require_unchanged(source.oracle, replace(earlier, bug=rest.bug), task, rest.input, None)
                task.progress.note(f"Resuming, with {counted(len(rest.cut), 'op')} cut out.")
                with _with_cure(rest.cure, source) as cured:
                    all_bugs.walk(cured or source, task, found := BugList(task, source.oracle.bug, earlier))
                if not found.first:
                    raise NotReproduced(f"The bug does not show in what is left of the model. {found.remainder.text}")
                return found.first

    @contextlib.contextmanager
    def _opened(self, reading: Reading, tool: Tool, is_run_next: bool = False) -> Iterator[Source]:
        task = self.task
        with subject.opened(
            reading.file, self.bug, tool, task.runs, task.inputs, self.runner, self._described(reading), is_run_next
        ) as source:
            task.output.require_apart(
                [source.weights.home / name for name in source.weights.names] if source.weights else []
            )
            yield source

    def _described(self, reading: Reading) -> str | None:
        return f"{reading.note} of {self.task.file.name}, which {reading.why}" if reading.note else None

    def _reproduced(self, source: Source, reading: Reading) -> Reproduced:
        settings = self.task.settings
        self.task.runs.start(lambda: self.task.fingerprint)  # a large file takes seconds to hash
        is_guess = len(self.tools) > 1 or reading.must_parse or reading.must_verify
        with attempts.naming_the_tool(source.oracle):
            start = reproduce(source, replace(settings, tries=settings.tries or 1) if is_guess else settings)
        attempts.require_program(reading, source, start.failure)
        if source.reading:
            self.task.progress.note(f"Reading {source.reading}.")
        return start

    def _with_other_bugs(self, first: Reduced, source: Source) -> Reduced:
        if not self.task.settings.all:
            return first
        bug_list.remove_earlier(self.task)
        found = BugList(self.task, source.oracle.bug)
        found.counters.append(source.oracle.runs)
        found.add(first)
        try:
            self._list_other_bugs(first, source, found)
        except deadline.OutOfTime:
            all_bugs.end_out_of_time(found)
        return found.first or first

    def _list_other_bugs(self, first: Reduced, source: Source, found: BugList) -> None:
        may_cure = formats.of(self.task.file).can_be_rewritten and not self.task.settings.lists_each
        name, summary = _whole_cure(first.output.out, source) if may_cure and first.report.finished else ("", "")
        with _with_cure(name, source) as cured:
            if cured:
                self.task.progress.note(f"This goes with {summary}. Going on from the model with that.")
                found.was_cured(name, summary)
            all_bugs.walk(cured or source, self._afresh_task, found)

    def _behind_other_failures(self, misses: attempts.Misses) -> Reduced:
        error, notes = misses.as_error(), []
        for tool in misses.blocked:
            with self._opened(Reading(self.task.file), tool) as source:
                all_bugs.walk(source, self._afresh_task, found := BugList(self.task, source.oracle.bug))
            if found.first:
                return found.first
            if ops := found.remainder.cut:
                notes.append(f"Nor does it show with {counted(len(ops), 'op')} cut out. {found.remainder.text}")
        raise type(error)("\n".join([str(error), *notes]))

    @property
    def _afresh_task(self) -> Task:
        """Files of further bugs that an older run left are not this one's."""
        return replace(self.task, settings=replace(self.task.settings, resume=False))
