"""The `reduce` command."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from oracles.spec import Bug, Tool
from reducer.options import takes_bug_and_tool


def _list_strategies(wanted: bool) -> None:
    if wanted:
        from reducer.formats.table import all_strategies

        for format, strategies in all_strategies():
            print(f"{format}:", *(f"  {each.name:17}{each.summary}" for each in strategies), sep="\n")
        raise typer.Exit


# fmt: off
@takes_bug_and_tool
def reduce(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="MLIR or ONNX, or - for stdin. It is never changed.")],
    bug: Bug,
    tool: Tool,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="OUT", help="Default: FILE.reduced.")] = None,
    json: Annotated[Path | None, typer.Option(metavar="REPORT", help="Default: beside OUT.")] = None,
    inputs: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Data to run the program on.")] = None,
    jobs: Annotated[int | None, typer.Option("-j", "--jobs", metavar="N", help="Default: all cores.")] = None,
    all_bugs: Annotated[bool, typer.Option("--all", help="Find every bug of FILE, each with its repro.")] = False,
    timeout: Annotated[float | None, typer.Option(metavar="S", help="Time limit of one run.")] = None,
    max_time: Annotated[float | None, typer.Option(metavar="S", help="Stop here, with a verified result.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from OUT, where an earlier run stopped.")] = False,
    tries: Annotated[int | None, typer.Option(metavar="N", help="Runs of FILE to wait for a flaky bug.")] = None,
    memory_limit: Annotated[float | None, typer.Option(metavar="GB", help="Memory limit of one run.")] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Leave a strategy out.")] = None,
    file_only: Annotated[bool, typer.Option("--file-only", help="No minimal command, and no one-pass repro.")] = False,
    html: Annotated[bool, typer.Option("--html", help="Also write a page about it, beside OUT.")] = False,
    timeline: Annotated[bool, typer.Option("--timeline", help="At the end, list when each process ran.")] = False,
    list_strategies: Annotated[bool, typer.Option(
        "--list-strategies", callback=_list_strategies, is_eager=True, help="List the strategies, and exit.",
    )] = False,
) -> None:
    # fmt: on
    """Cut FILE down to a small repro of the same bug.

    \b
    reduce model.mlir --oracle "failed to legalize"
    reduce model.mlir --crash -- mlir-opt model.mlir --canonicalize
    reduce model.mlir --emits tensor.reshape -- iree-compile {} --compile-to=input
    reduce model.onnx --with onnxruntime --mismatch
    reduce model.onnx --with iree --all
    reduce model.mlir --test ./interesting.sh
    """
    from oracles.machine import cores
    from reducer.reduce import session, standard_input
    from reducer.reports import summary
    from reducer.runs import timeline as timelines
    from reducer.search.output import Output
    from reducer.search.settings import Settings
    from reducer.terminal.screen import Screen
    from reducer.wording import printable

    names = tuple(name for listed in skip or () for name in listed.split(","))
    memory = None if memory_limit is None else int(memory_limit * 1e9)
    jobs = cores() if jobs is None else jobs
    settings = Settings(jobs, timeout, max_time, memory, names, file_only, resume, tries, all_bugs)
    with timelines.printed_at_the_end(settings.started) if timeline else contextlib.nullcontext(), Screen() as progress:
        if file == Path("-"):
            progress.note(f"Standard input is saved as {(file := standard_input.saved(output))}.")
        places = Output(file, output, json, inputs)
        report, text = session.reduce(file, bug, tool, inputs, places, settings, progress)
    summary.show(report, text)
    if html:
        from reducer.page import single

        print(f"{'Page':9}{printable(str(single.write(report, places.report, text, settings.runs())))}")
