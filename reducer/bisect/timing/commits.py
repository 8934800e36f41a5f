"""Bisects a slowdown over commits, with a worktree for each of the two versions that are compared."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from oracles.oracle import Oracle
from reducer.bisect.commits import from_releases
from reducer.bisect.commits import search as commits
from reducer.bisect.commits.tester import CommitTester
from reducer.bisect.history.repository import History
from reducer.bisect.job import BisectJob
from reducer.bisect.programs import WrongTool
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases.tester import ReleaseTester
from reducer.bisect.search.tester import Tester
from reducer.bisect.timing import search
from reducer.wording import counted


class _TesterOfOwnTree(CommitTester):
    """A build that installs its tool elsewhere would replace the other side's too."""

    def prepare(self, version: str, resources: contextlib.ExitStack) -> Oracle:
        oracle = super().prepare(version, resources)
        if self.tools.runs_tool_from_outside:
            raise WrongTool(
                "To time two commits side by side, each needs its tool inside its own tree. "
                "Build it there, and name it by its path from the tree's root, such as build/bin/tool."
            )
        return oracle


def search_repository(question: BisectQuestion, history: History, job: BisectJob) -> None:
    result = job.result
    if job.scope.has_releases:
        search.search_releases(question, job)
        _descend_from_releases(question, history, job)
        return
    line = commits.line_of(history, history.resolve(result.old), history.resolve(result.new), result)
    _search_commits(question, history, line, job)
    commits.explain_reverts(history, line[-1], result)


def _search_commits(question: BisectQuestion, history: History, line: Sequence[str], job: BisectJob) -> None:
    def opened(asked: BisectQuestion, resources: contextlib.ExitStack) -> tuple[Tester, Tester, Sequence[str]]:
        first, second = (_TesterOfOwnTree(asked, history, line, job, resources, worktree) for worktree in range(2))
        if job.scope.build is not None:
            job.result.logs = str(first.folder)
        return first, second, line

    search.search(question.with_builtin(commits.builtin_in(history, line[-1], question)), job, opened)


def _descend_from_releases(question: BisectQuestion, history: History, job: BisectJob) -> None:
    """Searches the commits of the release that brought the slowdown or, failing that, of the one that ended it."""
    result = job.result
    name, change = ("appears", result.appears) if result.appears else ("goes", result.goes)
    if change is None:
        return
    with contextlib.ExitStack() as resources:
        tester = ReleaseTester(question, job, resources, lambda _: None)
        old, new = (from_releases.commit_of(each.id, tester, history) for each in (change.before, change.after))
    line = commits.line_of(history, old, new, result)
    if job.scope.build is None:
        between = f"{old[:10]}..{new[:10]}, {counted(len(line) - 1, 'commit')}"
        result.notes.append(f"{change.after.id} has {between}. Give --build CMD to search those.")
        return
    of_commits = replace(result, time_steps=[], timings=[], appears=None, goes=None, steps=0, builds=0)
    in_tree = replace(question, tool=replace(question.tool, python=None))
    _search_commits(in_tree, history, line, replace(job, result=of_commits))
    result.steps += of_commits.steps
    result.builds += of_commits.builds
    result.logs = of_commits.logs
    commit = of_commits.appears if result.appears else of_commits.goes
    if commit is None:
        result.stopped = (
            "Built from their commits, the releases do not differ as they do when installed. Check --build."
        )
        return
    result.releases[name] = change
    result.time_steps += of_commits.time_steps
    setattr(result, name, commit)
