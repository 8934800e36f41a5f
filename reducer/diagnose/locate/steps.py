"""Runs the steps that follow a reduction, and gathers what they find.

The locators of `table.py` run in the background. Meanwhile this thread looks for the failing pass and the minimal
command (`pass_and_command.py`), and then tries each command line that the summary will print.
"""

import contextvars
import importlib
from dataclasses import replace
from functools import partial
from typing import Any

from oracles.kinds import table as kinds
from oracles.oracle import Oracle, RunCounter
from oracles.spec import Tool
from reducer import files
from reducer.diagnose import reproduce
from reducer.diagnose.locate import pass_and_command, table
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import SHORTEST_HANG, CannotLocate, FailingFile, FinishedReduction
from reducer.errors import InputError
from reducer.formats import table as formats
from reducer.owned import OwnedFiles
from reducer.runs import pasted_line
from reducer.runs.scheduler import Later
from reducer.search.reproduced import Reproduced
from reducer.search.settings import Settings
from reducer.stored.findings import RunLine

_SHARE_OF_TIME = 0.25  # of --max-time, that is kept for locating


class Findings:
    """What the steps have found so far. Each writes to fields of its own, so an interrupt loses nothing."""

    def __init__(self) -> None:
        self._of_steps: list[LocatedFields] = []

    def add_step(self) -> LocatedFields:
        """Gives the empty fields of a new step."""
        fields: LocatedFields = {}
        self._of_steps.append(fields)
        return fields

    def merged(self) -> LocatedFields:
        merged: LocatedFields = {}
        not_located: dict[str, str] = {}
        for step in list(self._of_steps):
            snapshot = step.copy()  # The step may still be running in another thread.
            merged.update(snapshot)
            not_located.update(snapshot.get("not_located") or {})
        merged["not_located"] = not_located or None
        return merged

    @property
    def fields(self) -> dict[str, Any]:
        """The merged fields, as keyword arguments for `Report.updated`."""
        return dict(self.merged())

    def remove_files(self, owned: OwnedFiles) -> None:
        """Deletes the files that the steps wrote beside the repro, and forgets all findings."""
        found = self.merged()
        derived = [each.file for each in (found.get("imported"), found.get("one_pass")) if each]
        for name in (*derived, *found.get("located_files", {})):
            owned.remove(owned.out.with_name(name))
        self._of_steps.clear()


def leaving_time(settings: Settings, oracle: Oracle) -> Settings:
    """The settings for the search, with a part of --max-time held back if the bug will have to be located."""
    if settings.file_only or not settings.max_time or not _says_nothing_of_its_place(oracle):
        return settings
    return replace(settings, max_time=settings.max_time * (1 - _SHARE_OF_TIME))


def _says_nothing_of_its_place(oracle: Oracle) -> bool:
    """Unlike a compiler's diagnostic, wrong results and the failures of an optimising runtime name no pass."""
    return oracle.kind.has_reference or oracle.runner.optimises


def original_of(start: Reproduced) -> FailingFile | None:
    """The user's own file, if it shows the bug. Findings and workarounds are checked on it too."""
    source = start.source.user_file
    oracle = start.trials.oracle
    failure = start.failure
    inputs = start.inputs
    if source is not start.source:
        # The reduction started from a file that we made, so the user's file has yet to be run.
        is_wanted = _says_nothing_of_its_place(oracle) and source.oracle.bug == oracle.bug
        if not is_wanted or source.runs.seconds_left <= 0:
            return None
        first_run = partial(reproduce.first_outcome, source, start.trials.shortcuts.to_the_end)
        seen, inputs = source.runs.once((source, "first"), first_run)
        if not seen.shows_bug or seen.failure is None:
            return None
        if not kinds.is_same_elsewhere(failure, seen.failure):
            return None
        failure = seen.failure
    return FailingFile(source.file, oracle.bug, oracle.tool, failure, inputs, source.weights, is_original=True)


def run(reduction: FinishedReduction, findings: Findings) -> None:
    counter = RunCounter(reduction.oracle.runs)
    counted = replace(reduction, oracle=replace(reduction.oracle, runs=counter))
    started = {
        locator: reduction.runs.start(partial(_run_locator, locator, counted, findings.add_step()))
        for locator in table.LOCATORS
        if locator.applies(reduction.oracle)
    }
    if table.FAILING_STAGE in started:
        # If the failing stage runs no passes, there is no pass to look for.
        started[table.FAILING_STAGE].result()

    own = findings.add_step()
    lines = _PrintedLines(reduction)
    # With fewer flags or passes, a command may be slow for another reason.
    if not reduction.oracle.kind.measures:
        for fields in pass_and_command.find(reduction, findings.merged().get("failing_stage"), lines.start):
            own.update(fields)
    own["lines"] = lines.tried(findings.merged()) or None

    for step in started.values():
        step.result()
    if started:
        own["locating_runs"] = counter.count + reduction.other_runs.count


def _run_locator(locator: table.Locator, reduction: FinishedReduction, found: LocatedFields) -> None:
    reduction.show(locator.label.lower())
    module = importlib.import_module(f"{__package__}.{locator.module}")
    try:
        with files.work_folder() as work:
            for fields in module.find(reduction, work):
                found.update(fields)
                if reduction.kept:
                    found["located_files"] = reduction.kept
    except CannotLocate as reason:
        found["not_located"] = {reason.label or locator.label: str(reason)}
    except InputError as error:
        found["not_located"] = {locator.label: str(error)}


class _PrintedLines:
    """Tries each further command that the summary prints, as the user's shell would run it."""

    def __init__(self, reduction: FinishedReduction) -> None:
        self._reduction = reduction
        # A run must outlast the step that found its command, and so belongs to the scope that is open now.
        self._context = contextvars.copy_context()
        self._started: dict[str, Later[RunLine]] = {}

    def start(self, found: LocatedFields) -> None:
        """Starts on the commands among these fields, which must be final. Any thread may call this."""
        reduction = self._reduction
        repro = reduction.repro
        wanted: dict[str, FailingFile] = {}
        if "minimal_tool" in found:
            wanted["Minimal"] = replace(repro, tool=found["minimal_tool"])
        for label, derived in (("Imported", found.get("imported")), ("One pass", found.get("one_pass"))):
            if derived and derived.failure:
                tool = Tool(command=tuple(derived.command), python=repro.tool.python)
                wanted[label] = FailingFile(repro.file.with_name(derived.file), repro.bug, tool, derived.failure)
        for label in wanted.keys() - self._started.keys():
            step = partial(_try_line, wanted[label], reduction)
            self._started[label] = self._context.copy().run(reduction.runs.start, step)

    def tried(self, found: LocatedFields) -> dict[str, RunLine]:
        """The line of each command among all the fields, by its label in the summary."""
        self.start(found)
        return {label: self._started[label].result() for label in sorted(self._started)}


def _try_line(repro: FailingFile, reduction: FinishedReduction) -> RunLine:
    output = reduction.journal.output
    placement = replace(
        output.placement(reduction.best.candidate, reduction.oracle.env),
        file=str(repro.file),
        inputs=str(repro.inputs) if repro.inputs else None,
    )
    tries = max(reduction.start.trials.flakiness.tries, kinds.of(repro.failure).least_tries)
    with reduction.oracle.under(repro.tool, repro.bug, formats.of(repro.file).name) as oracle:
        output.save_script(oracle.runner.replay(placement).script)
        # A hang has been waited for in full already, so a short wait does here.
        return pasted_line.tried(reduction.runs, oracle, repro.failure, placement, tries, SHORTEST_HANG)
