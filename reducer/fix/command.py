"""The command line of `fix`: its options, its help, and its exit status."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oracles.spec import Bug, Tool
from reducer import options


@options.takes_bug_and_tool
def fix(
    file: Annotated[Path, Argument(metavar="FILE", help="The model that shows the bug. It is never changed.")],
    bug: Bug,
    tool: Tool,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="OUT", help="Where to write the fixed model. Default: NAME.fixed.EXT."),
    ] = None,
    json: options.JsonReport = None,
    inputs: options.Inputs = None,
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

    An ONNX model (.onnx) is rewritten so that it works under TOOL and gives the
    same results. For MLIR (.mlir, .mlirbc) and PyTorch (.pt2), fix only looks for
    settings of TOOL under which the original works.

    Examples:
      reducer fix model.onnx --with iree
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
    timeline_printer = timelines.printed_at_the_end(settings.started) if timeline else contextlib.nullcontext()
    with timeline_printer, Screen() as progress:
        task = ReductionTask(
            file, inputs, session.places(file, output, json, inputs), settings, progress, settings.runs()
        )
        found = session.fix(task, bug, tool, session.FixOptions(cosine, try_newest))
    print()
    show_rows(report.rows(found))
    sys.exit(0 if found.has_fix else 1)
