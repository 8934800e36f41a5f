"""Checks out and builds commits in a worktree of our own."""

import contextlib
import hashlib
import re
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from filelock import FileLock, Timeout

from oracles.oracle import Oracle
from oracles.releases import cache
from reducer.bisect.commits.build import duration, run_build
from reducer.bisect.commits.tree_tools import TreeTools
from reducer.bisect.commits.worktree import Worktree
from reducer.bisect.history.repository import History
from reducer.bisect.job import BisectJob
from reducer.bisect.question import BisectQuestion
from reducer.bisect.search.tester import Tester
from reducer.errors import InputError
from reducer.stored.bisection import Version

_NOT_BUILT = re.compile(
    r"(?i)(?:^|/)(?:tests?|unittests|docs?|examples|\.github|\.ci)/|_test\.\w+$|\.(?:md|rst|png|svg|ipynb)$"
)


@dataclass(frozen=True)
class CommitVariant:
    """A commit, perhaps with one submodule at another commit than the pinned one, or with some commits reverted."""

    commit: str
    path: str = ""
    pin: str = ""
    without: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "-".join((self.commit, *self.without)) + (f":{self.pin}:{self.path}" if self.path else "")

    @staticmethod
    def parse(version: str) -> "CommitVariant":
        commits, pin, path, *_ = (*version.split(":", 2), "", "")
        commit, *without = commits.split("-")
        return CommitVariant(commit, path, pin, tuple(without))


class CommitTester(Tester):
    """Checks out and builds each commit before it runs."""

    unit = "commit"

    def __init__(
        self,
        question: BisectQuestion,
        history: History,
        line: Sequence[str],
        job: BisectJob,
        resources: contextlib.ExitStack,
        worktree: int = 0,
    ) -> None:
        """`worktree` tells testers apart that hold commits of one repository at the same time."""
        self.history, self.build, self._ends = history, job.scope.build, (line[0], line[-1])
        key = (history.checkout or history.git_dir).name, history.git_dir, self.build
        entry = cache.place(cache.WORKTREES, *key, *([worktree] if worktree else []))
        resources.enter_context(cache.using(entry))
        try:
            resources.enter_context(FileLock(entry / "lock", timeout=0))
        except Timeout:
            raise InputError("Another search is building this repository. Wait for it to end.") from None
        super().__init__(question, job, resources, *key)
        self.tools = TreeTools(question, entry / "tree", history, self.build is not None)
        self.worktree = Worktree(self.tools.tree, history)
        self._changed = history.changed_files(line[0], line[-1])
        self._build_seconds: list[float] = []

    def details(self, version: str) -> Version:
        return self.history.details(CommitVariant.parse(version).commit)

    def describe(self, version: str) -> str:
        if (variant := CommitVariant.parse(version)).path:
            return f"{variant.pin[:10]} of {variant.path}, in {variant.commit[:10]}"
        if variant.without:
            return f"{variant.commit[:10]} with {' and '.join(each[:10] for each in variant.without)} reverted"
        return f"{version[:10]} {self.history.commit(version).subject}"

    def changes_the_build(self, version: str) -> bool:
        return version not in self._changed or not all(map(_NOT_BUILT.search, self._changed[version]))

    def time_for(self, steps: int) -> str:
        # The first build starts from nothing, and later ones shorten as the range does.
        seconds = steps * statistics.median(self._build_seconds[1:][-3:] or [0])
        return f" and {duration(seconds)}" if seconds >= 10 else ""

    def prepare(self, version: str, resources: contextlib.ExitStack) -> Oracle:
        variant = CommitVariant.parse(version)
        commit = self.worktree.reverting(variant.commit, variant.without)
        self.worktree.checkout(commit, {variant.path: variant.pin})
        if self.build is not None:
            suffix = f"-{hashlib.sha256(version.encode()).hexdigest()[:8]}" if version != variant.commit else ""
            log, started = self.folder / f"build-{variant.commit[:12]}{suffix}.log", time.monotonic()
            self.job.result.builds += 1
            run_build(self.build, self.tools.tree, log, self.progress, self.job.seconds_left)
            self._build_seconds.append(time.monotonic() - started)
        oracle = resources.enter_context(self.tools.oracle(commit if variant.without else version))
        self.tools.require_change(*self._ends)
        return oracle
