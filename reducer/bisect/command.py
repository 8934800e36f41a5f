"""The commands `bisect`, `bisect-check` and `cache`."""

import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from reducer.bisect.commits.recipes import RECIPES
from reducer.options import takes_bug_and_tool

ABORT_GIT_BISECT = 128  # git takes any lower status for a verdict


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


File = Annotated[Path, typer.Argument(metavar="FILE", help="The repro, MLIR or ONNX.", show_default=False)]
Build = Annotated[
    str | None,
    _option("--build", "CMD", f"A shell line that builds a commit from its root, or one of: {', '.join(RECIPES)}."),
]
Report = Annotated[Path | None, _option("--report", "REPORT", "Read BUG and TOOL here, not beside FILE.")]
Inputs = Annotated[Path | None, _option("--inputs", "FILE.npz", "The data to run on.")]
Timeout = Annotated[float, _option("--timeout", "S", "Skip a version whose run takes longer (600).")]


@takes_bug_and_tool
def bisect(
    span: Annotated[str, typer.Argument(metavar="OLD..NEW", help="Two revisions, or two releases.")],
    file: File,
    bug: Any,
    tool: Any,
    repo: Annotated[Path | None, _option("--repo", "PATH", "Search this repository's commits.")] = None,
    build: Build = None,
    package: Annotated[
        str | None, _option("--package", "[conda-forge:]NAME", "Search this package's releases.")
    ] = None,
    builds: Annotated[
        str | None, _option("--builds", "PATTERN", "Search folders such as '/opt/llvm-{version}/bin'.")
    ] = None,
    find_links: Annotated[list[str] | None, _option("--find-links", "URL", "More wheels, such as nightlies.")] = None,
    probes: Annotated[
        int | None,
        _option("--probes", "N", "Versions to try for a window or among skips (16 commits, 32 releases)."),
    ] = None,
    report: Report = None,
    json: Annotated[Path | None, _option("--json", "REPORT", "Write the result here too.")] = None,
    inputs: Inputs = None,
    timeout: Timeout = 600,
    max_time: Annotated[float | None, _option("--max-time", "S", "Stop after S seconds, with what is left.")] = None,
    original: Annotated[
        Path | None, _option("--original", "FILE", "The unreduced file, if no report names it.")
    ] = None,
) -> None:
    """Find the commit or release that brought a bug, or fixed it."""
    from reducer.bisect import session, text
    from reducer.bisect.job import Scope
    from reducer.bisect.question import build_question

    scope = Scope(repo, build, package, find_links or (), probes, builds, max_time, original)
    question = build_question(file, bug, tool, report, inputs, timeout)
    command = shlex.join(["reducer", *sys.argv[1:]])
    result = session.bisect(span, question, scope, partial(print, file=sys.stderr), json, command)
    print("\n" + "\n\n".join(filter(None, (result.stopped, text.render(result)))), flush=True)
    if not result.is_answered:
        raise typer.Exit(1)


@takes_bug_and_tool
def bisect_check(
    file: File,
    bug: Any,
    tool: Any,
    build: Build = None,
    runs: Annotated[int, _option("--runs", "N", "Runs without the bug that make a commit good (5).")] = 5,
    good_if: Annotated[
        list[str] | None, _option("--good-if", "TEXT", "Another failure that holds TEXT is good, not a skip.")
    ] = None,
    report: Report = None,
    inputs: Inputs = None,
    timeout: Timeout = 600,
) -> None:
    """Judge the current checkout for `git bisect run`: exit 0 if good, 1 if bad, 125 to skip."""
    from reducer.bisect.commits.check import judge
    from reducer.bisect.question import build_question

    status, reason = judge(build_question(file, bug, tool, report, inputs, timeout), build, runs, good_if or ())
    print(reason)
    raise typer.Exit(status)


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove all that is not in use.")] = False,
) -> None:
    """Show or clear the environments, worktrees, verdicts and build logs that bisect keeps."""
    from reducer.bisect import cache as store

    print(f"{store.root()}, bounded to {store.bound() / 1e9:g} GB and {store.KEPT_WORKTREES} worktrees")
    total = 0
    for entry, used in (each for kind in store.KINDS for each in store.entries(kind).items()):
        size = store.size(entry)
        note = ("  removed" if store.remove(entry) else "  in use, kept") if clear else ""
        total += 0 if note == "  removed" else size
        print(f"{size / 1e6:10.1f} MB  {date.fromtimestamp(used)}  {entry.relative_to(store.root())}{note}")
    print(f"{total / 1e6:10.1f} MB  in all")


COMMANDS: dict[str, Callable[..., None]] = {"bisect": bisect, "bisect-check": bisect_check, "cache": cache}


@contextlib.contextmanager
def usage_errors_abort_git(words: Sequence[str]) -> Iterator[None]:
    """`git bisect run` would take a mistyped flag's status 2 for a bad commit, and blame one."""
    try:
        yield
    except SystemExit as stop:
        if stop.code == 2 and list(words[:1]) == ["bisect-check"]:
            raise SystemExit(ABORT_GIT_BISECT) from None
        raise
