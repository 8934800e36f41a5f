"""The `fix` command."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click

from oracles.spec import Bug, Tool
from reducer.options import command, option, takes_bug_and_tool


@command
@click.argument("file", type=Path)
@option("-o --output OUT", "Default: FILE.fixed.", Path)
@option("--json REPORT", "Default: beside OUT.", Path)
@option("--inputs FILE.npz", "Data to run the model on.", Path)
@option("-j --jobs N", "Default: all cores.", int)
@option("--timeout S", "Time limit of one run.", float)
@option("--max-time S", "Stop here.", float)
@option("--resume", "Go on with the changes of an earlier run.")
@option("--cosine X", "With {exclude}: the results hold if their cosine is X or more.", float)
@option("--try-newest", "Also install the tool's newest release, and try that.")
@option("--file-only", "No repros of the bugs that remain.")
@option("--timeline", "At the end, list when each process ran.")
@takes_bug_and_tool
def fix(
    file: Path,
    bug: Bug,
    tool: Tool,
    output: Path | None,
    json: Path | None,
    inputs: Path | None,
    jobs: int | None,
    cosine: float | None,
    try_newest: bool,
    timeline: bool,
    **more: Any,
) -> None:
    """Rewrite an ONNX model so that it works under TOOL, with the same results.

    It also tells which settings make the original work. For MLIR, that is all.

    \b
    reducer fix model.onnx --with iree
    reducer fix model.onnx --with onnxruntime --inputs real.npz
    reducer fix model.onnx --mismatch --cosine 0.99 --transform 'python quantise.py {} {out} {exclude}'
    """
    from oracles.machine import cores
    from reducer.diagnose.reducing.task import Task
    from reducer.fix import report, session
    from reducer.reports.summary import show_rows
    from reducer.runs import timeline as timelines
    from reducer.search.settings import Settings
    from reducer.terminal.screen import Screen

    settings = Settings(cores() if jobs is None else jobs, **more)
    with timelines.printed_at_the_end(settings.started) if timeline else contextlib.nullcontext(), Screen() as progress:
        task = Task(file, inputs, session.places(file, output, json, inputs), settings, progress, settings.runs())
        found = session.fix(task, bug, tool, session.Wishes(cosine, try_newest))
    print()
    show_rows(report.rows(found))
    sys.exit(0 if found.has_fix else 1)
