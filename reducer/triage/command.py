"""The `triage` command."""

import sys
from pathlib import Path
from typing import Any

import click

from oracles.spec import Bug, Tool
from reducer.options import command, option, takes_bug_and_tool


@command
@click.argument("paths", type=Path, nargs=-1, required=True, metavar="PATH...")
@option("-o --output DIR", "Default: triage.", Path, default="triage")
@option("-j --jobs N", "Default: all cores.", int)
@option("--all", "List every blocker of each model, and order the fixes.")
@option("--timeout S", "Time limit of one model's run (600).", float, default=600)
@option("--max-time S", "Time limit of one search, or one list (1800).", float, default=1800)
@option("--memory-limit GB", "Memory limit of one run.", float)
@option("--top N", "Reduce only the N largest groups.", int)
@option("--file-only", "No minimal commands, and no one-pass repros.")
@option("--fresh", "Take nothing from earlier runs in DIR.")
@option("--baseline OLD/triage.json", "Say what is new or fixed.", Path)
@option("--fail-on-new", "Exit 1 if a group is not in the baseline, or a model no longer passes.")
@option("--cluster ADDRESS", "Run on this Dask scheduler's workers.")
@takes_bug_and_tool
def triage(
    paths: tuple[Path, ...],
    bug: Bug,
    tool: Tool,
    output: Path,
    memory_limit: float | None,
    fail_on_new: bool,
    **more: Any,
) -> None:
    """Run many models, group their failures, and reduce one for each bug.

    Each PATH is an ONNX or MLIR file, or a folder of them. With no BUG, every error, crash and time-out counts.

    \b
    reducer triage zoo/ --with iree
    reducer triage zoo/ --with iree --all
    reducer triage zoo/ --with onnxruntime --mismatch
    reducer triage dumps/ -- mlir-opt {} --canonicalize
    reducer triage zoo/ --baseline last-night/triage.json --fail-on-new
    """
    from reducer.errors import InputError
    from reducer.triage import session, terminal
    from reducer.triage.baseline import NEW
    from reducer.triage.zoo import Options

    if fail_on_new and more["baseline"] is None:
        raise InputError("--fail-on-new needs --baseline OLD/triage.json, to tell what is new.")
    memory = None if memory_limit is None else int(memory_limit * 1e9)
    options = Options(output, memory=memory, **more)
    with terminal.Terminal() as progress:
        summary = session.run(paths, bug, tool, options, progress)
    terminal.show(summary, output)
    has_news = summary.regressed or any(group.status == NEW for group in summary.groups)
    if summary.is_inconclusive or (fail_on_new and has_news):
        sys.exit(1)
