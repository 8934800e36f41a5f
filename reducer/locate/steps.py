"""Runs the follow-up steps in turn, and words their results for the screen."""

import contextlib
import shlex
import shutil
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from oracles import placeholders
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.programs import runs_passes
from oracles.spec import Tool
from reducer import files, subject
from reducer.errors import InputError
from reducer.findings import Stage
from reducer.formats import table as formats
from reducer.formats.mlir.row import Mlir
from reducer.locate import imported, minimal_command, one_pass, table, wording
from reducer.locate.budget import Budget, Fields, Repro, Unavailable
from reducer.reduce import reproduce
from reducer.reduce.settings import Settings
from reducer.report import Derived, Report

_SHARE_OF_TIME = 0.25


def leaving_time(settings: Settings, oracle: Oracle) -> Settings:
    """For the search. Wrong numbers and optimisers' bugs say nothing of their place, so time is kept to find it."""
    if settings.file_only or not settings.max_time or not (oracle.kind.compares or oracle.runner.optimises):
        return settings
    return replace(settings, max_time=settings.max_time * (1 - _SHARE_OF_TIME))


def run(budget: Budget, inputs: Path | None = None, is_cut: bool = False) -> Iterator[Fields]:
    """Each field as soon as it is verified, so that an interrupt keeps what is done.

    `inputs` are the user's. `is_cut` tells that the reduction started from their file without its other bugs.
    """
    if budget.settings.file_only:
        yield from _located(budget, [each for each in table.LOCATORS if each.shrinks_file])
        return
    with _with_original(budget, inputs, is_cut) as budget:
        known = yield from _located(budget, table.LOCATORS)
        yield from _pass_and_command(_up_to_date(budget), known.get("failing_stage"))


def _located(budget: Budget, locators: Sequence[table.Locator]) -> Generator[Fields, None, Fields]:
    known: Fields = {}
    runs_before = budget.oracle.runs.count
    for locator in locators:
        if locator.applies(budget := _up_to_date(budget)):
            for fields in _tried(locator, budget, known.get("not_located", {})):
                known |= fields
                yield fields
            yield {"locating_runs": budget.oracle.runs.count - runs_before + budget.other_runs.count}
    return known


def _tried(locator: table.Locator, budget: Budget, missed: dict[str, str]) -> Iterator[Fields]:
    budget.show(locator.label.lower())
    try:
        with files.work_folder() as work:
            for fields in locator.find(budget, work):
                yield fields | ({"located_files": dict(budget.kept)} if budget.kept else {})
    except (Unavailable, InputError) as reason:
        label = reason.label if isinstance(reason, Unavailable) else ""
        yield {"not_located": missed | {label or locator.label: str(reason)}}


def _up_to_date(budget: Budget) -> Budget:
    """A step may have replaced OUT."""
    return replace(budget, best=budget.journal.best or budget.best)


@contextlib.contextmanager
def _with_original(budget: Budget, inputs: Path | None, is_cut: bool) -> Iterator[Budget]:
    """Where the reduction started from another file, the user's has to be opened and run anew."""
    start, oracle = budget.start, budget.oracle
    with contextlib.ExitStack() as stack:
        source, failure, data = start.source, start.failure, start.inputs
        if start.earlier or is_cut:
            seen = None
            if budget.file and budget.has_time and (oracle.kind.compares or oracle.runner.optimises):
                source = stack.enter_context(subject.opened(budget.file, oracle.bug, oracle.tool, inputs))
                seen, data = reproduce.first_outcome(source, budget.limits_for(replace(budget.repro, is_original=True)))
            if not (seen and seen.shows_bug and seen.failure and kinds.is_same_elsewhere(failure, seen.failure)):
                yield budget
                return
            failure = seen.failure
        original = Repro(source.file, oracle.bug, oracle.tool, failure, data, tuple(source.companions), True)
        yield replace(budget, original=original)


def _pass_and_command(budget: Budget, stage: Stage | None) -> Iterator[Fields]:
    repro, search, kept = budget.repro, None, None
    smallest = repro.tool
    may_be_pass = stage is None or any(map(runs_passes, placeholders.shell_commands(stage.command)))
    with files.work_folder() as work:
        try:
            if may_be_pass and (found_in := (yield from _as_mlir(repro, budget, work))):
                search = one_pass.Search(found_in, budget, work)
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
        shell = report.minimal_tool.under_test.shell
        yield "Minimal", placeholders.fill_shell(shell, out) if shell else _pasted(report.minimal_command, out)
    yield from wording.rows(report, wording.Style(place=lambda name: str(out.with_name(name))))
    yield from wording.misses(report)
    for label, made in (("Imported", report.imported), ("One pass", report.one_pass)):
        if made:
            file = out.with_name(made.file)
            yield label, _pasted(made.command, file) if made.failure else str(file)
    if report.no_one_pass:
        yield "One pass", f"none: {report.no_one_pass}"


def _as_mlir(repro: Repro, budget: Budget, work: Path) -> Generator[Fields, None, Repro | None]:
    """The repro as MLIR under a plain command, in which the failing pass can be looked for."""
    is_compiled = imported.shows_in_compiler(repro)
    if made := imported.make(repro, budget, work / "imported.mlir"):
        yield {"imported": _kept(repro := made, budget, is_compiled)}
    elif not isinstance(formats.of(repro.file), Mlir):
        return None
    elif tool := budget.oracle.runner.as_command():
        repro = replace(repro, tool=tool)
    else:
        raise Unavailable(
            f"{repro.tool.builtin} runs no MLIR passes" if repro.tool.builtin else "a test hides its command"
        )
    if kinds.of(repro.failure).compares:  # other steps look for the pass
        return None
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
    with files.replacing(target := budget.place_for(repro.file.name)) as partial:
        shutil.copyfile(repro.file, partial)
    return Derived(target.name, files.digest(target), list(repro.tool.command), repro.failure if shows_bug else None)


def _pasted(command: list[str], file: Path) -> str:
    return shlex.join(placeholders.fill_command(command, file))
