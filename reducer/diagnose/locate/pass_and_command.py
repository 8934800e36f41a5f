"""Finds the failing pass and the minimal command, two searches that help each other.

The first guess at the pass tells the shrinking of the command what to keep. And the minimal command of a `*-opt` tool
may be the one-pass repro already: a file and a command that shows the bug by running a single pass.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from oracles import placeholders
from oracles.kinds import table as kinds
from oracles.programs import is_opt, runs_passes
from reducer import files
from reducer.diagnose.locate import minimal_command
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from reducer.diagnose.locate.mlir import imported
from reducer.diagnose.locate.mlir.one_pass import OnePassSearch
from reducer.errors import InputError
from reducer.formats import table as formats
from reducer.stored.findings import FailingStage
from reducer.stored.report import DerivedFile


def find(
    reduction: FinishedReduction, stage: FailingStage | None, on_final: Callable[[LocatedFields], None]
) -> Iterator[LocatedFields]:
    """`stage` is the command of a pipe in which the bug shows, if the tool is a pipe.

    `on_final` is told of a command as soon as it will not change any more, while the other searches go on.
    """

    def shrink_command(guess: str) -> LocatedFields:
        fields = _minimal_command(reduction, guess)
        on_final(fields)
        return fields

    repro = reduction.repro
    may_be_in_pass = stage is None or any(map(runs_passes, placeholders.shell_commands(stage.command)))
    search = None
    with files.work_folder() as work, reduction.runs.scope():
        if may_be_in_pass:
            try:
                as_imported = imported.make(repro, reduction, work)
                if as_imported:
                    shows_bug = imported.shows_in_compiler(repro)
                    kept = _keep_beside_repro(as_imported, reduction, shows_bug=shows_bug)
                    on_final({"imported": kept})
                    yield {"imported": kept}
                compiled = _under_plain_command(repro, as_imported, reduction)
                if compiled:
                    search = OnePassSearch(compiled, reduction, work)
            except (CannotLocate, InputError) as reason:
                yield {"no_one_pass": str(reason)}

        minimal = reduction.runs.start(partial(shrink_command, search.guess if search else ""))
        is_opt_tool = bool(repro.tool.command) and is_opt(repro.tool.command[0])
        if is_opt_tool or reduction.runs.jobs == 1:
            yield minimal.result()

        if search:
            smallest_tool = minimal.result().get("minimal_tool", repro.tool) if is_opt_tool else repro.tool
            one_pass = None
            try:
                for name, found in search.results(smallest_tool):
                    one_pass = _keep_beside_repro(found, reduction, shows_bug=True) if found else None
                    yield {"failing_pass": name, "one_pass": one_pass}
                on_final({"one_pass": one_pass})
            except (CannotLocate, InputError) as reason:
                if one_pass is None:
                    yield {"no_one_pass": str(reason)}
        yield minimal.result()


def _under_plain_command(
    repro: FailingFile, as_imported: FailingFile | None, reduction: FinishedReduction
) -> FailingFile | None:
    """The repro with a plain compiler command, in which the failing pass can be looked for. None if there is none."""
    if not (as_imported or formats.of(repro.file).has_opt_tool):
        return None
    tool = reduction.oracle.runner.as_command()
    if tool is None:
        if repro.tool.builtin:
            raise CannotLocate(f"{repro.tool.builtin} runs no MLIR passes")
        raise CannotLocate("the command is inside a --test script, so we can't ask it for its passes")
    if kinds.of(repro.failure).compares:
        return None  # For wrong results, the locators look for the pass.
    if not imported.shows_in_compiler(repro):
        raise CannotLocate("every pass succeeds, and the bug shows only when the program runs")
    return as_imported or replace(repro, tool=tool)


def _minimal_command(reduction: FinishedReduction, failing_pass: str) -> LocatedFields:
    """Gives no fields if the command can't be made smaller."""
    repro = reduction.repro
    with contextlib.suppress(CannotLocate):
        if repro.holds_text:
            return {}
        tool, controls = minimal_command.shrink_with_controls(reduction, failing_pass, _original_as_control(reduction))
        if tool != repro.tool:
            with reduction.oracle.under(tool) as smaller:
                return {"minimal_command": smaller.runner.template(), "minimal_tool": tool, "controls": controls}
    return {}


def _original_as_control(reduction: FinishedReduction) -> FailingFile | None:
    """For an op that can't be lowered, the unreduced file may hold healthy ops of the same name to compare with."""
    repro = reduction.repro
    failure = reduction.oracle.pin
    if failure is None or not (failure.is_unhandled_op and failure.lines):
        return None
    if not minimal_command.has_passes(repro.tool):
        return None
    return FailingFile(reduction.start.source.file, replace(repro.bug, control=None), repro.tool, failure)


def _keep_beside_repro(derived: FailingFile, reduction: FinishedReduction, *, shows_bug: bool) -> DerivedFile:
    # A `DerivedFile` holds its own hash, so the file is not added to `reduction.kept`.
    name = replace(reduction, kept={}).keep(derived.file, derived.file.name)
    failure = derived.failure if shows_bug else None
    return DerivedFile(name, files.digest(derived.file), list(derived.tool.command), failure)
