"""The `triage` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from oracles.spec import Bug, Tool
from reducer.options import takes_bug_and_tool


def _option(*flags: str, metavar: str | None = None, text: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, show_default=False)


# fmt: off
@takes_bug_and_tool
def triage(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="ONNX and MLIR files, and folders of them.")],
    bug: Bug,
    tool: Tool,
    output: Annotated[Path, _option("-o", "--output", metavar="DIR", text="Default: triage.")] = Path("triage"),
    jobs: Annotated[int | None, _option("-j", "--jobs", metavar="N", text="Default: all cores.")] = None,
    all_bugs: Annotated[bool, _option("--all", text="List every blocker of each model, and order the fixes.")] = False,
    timeout: Annotated[float, _option(metavar="S", text="Time limit of one model's run (600).")] = 600,
    max_time: Annotated[float, _option(metavar="S", text="Time limit of one search, or one list (1800).")] = 1800,
    memory_limit: Annotated[float | None, _option(metavar="GB", text="Memory limit of one run.")] = None,
    top: Annotated[int | None, _option(metavar="N", text="Reduce only the N largest groups.")] = None,
    file_only: Annotated[bool, _option("--file-only", text="No minimal commands, and no one-pass repros.")] = False,
    fresh: Annotated[bool, _option("--fresh", text="Take nothing from earlier runs in DIR.")] = False,
    baseline: Annotated[Path | None, _option(metavar="OLD/triage.json", text="Say what is new or fixed.")] = None,
    fail_on_new: Annotated[bool, _option("--fail-on-new", text="Exit 1 if a group is not in the baseline.")] = False,
    cluster: Annotated[str | None, _option(metavar="ADDRESS", text="Run on this Dask scheduler's workers.")] = None,
) -> None:
    # fmt: on
    """Run many models, group their failures, and reduce one for each bug.

    With no BUG, every error, crash and time-out counts.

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

    if fail_on_new and baseline is None:
        raise InputError("--fail-on-new needs --baseline OLD/triage.json, to tell what is new.")
    memory = None if memory_limit is None else int(memory_limit * 1e9)
    options = Options(output, timeout, max_time, memory, top, file_only, fresh, jobs, cluster, baseline, all_bugs)
    with terminal.Terminal() as progress:
        summary = session.run(paths, bug, tool, options, progress)
    terminal.show(summary, output)
    if summary.is_inconclusive or (fail_on_new and any(group.status == NEW for group in summary.groups)):
        raise typer.Exit(1)
