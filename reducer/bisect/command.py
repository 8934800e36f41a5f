"""The command lines of `bisect`, `bisect-check` and `cache`: their options, their help, and their exit statuses."""

import shlex
import sys
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oracles.spec import Bug, Tool
from reducer import options
from reducer.bisect.commits.recipes import RECIPES

_BUILD_HELP = f"A shell line that builds a commit, run from its root. Or a ready recipe: {', '.join(RECIPES)}."

_Repro = Annotated[Path, Argument(metavar="FILE", help="The repro: MLIR, ONNX or an exported PyTorch program (.pt2).")]
_Build = Annotated[str | None, Option("--build", metavar="CMD", help=_BUILD_HELP)]
_Report = Annotated[
    Path | None, Option("--report", metavar="REPORT", help="The report that holds BUG and TOOL. Default: beside FILE.")
]
_Timeout = Annotated[float, Option("--timeout", metavar="S", help="Skip a version whose run takes over S seconds.")]


@options.takes_bug_and_tool
def bisect(
    span: Annotated[str, Argument(metavar="OLD..NEW", help="Two git revisions, or two releases.")],
    file: _Repro,
    bug: Bug,
    tool: Tool,
    repo: Annotated[Path | None, Option(metavar="PATH", help="Search the commits of this git repository.")] = None,
    build: _Build = None,
    package: Annotated[
        str | None, Option(metavar="NAME", help="Search the releases of this PyPI package, or of conda-forge:NAME.")
    ] = None,
    builds: Annotated[
        str | None, Option(metavar="PATTERN", help="Search installed builds, such as '/opt/llvm-{version}/bin'.")
    ] = None,
    find_links: Annotated[
        list[str] | None, Option(metavar="URL", help="Also take wheels from this page, such as nightly builds.")
    ] = None,
    probes: Annotated[
        int | None,
        Option(
            metavar="N",
            help="How many versions to sample when both ends behave alike, or when versions must be skipped. "
            "Default: 16 commits, or 32 releases.",
        ),
    ] = None,
    report: _Report = None,
    json: Annotated[Path | None, Option("--json", metavar="REPORT", help="Also write the result to this file.")] = None,
    inputs: options.Inputs = None,
    timeout: _Timeout = 600.0,
    max_time: Annotated[
        float | None, Option(metavar="S", help="Stop after S seconds, and print the range that is left.")
    ] = None,
    original: Annotated[
        Path | None, Option(metavar="FILE", help="The file from before the reduction, if no report names it.")
    ] = None,
) -> None:
    """Find the commit or release that introduced or fixed a bug.

    Give --repo, --package or --builds to say where the versions come from.
    BUG and TOOL are read from the report that `reduce` wrote beside FILE.

    Examples:
      reducer bisect 3.1.0..3.9.0 m.reduced.mlir --package iree-base-compiler
      reducer bisect v1.0..main m.reduced.mlir --repo ../compiler --build make
      reducer bisect 19..22 m.reduced.mlir --builds '/usr/lib/llvm-{version}/bin'
    """
    # These are imported here so that --help and a mistyped option don't wait for them.
    from reducer.bisect import session, text
    from reducer.bisect.job import VersionScope
    from reducer.bisect.question import build_question
    from reducer.terminal.screen import Prompt

    scope = VersionScope(
        repo=repo,
        build=build,
        package=package,
        find_links=tuple(find_links or ()),
        probes=probes,
        builds=builds,
        max_time=max_time,
        original=original,
    )
    question = build_question(file, bug, tool, report, inputs, timeout, Prompt())
    typed_line = shlex.join(["reducer", *sys.argv[1:]])
    result = session.bisect(span, question, scope, partial(print, file=sys.stderr), json, typed_line)
    paragraphs = [paragraph for paragraph in (result.stopped, text.render(result)) if paragraph]
    print("\n" + "\n\n".join(paragraphs), flush=True)
    if not result.is_answered:
        sys.exit(1)


@options.takes_bug_and_tool
def bisect_check(
    file: _Repro,
    bug: Bug,
    tool: Tool,
    build: _Build = None,
    runs: Annotated[int, Option(metavar="N", help="Call a commit good after N runs without the bug.")] = 5,
    good_if: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="If another failure contains TEXT, call the commit good instead of skipping it."),
    ] = None,
    report: _Report = None,
    inputs: options.Inputs = None,
    timeout: _Timeout = 600.0,
) -> None:
    """Test the current checkout, for use with `git bisect run`.

    It exits 0 if the commit is good, 1 if it is bad, and 125 to skip it.
    """
    from reducer.bisect.commits.check import judge
    from reducer.bisect.question import build_question
    from reducer.terminal.screen import Prompt

    question = build_question(file, bug, tool, report, inputs, timeout, Prompt())
    status, reason = judge(question, build, runs, tuple(good_if or ()))
    print(reason)
    sys.exit(status)


def cache(clear: Annotated[bool, Option("--clear", help="Remove everything that is not in use.")] = False) -> None:
    """Show or clear the files that are kept between runs.

    These are bisect's environments, git worktrees, verdicts and build logs, and
    Inductor's CPU probes and compiled headers.
    """
    from oracles.releases import cache as store
    from oracles.tools.torch_runner import kept_builds

    print(f"{store.root()}, bounded to {store.bound() / 1e9:g} GB and {store.KEPT_WORKTREES} worktrees")
    last_used = {entry: time for kind in store.KINDS for entry, time in store.entries(kind).items()}
    builds = kept_builds()
    if builds.is_dir():
        last_used[builds] = builds.stat().st_mtime
    bytes_kept = 0
    for entry, time in last_used.items():
        size = store.size(entry)
        if clear and store.remove(entry):
            note = "  removed"
        else:
            note = "  in use, kept" if clear else ""
            bytes_kept += size
        name = entry if entry == builds else entry.relative_to(store.root())
        print(f"{size / 1e6:10.1f} MB  {date.fromtimestamp(time)}  {name}{note}")
    print(f"{bytes_kept / 1e6:10.1f} MB  in all")
