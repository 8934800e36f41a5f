"""Checks out and builds commits in a worktree of our own."""

import contextlib
import hashlib
import math
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from oracles import process
from oracles.oracle import Oracle
from oracles.standalone.diagnostics import plain
from reducer.bisect import cache
from reducer.bisect.commits.tree_tools import TreeTools
from reducer.bisect.commits.worktree import Worktree
from reducer.bisect.history.repository import History
from reducer.bisect.job import Job
from reducer.bisect.question import Question
from reducer.bisect.result import Version
from reducer.bisect.search.evidence import Unavailable
from reducer.bisect.search.tester import Tester
from reducer.errors import InputError


@dataclass(frozen=True)
class Variant:
    """A commit, perhaps with one submodule at another commit than the pinned one."""

    commit: str
    path: str = ""
    pin: str = ""

    def __str__(self) -> str:
        return f"{self.commit}:{self.pin}:{self.path}" if self.path else self.commit

    @staticmethod
    def parse(version: str) -> "Variant":
        commit, pin, path, *_ = (*version.split(":", 2), "", "")
        return Variant(commit, path, pin)


class CommitTester(Tester):
    """Checks out and builds each commit before it runs."""

    unit = "commit"

    def __init__(
        self, question: Question, history: History, ends: tuple[str, str], job: Job, resources: contextlib.ExitStack
    ) -> None:
        self.history, self.build, self._ends = history, job.scope.build, ends
        key = (history.checkout or history.git_dir).name, history.git_dir, self.build
        resources.enter_context(cache.using(entry := cache.place(cache.WORKTREES, *key)))
        try:
            resources.enter_context(FileLock(entry / "lock", timeout=0))
        except Timeout:
            raise InputError("Another search is building this repository. Wait for it to end.") from None
        super().__init__(question, job.progress, resources, *key)
        self.tools = TreeTools(question, entry / "tree", history, self.build is not None)
        self.worktree = Worktree(self.tools.tree, history)

    def details(self, version: str) -> Version:
        return self.history.details(version)

    def describe(self, version: str) -> str:
        if (variant := Variant.parse(version)).path:
            return f"{variant.pin[:10]} of {variant.path}, in {variant.commit[:10]}"
        return f"{version[:10]} {self.history.commit(version).subject}"

    def prepare(self, version: str, resources: contextlib.ExitStack) -> Oracle:
        variant = Variant.parse(version)
        self.worktree.checkout(variant.commit, {variant.path: variant.pin})
        if self.build is not None:
            suffix = f"-{hashlib.sha256(version.encode()).hexdigest()[:8]}" if variant.path else ""
            run_build(self.build, self.tools.tree, self.folder / f"build-{variant.commit[:12]}{suffix}.log")
        oracle = resources.enter_context(self.tools.oracle(version))
        self.tools.require_change(*self._ends)
        return oracle


def run_build(command: str, tree: Path, log: Path) -> None:
    """The log is written as the build goes, so that it can be followed, and is whole after Ctrl-C."""
    argv = ["bash", "-c", 'exec bash -o pipefail -c "$1" >"$2" 2>&1', "bash", command, str(log)]
    run = process.run(argv, process.Limits(math.inf, sys.maxsize), cwd=tree)
    if not run.ok:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - (1 << 16)))
            lines = [line.strip() for line in plain(file.read().decode(errors="replace")).splitlines() if line.strip()]
        said = next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "")
        raise Unavailable(f"it does not build ({said[:200] or f'exit status {run.status}'}). The log is {log}")
