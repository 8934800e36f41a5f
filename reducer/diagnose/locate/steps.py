"""Runs what follows a reduction: the locators, beside the search for the failing pass and the least command."""

import contextlib
import importlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from oracles import placeholders
from oracles.kinds import table as kinds
from oracles.oracle import Oracle, RunCounter
from oracles.programs import is_opt, runs_passes
from oracles.spec import Tool
from reducer import files
from reducer.diagnose import reproduce
from reducer.diagnose.locate import imported, minimal_command, one_pass, table
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, Fields, FinishedReduction
from reducer.errors import InputError
from reducer.formats import table as formats
from reducer.owned import OwnedFiles
from reducer.runs import pasted_line
from reducer.search.reproduced import Reproduced
from reducer.search.settings import Settings
from reducer.stored.findings import FailingStage, RunLine
from reducer.stored.report import DerivedFile

_SHARE_OF_TIME = 0.25
_SHORTEST_HANG = 0.5


class Findings:
    """What each step has shown so far, so that an interrupt keeps it."""

    def __init__(self) -> None:
        self._by_step: dict[str, Fields] = {}

    def of_step(self, name: str) -> Fields:
        return self._by_step.setdefault(name, {})

    @property
    def fields(self) -> Fields:
        steps = [dict(each) for each in list(self._by_step.values())]
        missed = {label: why for each in steps for label, why in each.get("not_located", {}).items()}
        return {name: value for each in steps for name, value in each.items()} | {"not_located": missed or None}

    def remove_files(self, owned: OwnedFiles) -> None:
        fields = self.fields
        made = [each.file for each in (fields.get("imported"), fields.get("one_pass")) if each]
        for name in (*made, *fields.get("located_files", ())):
            owned.remove(owned.out.with_name(name))
        self._by_step.clear()


def leaving_time(settings: Settings, oracle: Oracle) -> Settings:
    """For the search. Wrong numbers and optimisers' bugs say nothing of their place, so time is kept to find it."""
    if settings.file_only or not settings.max_time or not (oracle.kind.compares or oracle.runner.optimises):
        return settings
    return replace(settings, max_time=settings.max_time * (1 - _SHARE_OF_TIME))


def original_of(start: Reproduced) -> FailingFile | None:
    """Where the reduction started from a file of our making, the user's has to be run anew."""
    source, oracle, failure, inputs = start.source.user_file, start.trials.oracle, start.failure, start.inputs
    if source is not start.source:
        is_wanted = (oracle.kind.compares or oracle.runner.optimises) and source.oracle.bug == oracle.bug
        if not is_wanted or source.runs.seconds_left <= 0:
            return None
        seen, inputs = source.runs.once(
            (source, "first"), partial(reproduce.first_outcome, source, start.trials.shortcuts.to_the_end)
        )
        if not (seen.shows_bug and seen.failure and kinds.is_same_elsewhere(failure, failure := seen.failure)):
            return None
    return FailingFile(source.file, oracle.bug, oracle.tool, failure, inputs, source.weights, is_original=True)


def run(reduction: FinishedReduction, findings: Findings) -> None:
    runs, counter = reduction.runs, RunCounter(reduction.oracle.runs)
    locating = replace(reduction, oracle=replace(reduction.oracle, runs=counter))
    started = {
        each.label: runs.start(partial(_locate, each, locating, findings.of_step(each.label)))
        for each in table.LOCATORS
        if each.applies(reduction.oracle)
    }
    if "Stage" in started:  # a stage that runs no passes has none to blame
        started["FailingStage"].result()
    _collect(_pass_and_command(reduction, findings.fields.get("failing_stage")), findings.of_step("One pass"))
    findings.of_step("")["lines"] = _lines_as_pasted(reduction, findings.fields) or None
    for step in started.values():
        step.result()
    if started:
        findings.of_step("")["locating_runs"] = counter.count + reduction.other_runs.count


def _lines_as_pasted(reduction: FinishedReduction, found: Fields) -> dict[str, RunLine]:
    """Each further command that is printed, tried as the user's shell would run it. A hang was waited for already."""
    repro, env, wanted = reduction.repro, reduction.oracle.env, {}
    if least := found.get("minimal_tool"):
        wanted["Minimal"] = replace(repro, tool=least)
    for label, made in (("Imported", found.get("imported")), ("One pass", found.get("one_pass"))):
        if made and made.failure:
            tool = Tool(command=made.command, python=repro.tool.python)
            wanted[label] = FailingFile(repro.file.with_name(made.file), repro.bug, tool, made.failure)

    def tried(each: FailingFile) -> RunLine:
        at = replace(reduction.journal.output.placement(reduction.best.candidate, env), file=str(each.file))
        tries = max(reduction.start.trials.flakiness.tries, kinds.of(each.failure).least_tries)
        with reduction.oracle.under(each.tool, each.bug, formats.of(each.file).name) as oracle:
            at = replace(at, inputs=str(each.inputs) if each.inputs else None)
            reduction.journal.output.save_script(oracle.runner.replay(at).script)
            return pasted_line.tried(reduction.runs, oracle, each.failure, at, tries, _SHORTEST_HANG)

    started = {label: reduction.runs.start(partial(tried, each)) for label, each in wanted.items()}
    return {label: step.result() for label, step in started.items()}


def _collect(found: Iterable[Fields], into: Fields) -> None:
    for fields in found:
        into |= fields


def _locate(locator: table.Locator, reduction: FinishedReduction, into: Fields) -> None:
    reduction.show(locator.label.lower())
    try:
        with files.work_folder() as work:
            for fields in importlib.import_module(f"reducer.diagnose.locate.{locator.module}").find(reduction, work):
                into |= fields | ({"located_files": reduction.kept} if reduction.kept else {})
    except (CannotLocate, InputError) as reason:
        into["not_located"] = {getattr(reason, "label", "") or locator.label: str(reason)}


def _pass_and_command(reduction: FinishedReduction, stage: FailingStage | None) -> Iterator[Fields]:
    repro, search, kept = reduction.repro, None, None
    may_be_pass = stage is None or any(map(runs_passes, placeholders.shell_commands(stage.command)))
    with files.work_folder() as work, reduction.runs.scope():
        try:
            found_in = imported.make(repro, reduction, work / "imported.mlir") if may_be_pass else None
            if found_in:
                yield {"imported": _kept(found_in, reduction, imported.shows_in_compiler(repro))}
            if may_be_pass and (found_in := _under_plain_command(repro, found_in, reduction)):
                search = one_pass.OnePassSearch(found_in, reduction, work)
        except (CannotLocate, InputError) as reason:
            yield {"no_one_pass": str(reason)}
        smallest = reduction.runs.start(partial(_smallest, reduction, search.guess if search else ""))
        # An opt tool's least command may be the one-pass repro already.
        is_opt_tool = bool(repro.tool.command) and is_opt(repro.tool.command[0])
        yield smallest.result() if is_opt_tool or reduction.runs.jobs == 1 else {}
        try:
            least = smallest.result().get("minimal_tool", repro.tool) if is_opt_tool else repro.tool
            for name, found in search.results(least) if search else ():
                kept = _kept(found, reduction) if found else None
                yield {"failing_pass": name, "one_pass": kept}
        except (CannotLocate, InputError) as reason:
            yield {} if kept else {"no_one_pass": str(reason)}
        yield smallest.result()


def _under_plain_command(
    repro: FailingFile, as_imported: FailingFile | None, reduction: FinishedReduction
) -> FailingFile | None:
    """The repro as MLIR, in which the failing pass can be looked for."""
    if not (as_imported or formats.of(repro.file).has_opt_tool):
        return None
    if not (tool := reduction.oracle.runner.as_command()):
        raise CannotLocate(
            f"{repro.tool.builtin} runs no MLIR passes" if repro.tool.builtin else "a test hides its command"
        )
    if kinds.of(repro.failure).compares:  # other steps look for the pass
        return None
    if not imported.shows_in_compiler(repro):
        raise CannotLocate("every pass succeeds, and the bug shows only when the program runs")
    return as_imported or replace(repro, tool=tool)


def _smallest(reduction: FinishedReduction, failing_pass: str) -> Fields:
    repro, pin, original = reduction.repro, reduction.oracle.pin, None
    if pin and pin.is_unhandled_op and pin.lines and minimal_command.has_passes(repro.tool):
        original = FailingFile(reduction.start.source.file, replace(repro.bug, control=None), repro.tool, pin)
    with contextlib.suppress(CannotLocate):
        tool, controls = (
            (repro.tool, []) if repro.holds_text else minimal_command.checked(reduction, failing_pass, original)
        )
        if tool != repro.tool:
            with reduction.oracle.under(tool) as smaller:
                return {"minimal_command": smaller.runner.template(), "minimal_tool": tool, "controls": controls}
    return {}


def _kept(repro: FailingFile, reduction: FinishedReduction, shows_bug: bool = True) -> DerivedFile:
    """Copies a repro to its place beside OUT, and describes it."""
    name = replace(reduction, kept={}).keep(repro.file, repro.file.name)
    return DerivedFile(name, files.digest(repro.file), list(repro.tool.command), repro.failure if shows_bug else None)
