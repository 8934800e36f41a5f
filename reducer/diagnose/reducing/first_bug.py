"""Finds the reading of a file and the tool under which a bug shows, and reduces that bug.

A *reading* is one way to take the file: as it is, or one part of a file that holds several programs.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from oracles.errors import InputError, MissingTool
from oracles.spec import Bug, Tool
from oracles.tools.base import Runner
from reducer.diagnose import attempts
from reducer.diagnose.reducing import all_bugs, one_bug
from reducer.diagnose.reducing.bug_list import BugList
from reducer.diagnose.reducing.one_bug import Reduced
from reducer.diagnose.reducing.task import ReductionTask
from reducer.diagnose.reproduce import reproduce
from reducer.errors import NotReproduced, Untrusted
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.formats.pasted import Reading
from reducer.search.reproduced import Reproduced
from reducer.stored.report import Remainder
from reducer.wording import counted


@dataclass(frozen=True)
class FirstBugSearch:
    """Looks for `bug` in the task's file, under each of `tools` in turn."""

    task: ReductionTask
    bug: Bug
    tools: list[Tool]
    runner: Runner | None = None  # a Python function that stands in for the tool

    def reduce(self, then: Callable[[Reduced, Source], Reduced]) -> Reduced:
        """Reduces the bug, and calls `then` while the file is still open, so that it can go on to other bugs.

        A bug that shows only behind other failures is reached by the walk, which goes on by itself.
        """
        misses = attempts.Misses(self.task.file)
        with subject.readings(self.task.file, self.bug) as readings:
            for reading in readings:
                for tool in self.tools:
                    with contextlib.ExitStack() as stack:
                        try:
                            source = stack.enter_context(self.opened(reading, tool, is_run_next=True))
                            start = self._reproduce(source, reading)
                        except (NotReproduced, InputError) as error:
                            if not _may_try_next(error, reading, misses):
                                raise
                            misses.add(reading, tool, error)
                            continue
                        self._announce(start, tool)
                        return then(one_bug.reduce(start, self.task), start.source)
        return self._reduce_behind_other_failures(misses)

    @contextlib.contextmanager
    def opened(self, reading: Reading, tool: Tool, *, is_run_next: bool = False) -> Iterator[Source]:
        task = self.task
        with subject.opened(
            reading.file, self.bug, tool, task.runs, task.inputs, self.runner, self.describe(reading), is_run_next
        ) as source:
            task.require_output_apart_from_weights(source)
            yield source

    def describe(self, reading: Reading) -> str | None:
        """Says which part of the file is read. None if it is read as it is."""
        return f"{reading.note} of {self.task.file.name}, which {reading.why}" if reading.note else None

    def _reproduce(self, source: Source, reading: Reading) -> Reproduced:
        settings = self.task.settings
        # A large file takes seconds to hash, so that begins now.
        self.task.runs.start(lambda: self.task.fingerprint)
        is_guess = len(self.tools) > 1 or reading.must_parse or reading.must_verify
        if is_guess:
            # Waiting for a flaky bug under each wrong guess would take too long.
            settings = replace(settings, tries=settings.tries or 1)
        with attempts.naming_the_tool(source.oracle):
            start = reproduce(source, settings)
        attempts.require_program(reading, source, start.failure)
        if source.reading:
            self.task.progress.note(f"Reading {source.reading}.")
        return start

    def _announce(self, start: Reproduced, tool: Tool) -> None:
        if len(self.tools) > 1:
            self.task.progress.note(f"{attempts.label(tool)} shows the bug.")
        heading = "No bug was named, so this one is taken" if self.bug.is_unnamed else "The bug"
        self.task.progress.note(f"{heading}: {start.failure.summary}")

    def _reduce_behind_other_failures(self, misses: attempts.Misses) -> Reduced:
        error = misses.as_error()
        lines = [str(error)]
        for tool in misses.blocked:
            with self.opened(Reading(self.task.file), tool) as source:
                bug_list = BugList(self.task, source.oracle.bug)
                all_bugs.add_to(bug_list, source, self.task.without_resume())
            if bug_list.first:
                return bug_list.first
            if bug_list.remainder.cut:
                lines.append(_not_found_in(bug_list.remainder))
        raise type(error)("\n".join(lines))


def _may_try_next(error: Exception, reading: Reading, misses: attempts.Misses) -> bool:
    """Whether another tool or reading could do better. Bad input ends the search, unless the file has other parts."""
    if isinstance(error, Untrusted):
        return False
    has_parts = any(each.note for each in (reading, *misses.found))
    return has_parts or isinstance(error, NotReproduced | MissingTool)


def _not_found_in(remainder: Remainder) -> str:
    removed = f"We also removed the ops that fail first ({counted(len(remainder.cut), 'op')})"
    if remainder.passes:
        return f"{removed}, and the bug did not show behind them: the rest of the model passes."
    return f"{removed}, but did not reach the bug in the rest of the model. {remainder.text}"
