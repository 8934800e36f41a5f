"""Runs the follow-up steps in turn, and words their results for the screen."""

import contextlib
import shlex
import shutil
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles import placeholders
from oracles.kinds import table as kinds
from oracles.spec import Tool
from reducer import files
from reducer.errors import InputError
from reducer.locate import imported, minimal_command, one_pass
from reducer.locate.budget import Budget, Repro, Unavailable
from reducer.report import Derived, Report

Fields = dict[str, Any]  # of a Report


def run(budget: Budget) -> Iterator[Fields]:
    """Each field as soon as it is verified, so that an interrupt keeps what is done."""
    repro, search, kept = budget.repro, None, None
    smallest = repro.tool
    with files.work_folder() as work:
        try:
            search = one_pass.Search((yield from _as_mlir(repro, budget, work)), budget, work)
        except (Unavailable, InputError) as reason:
            yield {"no_one_pass": str(reason)}
        with contextlib.suppress(Unavailable):
            smallest = _smallest(repro, budget, search.guess if search else "")
        if smallest != repro.tool:
            with budget.oracle.under(smallest) as smaller:
                yield {"minimal_command": smaller.runner.template(), "minimal_tool": smallest}
        try:
            for name, found in search.results(smallest) if search else ():
                kept = _kept(found, budget) if found else None
                yield {"failing_pass": name, "one_pass": kept}
        except (Unavailable, InputError) as reason:
            yield {} if kept else {"no_one_pass": str(reason)}


def rows(report: Report) -> Iterator[tuple[str, str]]:
    out = Path(report.output)
    if report.minimal_tool and report.minimal_command != report.command:
        shell = report.minimal_tool.shell
        yield "Minimal", placeholders.fill_shell(shell, out) if shell else _pasted(report.minimal_command, out)
    if report.failing_pass:
        yield "Pass", f"{report.failing_pass} {kinds.asked_by(report.bug).role_of_pass}"
    for label, made in (("Imported", report.imported), ("One pass", report.one_pass)):
        if made:
            file = out.with_name(made.file)
            yield label, _pasted(made.command, file) if made.failure else str(file)
    if report.no_one_pass:
        yield "One pass", f"none: {report.no_one_pass}"


def _as_mlir(repro: Repro, budget: Budget, work: Path) -> Generator[Fields, None, Repro]:
    """The repro as MLIR under a plain command, in which the failing pass can be looked for."""
    is_compiled = imported.shows_in_compiler(repro)
    if made := imported.make(repro, budget, work / "imported.mlir"):
        yield {"imported": _kept(repro := made, budget, is_compiled)}
    elif tool := budget.oracle.runner.as_command():
        repro = replace(repro, tool=tool)
    else:
        raise Unavailable(
            f"{repro.tool.builtin} runs no MLIR passes" if repro.tool.builtin else "a test hides its command"
        )
    if not is_compiled:
        raise Unavailable("every pass succeeds, and the bug shows only when the program runs")
    return repro


def _smallest(repro: Repro, budget: Budget, failing_pass: str) -> Tool:
    if repro.holds_text:
        return repro.tool
    pin, original = budget.oracle.pin, None
    if pin and pin.is_unhandled_op and pin.lines and minimal_command.has_passes(repro.tool):
        original = Repro(budget.start.source.file, replace(repro.bug, control=None), repro.tool, pin)
    return minimal_command.shrink(repro, budget, failing_pass, original)


def _kept(repro: Repro, budget: Budget, shows_bug: bool = True) -> Derived:
    """Copies a repro to its place beside OUT, and describes it."""
    target = budget.journal.output.out.with_suffix(f".{repro.file.name}")
    if target.exists() and target.samefile(budget.start.source.file):
        raise Unavailable(f"it would overwrite your own {target}")
    with files.replacing(target) as partial:
        shutil.copyfile(repro.file, partial)
    return Derived(target.name, files.digest(target), list(repro.tool.command), repro.failure if shows_bug else None)


def _pasted(command: list[str], file: Path) -> str:
    return shlex.join(placeholders.fill_command(command, file))
