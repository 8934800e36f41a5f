"""A judge of the current checkout, for plain `git bisect run`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from oracles.errors import VersionUnavailable
from oracles.outcome import Verdict
from oracles.releases import cache
from reducer.bisect.commits.build import run_build
from reducer.bisect.commits.search import builtin_in
from reducer.bisect.commits.tree_tools import TreeTools
from reducer.bisect.history.repository import History
from reducer.bisect.question import BisectQuestion
from reducer.bisect.search.evidence import VersionRun
from reducer.bisect.search.sampler import VersionSampler
from reducer.errors import InputError

GOOD, BAD, SKIP = 0, 1, 125


def judge(question: BisectQuestion, build: str | None, runs: int, good_if: Sequence[str]) -> tuple[int, str]:
    """The exit status, and the reason for it."""
    goal = question.goal
    if goal.from_ends:
        raise InputError("One commit can't tell which failure is the bug. Name it, with --oracle TEXT or --crash.")
    if runs < 1 or "" in good_if:
        raise InputError("--runs takes a positive number, and --good-if a part of a message.")
    history = History(Path.cwd())
    tree, commit = history.checkout or Path.cwd(), history.resolve("HEAD")
    question = question.with_builtin(builtin_in(history, commit, question))
    samples: list[VersionRun] = []
    try:
        if build is not None:
            with cache.using(logs := cache.place(cache.SEARCHES, tree.name, history.git_dir, build)):
                run_build(build, tree, logs / f"build-{commit[:12]}.log", print)
        _require_pinned_submodules(history)
        tools = TreeTools(question, tree, history, build is not None)
        oracle = tools.oracle(commit)
    except VersionUnavailable as error:
        return SKIP, f"skip: {error}"
    with oracle, tempfile.TemporaryDirectory(prefix="reducer-bisect-") as work:
        started = tree / history.git.rev_parse("--git-path", "BISECT_START")
        if started.exists():
            tools.require_newer(commit, started.stat().st_mtime_ns)
        sampler = VersionSampler(question, Path(work))
        while len(samples) < runs and all(sample.tested for sample in samples):
            samples.append(sample := sampler.sample(commit, oracle))
            if goal.is_met_by(sample):
                return BAD, f"bad: {sample.text}"
    if samples[-1].needs_older_form:  # only a bad commit could show that this form still has the bug
        return SKIP, "skip: it can't read the file"
    if any(s.verdict is Verdict.NO_BUG or (s.tested and any(text in s.text for text in good_if)) for s in samples):
        return GOOD, f"good: no bug in {len(samples)} runs"
    return SKIP, f"skip: {'it fails in another way: ' if samples[-1].tested else ''}{samples[-1].text}"


def _require_pinned_submodules(history: History) -> None:
    """`git bisect` does not move submodules. Every step would be wrong in the same way, so this is no skip."""
    rows = history.try_git("submodule", "status", "--recursive").splitlines()
    if stale := [row.split(" ", 1)[1].rpartition(" (")[0] or row.split(" ", 1)[1] for row in rows if row[0] in "+U"]:
        raise InputError(
            f"The submodule {stale[0]} is not at the commit that this one pins, so the tree is not the version under "
            "test. Start --build with: git submodule update --recursive"
        )
