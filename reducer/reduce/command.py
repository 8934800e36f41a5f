"""The command line of `reduce`: its options, its help, and what it prints at the end."""

import contextlib
import shlex
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from oracles.spec import Bug, Tool
from reducer import options


def _list_strategies(is_wanted: bool) -> None:
    if not is_wanted:
        return
    from reducer.formats.table import all_strategies

    for format, strategies in all_strategies():
        print(f"{format}:")
        for strategy in strategies:
            print(f"  {strategy.name:17}{strategy.summary}")
    raise typer.Exit


@options.takes_bug_and_tool
def reduce(
    bug: Bug,
    tool: Tool,
    command: tuple[str, ...],
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="The program that shows the bug, or - for standard input.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="OUT", help="Where to write the repro. Default: NAME.reduced.EXT."),
    ] = None,
    json: options.JsonReport = None,
    inputs: options.Inputs = None,
    steps: options.Steps = None,
    jobs: options.Jobs = None,
    all_bugs: Annotated[bool, Option("--all", help="Find every bug in FILE, and write a repro for each.")] = False,
    list_each: Annotated[
        bool, Option("--list-each", help="With --all: also list the bugs that one change to the whole model avoids.")
    ] = False,
    timeout: options.RunTimeout = None,
    max_time: Annotated[
        float | None, Option(metavar="S", help="Stop after S seconds, with the smallest verified repro so far.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue from OUT, where an earlier run stopped.")] = False,
    tries: Annotated[int | None, Option(metavar="N", help="Run FILE up to N times to see a flaky bug.")] = None,
    memory_limit: options.MemoryLimit = None,
    skip: Annotated[list[str] | None, Option(metavar="NAME", help="Leave a strategy out. Can be repeated.")] = None,
    file_only: Annotated[
        bool, Option("--file-only", help="Only reduce the file: don't shorten the command or find the failing pass.")
    ] = False,
    html: Annotated[bool, Option("--html", help="Also write a web page about the bug, beside OUT.")] = False,
    timeline: options.ShowTimeline = False,
    list_strategies: Annotated[
        bool,
        Option("--list-strategies", help="List the strategies and exit.", callback=_list_strategies, is_eager=True),
    ] = False,
    version: Annotated[bool, options.VERSION_OPTION] = False,
) -> None:
    """Cut a program down to a small repro of the same bug.

    FILE is MLIR (.mlir, .mlirbc), an ONNX model (.onnx) or an exported PyTorch
    program (.pt2). It is never changed. With no FILE, the command after -- is run
    once, and the program is taken from its calls of a compiler.

    Examples:
      reduce --mismatch -- python train.py
      reduce -- make
      reduce model.mlir --oracle "failed to legalize"
      reduce model.mlir --crash -- mlir-opt model.mlir --canonicalize
      reduce model.mlir --test ./interesting.sh
      reduce model.onnx --with onnxruntime --mismatch
      reduce model.onnx --with iree --all
      reduce model.onnx --with onnxruntime --slower --against 1.20.1
      reduce model.pt2 --with inductor --mismatch
    """
    # These are imported here so that --help and a mistyped option don't wait for them.
    from oracles.machine import cores
    from reducer.formats import table as formats
    from reducer.reduce import session, standard_input
    from reducer.reports import summary
    from reducer.runs import timeline as timelines
    from reducer.search.output import Output
    from reducer.search.settings import Settings
    from reducer.stored import report as reports
    from reducer.terminal.screen import Screen
    from reducer.wording import printable

    settings = Settings(
        jobs=cores() if jobs is None else jobs,
        timeout=timeout,
        max_time=max_time,
        memory=options.bytes_of(memory_limit),
        skip=tuple(name for listed in skip or () for name in listed.split(",")),
        file_only=file_only,
        resume=resume,
        tries=tries,
        all=all_bugs,
        lists_each=list_each,
    )
    with contextlib.ExitStack() as stack:
        call_site = ""
        if file is None:
            from reducer.capture import choosing

            captured = stack.enter_context(choosing.captured(command, bug, tool, inputs, output, steps, settings))
            file, tool, inputs = captured.replay.file, captured.replay.tool, captured.replay.inputs
            call_site = captured.call_site
            output = output or Path(f"captured.reduced{file.suffix}")
            again = _line(["reduce", str(file), "-o", str(output)], inputs, bug, tool)
            print(printable(f"It is saved. To reduce it again without your command: {again}"), file=sys.stderr)
            settings = replace(settings, started=time.monotonic())
        else:
            options.require_model_and_no_steps(file, bug, steps, "reduce")
            tool = replace(tool, command=command)
        if timeline:
            stack.enter_context(timelines.printed_at_the_end(settings.started))
        progress = stack.enter_context(Screen())
        if file == Path("-"):
            file = standard_input.saved(output)
            progress.note(f"Standard input is saved as {file}.")
        places = Output(file, output, json, inputs)
        if html:
            places.require_free_page()
        report, text = session.reduce(file, bug, tool, inputs, places, settings, progress)
        if call_site:
            report = report.updated(call_site=call_site)
            places.save_report(reports.as_dict(report))

    can_fix = formats.of(file).can_be_rewritten and not bug.is_measured
    fix_line = _line(["reducer", "fix", str(file)], inputs, report.bug, report.tool) if can_fix else ""
    summary.show(report, text, report_file=places.report, fix_line=fix_line)
    if html:
        from reducer.page import single

        page = single.write(report, places.report, text, settings.runs())
        print(f"{'Page':9}{printable(str(page))}")


def _line(words: list[str], inputs: Path | None, bug: Bug, tool: Tool) -> str:
    """A command for the same inputs, bug and tool."""
    with_inputs = ["--inputs", str(inputs)] if inputs else []
    return shlex.join([*words, *with_inputs, *options.as_words(bug, tool)])
