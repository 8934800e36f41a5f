"""One run of `reducer bisect`: releases, commits, or the one and then the other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from reducer.bisect import cache, packages, releases
from reducer.bisect.question import Question
from reducer.bisect.release_bench import ReleaseBench
from reducer.bisect.result import Result
from reducer.errors import InputError

if TYPE_CHECKING:
    from reducer.bisect.history import History
    from reducer.bisect.suspects import Suspect


@dataclass(frozen=True)
class Scope:
    repo: Path | None = None
    build: str | None = None
    package: str | None = None
    find_links: Sequence[str] = ()
    probes: int | None = None

    def __post_init__(self) -> None:
        if self.repo is None and self.package is None:
            raise InputError("Say what to search: commits with --repo PATH, or releases with --package NAME.")
        if self.build is not None and self.repo is None:
            raise InputError("--build needs --repo PATH.")
        if self.find_links and self.package is None:
            raise InputError("--find-links needs --package NAME.")
        if self.probes is not None and self.probes < 0:
            raise InputError("--probes takes a number that is not negative.")


def ends_of(span: str) -> tuple[str, str]:
    old, _, new = span.partition("..")
    if not old or not new or new.startswith(".") or ".." in new:
        raise InputError(f"{span} is not a range. Write OLD..NEW, such as 3.8.0..3.14.0 or v3.8.0..HEAD.")
    return old, new


def bisect(question: Question, scope: Scope, result: Result) -> None:
    cache.bound()
    if scope.repo is None:
        assert scope.package
        with _release_bench(question, scope.package, scope, result) as bench:
            releases.search_releases(bench, scope.probes, result)
        return
    # Imported only here, so that releases can be searched on a machine without git.
    from reducer.bisect.history import History, git

    try:
        history = History(scope.repo)
        result.repo = history.home or result.repo
        if scope.package:
            _releases_then_commits(question, history, scope.package, scope, result)
        else:
            _commits(question, history, scope, result)
    except git.GitCommandError as error:
        raise InputError(f"git failed in {scope.repo}: {' '.join(str(error.stderr).split())}") from None


def builtin_in(history: "History", commit: str, question: Question) -> str:
    """The built-in tool that a repository builds."""
    folders = history.git.ls_tree("--full-tree", "--name-only", commit).splitlines() if question.is_onnx else []
    return next((packages.builtin_for(name) or "" for name in ("onnxruntime", "onnx") if name in folders), "iree")


def _release_bench(question: Question, package: str, scope: Scope, result: Result) -> ReleaseBench:
    if builtin := packages.builtin_for(package):
        question = question.with_builtin(builtin)
    elif not question.tool.is_named and question.bug.test is None:
        raise InputError(f"No built-in tool tests {package}. Give a command after --, such as: -- python run.py {{}}")
    return releases.bench_for(question, package, result, scope.find_links)


def _commits(question: Question, history: "History", scope: Scope, result: Result) -> None:
    from reducer.bisect import commits

    line = commits.line_of(history, history.resolve(result.old), history.resolve(result.new), result)
    question = question.with_builtin(builtin_in(history, line[-1], question))
    result.appears, result.goes = commits.search_commits(
        question, history, line, scope.build, scope.probes, result, question.goal
    )
    commits.explain_reverts(history, line[-1], result)


def _releases_then_commits(question: Question, history: "History", package: str, scope: Scope, result: Result) -> None:
    from reducer.bisect import commits

    with _release_bench(question, package, scope, result) as bench:
        searched = releases.search_releases(bench, scope.probes, result)

        def commit_of(version: str) -> str:
            if found := next(filter(None, map(history.find, releases.revisions_of(bench, version))), None):
                return found
            raise InputError(
                f"{history.path} has no commit or tag for {package} {version}. "
                "Check that it is that project's repository and no shallow clone, and run: git fetch --tags"
            )

        edges = {"regression": searched.finding.appears, "fix": searched.finding.goes}
        spans = {sought: (edge.before, edge.after) for sought, edge in edges.items() if edge}
        stages: dict[str, tuple[list[str], list[Suspect]]] = {}
        for sought, ends in (spans or {"window": (searched.search.line[0], searched.search.line[-1])}).items():
            if not stages or scope.build is not None:
                line = commits.line_of(history, commit_of(ends[0]), commit_of(ends[1]), result)
                # A release with the bug shows the failing pass. Otherwise the newer one shows the most ops.
                bench.oracle(ends[sought != "fix"])
                stages[sought] = line, commits.rank(searched.search, bench, history, line, sought, result)
    if scope.build is None:
        reverted = [each for each in result.suspects[: commits.EXPLAINED_SUSPECTS] if each.reverted_by]
        if reverted and not spans:
            first = reverted[0]
            result.reverts_of, result.reverted_by, result.relanded_by = (
                first.commit,
                first.reverted_by,
                first.relanded_by,
            )
        return
    result.stopped = ""
    question = replace(bench.question, tool=replace(bench.question.tool, python=None))
    for sought, (line, ranked) in stages.items():
        appears, goes = commits.search_commits(
            question, history, line, scope.build, scope.probes, result, searched.goal, ranked
        )
        if sought == "window":
            result.appears, result.goes = appears, goes
            continue
        kind, found = ("appears", appears) if sought == "regression" else ("goes", goes)
        if found:
            result.releases[kind] = release = getattr(result, kind)
            setattr(result, kind, replace(found, only_changed=found.only_changed and release.only_changed))
        else:
            result.stopped = (
                "Built from their commits, the two releases do not differ as their wheels do. Check --build."
            )
    if result.appears and result.appears.before.author:
        commits.explain_reverts(history, line[-1], result)
