"""The commands `bisect`, `bisect-check` and `cache`."""

import contextlib
import shlex
import sys
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import click

from oracles.spec import Bug, Tool
from reducer.bisect.commits.recipes import RECIPES
from reducer.options import command, option, takes_bug_and_tool

ABORT_GIT_BISECT = 128  # git takes any lower status for a verdict

_file = click.argument("file", type=Path)
_build = option("--build CMD", f"A shell line that builds a commit from its root, or one of: {', '.join(RECIPES)}.")
_report = option("--report REPORT", "Read BUG and TOOL here, not beside FILE.", Path)
_inputs = option("--inputs FILE.npz", "The data to run on.", Path)
_timeout = option("--timeout S", "Skip a version whose run takes longer (600).", float, default=600)


@command
@click.argument("span", metavar="OLD..NEW")
@_file
@option("--repo PATH", "Search this repository's commits.", Path)
@_build
@option("--package [conda-forge:]NAME", "Search this package's releases.")
@option("--builds PATTERN", "Search folders such as '/opt/llvm-{version}/bin'.")
@option("--find-links URL", "More wheels, such as nightlies.", multiple=True)
@option("--probes N", "Versions to try for a window or among skips (16 commits, 32 releases).", int)
@_report
@option("--json REPORT", "Write the result here too.", Path)
@_inputs
@_timeout
@option("--max-time S", "Stop after S seconds, with what is left.", float)
@option("--original FILE", "The unreduced file, if no report names it.", Path)
@takes_bug_and_tool
def bisect(
    span: str,
    file: Path,
    bug: Bug,
    tool: Tool,
    report: Path | None,
    json: Path | None,
    inputs: Path | None,
    timeout: float,
    **where: Any,
) -> None:
    """Find the commit or release that brought a bug, or fixed it.

    OLD and NEW are two revisions, or two releases. FILE is the repro.
    """
    from reducer.bisect import session, text
    from reducer.bisect.job import VersionScope
    from reducer.bisect.question import build_question
    from reducer.terminal.screen import Prompt

    scope = VersionScope(**where)
    question = build_question(file, bug, tool, report, inputs, timeout, Prompt())
    line = shlex.join(["reducer", *sys.argv[1:]])
    result = session.bisect(span, question, scope, partial(print, file=sys.stderr), json, line)
    print("\n" + "\n\n".join(filter(None, (result.stopped, text.render(result)))), flush=True)
    if not result.is_answered:
        sys.exit(1)


@command
@_file
@_build
@option("--runs N", "Runs without the bug that make a commit good (5).", int, default=5)
@option("--good-if TEXT", "Another failure that holds TEXT is good, not a skip.", multiple=True)
@_report
@_inputs
@_timeout
@takes_bug_and_tool
def bisect_check(
    file: Path,
    bug: Bug,
    tool: Tool,
    build: str | None,
    runs: int,
    good_if: tuple[str, ...],
    report: Path | None,
    inputs: Path | None,
    timeout: float,
) -> None:
    """Judge the current checkout for `git bisect run`: exit 0 if good, 1 if bad, 125 to skip."""
    from reducer.bisect.commits.check import judge
    from reducer.bisect.question import build_question
    from reducer.terminal.screen import Prompt

    question = build_question(file, bug, tool, report, inputs, timeout, Prompt())
    status, reason = judge(question, build, runs, good_if)
    print(reason)
    sys.exit(status)


@command
@option("--clear", "Remove all that is not in use.")
def cache(clear: bool) -> None:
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


COMMANDS = bisect, bisect_check, cache


@contextlib.contextmanager
def usage_errors_abort_git(words: Sequence[str]) -> Iterator[None]:
    """`git bisect run` would take a mistyped flag's status 2 for a bad commit, and blame one."""
    try:
        yield
    except SystemExit as stop:
        if stop.code == 2 and list(words[:1]) == ["bisect-check"]:
            raise SystemExit(ABORT_GIT_BISECT) from None
        raise
