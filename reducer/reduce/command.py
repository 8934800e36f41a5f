"""The `reduce` command."""

import contextlib
import shlex
from pathlib import Path
from typing import Any

import click

from oracles.spec import Bug, Tool
from reducer.options import as_words, command, option, takes_bug_and_tool


def _list_strategies(context: click.Context, _: click.Parameter, is_wanted: bool) -> None:
    if is_wanted:
        from reducer.formats.table import all_strategies

        for format, strategies in all_strategies():
            print(f"{format}:", *(f"  {each.name:17}{each.summary}" for each in strategies), sep="\n")
        context.exit()


@command
@click.argument("file", type=Path)
@option("-o --output OUT", "Default: FILE.reduced.", Path)
@option("--json REPORT", "Default: beside OUT.", Path)
@option("--inputs FILE.npz", "Data to run the program on.", Path)
@option("-j --jobs N", "Default: all cores.", int)
@option("--all", "Find every bug of FILE, each with its repro.")
@option("--list-each", "With --all: also the bugs that one change to the whole model cures.", name="lists_each")
@option("--timeout S", "Time limit of one run.", float)
@option("--max-time S", "Stop here, with a verified result.", float)
@option("--resume", "Go on from OUT, where an earlier run stopped.")
@option("--tries N", "Runs of FILE to wait for a flaky bug.", int)
@option("--memory-limit GB", "Memory limit of one run.", float)
@option("--skip NAME", "Leave a strategy out.", multiple=True)
@option("--file-only", "No minimal command, and no one-pass repro.")
@option("--html", "Also write a page about it, beside OUT.")
@option("--timeline", "At the end, list when each process ran.")
@option("--list-strategies", "List them, and exit.", callback=_list_strategies, is_eager=True, expose_value=False)
@takes_bug_and_tool
def reduce(
    file: Path,
    bug: Bug,
    tool: Tool,
    output: Path | None,
    json: Path | None,
    inputs: Path | None,
    jobs: int | None,
    memory_limit: float | None,
    skip: tuple[str, ...],
    html: bool,
    timeline: bool,
    **more: Any,
) -> None:
    """Cut FILE down to a small repro of the same bug.

    FILE is MLIR or ONNX, or - for stdin. It is never changed.

    \b
    reduce model.mlir --oracle "failed to legalize"
    reduce model.mlir --crash -- mlir-opt model.mlir --canonicalize
    reduce model.mlir --emits tensor.reshape -- iree-compile {} --compile-to=input
    reduce model.onnx --with onnxruntime --mismatch
    reduce model.onnx --with iree --all
    reduce model.mlir --test ./interesting.sh
    """
    from oracles.machine import cores
    from reducer.formats import table as formats
    from reducer.reduce import session, standard_input
    from reducer.reports import summary
    from reducer.runs import timeline as timelines
    from reducer.search.output import Output
    from reducer.search.settings import Settings
    from reducer.terminal.screen import Screen
    from reducer.wording import printable

    names = tuple(name for listed in skip for name in listed.split(","))
    memory = None if memory_limit is None else int(memory_limit * 1e9)
    jobs = cores() if jobs is None else jobs
    settings = Settings(jobs, memory=memory, skip=names, **more)
    with timelines.printed_at_the_end(settings.started) if timeline else contextlib.nullcontext(), Screen() as progress:
        if file == Path("-"):
            progress.note(f"Standard input is saved as {(file := standard_input.saved(output))}.")
        places = Output(file, output, json, inputs)
        if html:
            places.require_free_page()
        report, text = session.reduce(file, bug, tool, inputs, places, settings, progress)
    summary.show(report, text)
    if formats.of(file).can_be_rewritten:
        words = ["reducer", "fix", str(file), *(["--inputs", str(inputs)] if inputs else [])]
        line = shlex.join(words + as_words(report.bug, report.tool))
        summary.show_rows([("Next", f"to look for a model that works: {line}")])
    if html:
        from reducer.page import single

        print(f"{'Page':9}{printable(str(single.write(report, places.report, text, settings.runs())))}")
