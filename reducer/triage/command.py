"""The command line of `triage`: its options, its help, and its exit status."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oracles.spec import Bug, Tool
from reducer import options


@options.takes_bug_and_tool
def triage(
    bug: Bug,
    tool: Tool,
    command: tuple[str, ...],
    paths: Annotated[list[Path] | None, Argument(metavar="PATH...", help="Models, or folders of them.")] = None,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where to write.")] = Path("triage"),
    jobs: options.Jobs = None,
    all_bugs: Annotated[
        bool, Option("--all", help="Find every bug of each model, and say in which order to fix them.")
    ] = False,
    timeout: Annotated[float, Option(metavar="S", help="Time limit of one run of a model, in seconds.")] = 600.0,
    max_time: Annotated[
        float, Option(metavar="S", help="Time limit for reducing one bug, or for listing the bugs of one model.")
    ] = 1800.0,
    memory_limit: options.MemoryLimit = None,
    top: Annotated[int | None, Option(metavar="N", help="Reduce only the N bugs that most models have.")] = None,
    file_only: Annotated[
        bool, Option("--file-only", help="Only reduce the files: don't shorten commands or find failing passes.")
    ] = False,
    fresh: Annotated[bool, Option("--fresh", help="Don't reuse the results of earlier runs in DIR.")] = False,
    baseline: Annotated[
        Path | None, Option(metavar="JSON", help="The triage.json of an earlier run. Say what is new or fixed since.")
    ] = None,
    fail_on_new: Annotated[
        bool, Option("--fail-on-new", help="Exit 1 if a bug is not in the baseline, or a model no longer passes.")
    ] = False,
    bisect: Annotated[
        bool, Option("--bisect", help="Find the release or commit that brought each bug that is not in the baseline.")
    ] = False,
    repo: Annotated[
        Path | None, Option(metavar="PATH", help="The tool's git repository. Its commit is noted, for --bisect.")
    ] = None,
    build: Annotated[str | None, Option(metavar="CMD", help="For --bisect: how to build a commit of --repo.")] = None,
    find_links: Annotated[
        list[str] | None, Option(metavar="URL", help="For --bisect: also take wheels from this page.")
    ] = None,
    steps: options.Steps = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")] = None,
) -> None:
    """Run many models, group their failures, and reduce each bug.

    Models are MLIR (.mlir, .mlirbc), ONNX (.onnx) or exported PyTorch (.pt2).
    With no BUG option, every error, crash and time-out counts. With no PATH, the
    command after -- is run once, and the models are those that it compiles.

    Examples:
      reducer triage -- pytest tests/
      reducer triage zoo/ --with iree
      reducer triage zoo/ --with iree --all
      reducer triage zoo/ --with onnxruntime --mismatch
      reducer triage dumps/ -- mlir-opt {} --canonicalize
      reducer triage zoo/ --baseline last-night/triage.json --fail-on-new --bisect
    """
    # These are imported here so that --help and a mistyped option don't wait for them.
    from reducer.errors import InputError
    from reducer.triage import session, terminal
    from reducer.triage.baseline import NEW
    from reducer.triage.zoo import Options

    if fail_on_new and baseline is None:
        raise InputError("--fail-on-new needs --baseline OLD/triage.json, to tell what is new.")
    if not (paths or command):
        raise InputError("Name the models, or give a command after --, as in: reducer triage -- pytest tests/")
    if paths and steps is not None:
        raise InputError("--steps is for a command whose programs are captured, so it goes with no PATH.")
    triage_options = Options(
        output,
        timeout=timeout,
        max_time=max_time,
        memory=options.bytes_of(memory_limit),
        top=top,
        file_only=file_only,
        fresh=fresh,
        jobs=jobs,
        baseline=baseline,
        cluster=cluster,
        all=all_bugs,
        steps=steps,
        bisect=bisect,
        repo=repo,
        build=build,
        find_links=tuple(find_links or ()),
    )
    with terminal.Terminal() as progress:
        if paths:
            summary = session.run(paths, bug, replace(tool, command=command), triage_options, progress)
        else:
            summary = session.run_command(command, bug, tool, triage_options, progress)
    terminal.show(summary, output)
    has_news = summary.regressed or any(group.status == NEW for group in summary.groups)
    if summary.is_inconclusive or (fail_on_new and has_news):
        sys.exit(1)
