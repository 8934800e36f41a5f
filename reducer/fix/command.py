"""The command line of `fix`: its options, its help, and its exit status."""

import contextlib
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oracles.spec import Bug, Tool
from reducer import options


@options.takes_bug_and_tool
def fix(
    bug: Bug,
    tool: Tool,
    command: tuple[str, ...],
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="The model that shows the bug. It is never changed.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="OUT", help="Where to write the fixed model. Default: NAME.fixed.EXT."),
    ] = None,
    json: options.JsonReport = None,
    inputs: options.Inputs = None,
    steps: options.Steps = None,
    jobs: options.Jobs = None,
    timeout: options.RunTimeout = None,
    max_time: Annotated[float | None, Option(metavar="S", help="Stop after S seconds.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue with the changes of an earlier run.")] = False,
    cosine: Annotated[
        float | None,
        Option(metavar="X", help="With {exclude} in --transform: accept results with a cosine similarity of X."),
    ] = None,
    try_newest: Annotated[
        bool, Option("--try-newest", help="Also install the tool's newest release, and try that.")
    ] = False,
    file_only: Annotated[bool, Option("--file-only", help="Don't write repros of the bugs that remain.")] = False,
    timeline: options.ShowTimeline = False,
) -> None:
    """Rewrite a model, or find settings, to get around a bug.

    An ONNX model (.onnx) or an exported PyTorch program (.pt2) is rewritten so that
    it works under TOOL and gives the same results. For MLIR (.mlir, .mlirbc), fix
    looks for passes to run first. With no FILE, the command after -- is run once,
    and the program is taken from its calls of a compiler.

    Examples:
      reducer fix model.onnx --with iree
      reducer fix model.pt2 --with iree
      reducer fix --mismatch -- python train.py
      reducer fix model.onnx --with onnxruntime --inputs real.npz
      reducer fix model.onnx --mismatch --cosine 0.99 \\
          --transform 'python quantise.py {} {out} {exclude}'
    """
    # These are imported here so that --help and a mistyped option don't wait for them.
    from oracles.machine import cores
    from reducer.diagnose.reducing.task import ReductionTask
    from reducer.fix import report, session
    from reducer.reports.summary import show_rows
    from reducer.runs import timeline as timelines
    from reducer.search.settings import Settings
    from reducer.terminal.screen import Screen

    settings = Settings(
        jobs=cores() if jobs is None else jobs,
        timeout=timeout,
        max_time=max_time,
        file_only=file_only,
        resume=resume,
    )
    with contextlib.ExitStack() as stack:
        if file is None:
            from reducer.capture import choosing

            session.require_fixable(bug)
            replay = stack.enter_context(choosing.captured(command, bug, tool, inputs, output, steps, settings)).replay
            file, tool, inputs = replay.file, replay.tool, replay.inputs
            output = output or Path(f"captured.fixed{file.suffix}")
            settings = replace(settings, started=time.monotonic())
        else:
            options.require_model_and_no_steps(file, bug, steps, "reducer fix")
            tool = replace(tool, command=command)
        if timeline:
            stack.enter_context(timelines.printed_at_the_end(settings.started))
        progress = stack.enter_context(Screen())
        task = ReductionTask(
            file, inputs, session.places(file, output, json, inputs), settings, progress, settings.runs()
        )
        found = session.fix(task, bug, tool, session.FixOptions(cosine, try_newest))
    print()
    show_rows(report.rows(found))
    sys.exit(0 if found.has_fix else 1)
