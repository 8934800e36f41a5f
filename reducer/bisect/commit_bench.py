"""Checks out and builds commits in a worktree of our own."""

import contextlib
import hashlib
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from oracles import process
from oracles.diagnostics import plain
from oracles.oracle import Oracle
from reducer.bisect import cache
from reducer.bisect.bench import Workbench
from reducer.bisect.evidence import Unavailable
from reducer.bisect.history import History
from reducer.bisect.question import Question
from reducer.bisect.tree_tools import TreeTools
from reducer.bisect.worktree import Worktree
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


class CommitBench(Workbench):
    unit = "commit"

    def __init__(self, question: Question, history: History, build: str | None, ends: tuple[str, str]) -> None:
        name = (history.checkout or history.git_dir).name
        super().__init__(question, name, history.git_dir, build)
        self.history, self.build, self._ends = history, build, ends
        self._entry = cache.place(cache.WORKTREES, name, history.git_dir, build)
        self.tools = TreeTools(question, self._entry / "tree", history, build is not None)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as held:
            held.enter_context(cache.using(self._entry))
            try:
                held.enter_context(FileLock(self._entry / "lock", timeout=0))
            except Timeout:
                raise InputError("Another search is building this repository. Wait for it to end.") from None
            self.worktree = Worktree(self.tools.tree, self.history)
            super().__enter__()
            self._resources.push(held.pop_all())
        return self

    def describe(self, version: str) -> str:
        variant = Variant.parse(version)
        if variant.path:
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
