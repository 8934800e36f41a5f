"""From two releases to the commits between them."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from reducer.bisect.commits import search as commits
from reducer.bisect.history.repository import History
from reducer.bisect.job import BisectJob
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases.tester import ReleaseTester
from reducer.bisect.search.algorithm import Bisector
from reducer.bisect.search.evidence import Goal
from reducer.errors import InputError
from reducer.stored.bisection import BisectionResult, Transition

_TAGS = ("v{}", "{}", "candidate-{}", "iree-{}", "llvmorg-{}", "rel-{}", "release-{}", "{package}-{}", "{package}-v{}")


@dataclass(frozen=True)
class Span:
    """The commits between two releases."""

    sought: str  # "regression", "fix" or "window"
    line: list[str]
    ranked: commits.Ranking


def spans(search: Bisector, tester: ReleaseTester, history: History, job: BisectJob) -> list[Span]:
    """The ranked commits where the bug came and, with a build, where it went. With neither, the whole range."""
    result, every = job.result, job.scope.build is not None
    changes = {"regression": result.appears, "fix": result.goes}
    pairs = [(sought, change.before.id, change.after.id) for sought, change in changes.items() if change]
    found = []
    for sought, old, new in pairs[: None if every else 1] or [("window", search.line[0], search.line[-1])]:
        line = commits.line_of(history, commit_of(old, tester, history), commit_of(new, tester, history), result)
        # A release with the bug shows the failing pass. Otherwise the newer one shows the most ops.
        tester.oracle(old if sought == "fix" else new)
        found.append(Span(sought, line, commits.rank(search, tester, history, line, sought, result)))
    return found


def explain_suspects(result: BisectionResult) -> None:
    """Where no release has the bug, the lead to follow is a likely commit that was reverted."""
    reverted = [each for each in result.suspects[: commits.EXPLAINED_SUSPECTS] if each.reverted_by]
    if reverted and not result.changes:
        lead = reverted[0]
        result.reverts_of, result.reverted_by, result.relanded_by = lead.commit, lead.reverted_by, lead.relanded_by


def search_spans(question: BisectQuestion, goal: Goal, found: list[Span], history: History, job: BisectJob) -> None:
    result = job.result

    def refined(name: str, release: Transition | None, commit: Transition | None) -> Transition | None:
        if release is None or commit is None:
            result.stopped = (
                "Built from their commits, the releases do not differ as they do when installed. Check --build."
            )
            return release
        result.releases[name] = release
        return replace(commit, only_changed=commit.only_changed and release.only_changed)

    result.stopped = ""
    question = replace(question, tool=replace(question.tool, python=None))
    for span in found:
        appears, goes = commits.search_commits(question, goal, history, span.line, job, span.ranked)
        if span.sought == "window":
            result.appears, result.goes = appears, goes
        elif span.sought == "regression":
            result.appears = refined("appears", result.appears, appears)
        else:
            result.goes = refined("goes", result.goes, goes)
        if appears and span.sought != "fix":
            commits.explain_reverts(history, found[-1].line[-1], result)


def commit_time(history: History, version: str) -> str | None:
    """When a release's commit was made, if a tag or its name tells which that is."""
    if commit := _tagged(history, version, "") or (re.fullmatch(r"[0-9a-f]{7,64}", version) and history.find(version)):
        return datetime.fromtimestamp(int(history.git.log("-1", "--format=%ct", commit, "--")), UTC).isoformat()
    return None


def _tagged(history: History, version: str, package: str) -> str | None:
    public = version.partition("+")[0]  # 2.10.0+cpu is a build of the commit that is tagged 2.10.0
    tags = (tag.format(name, package=package) for name in (version, public) for tag in _TAGS)
    return next((history.find(f"refs/tags/{tag}") for tag in tags if tag in history.tags), None)


def commit_of(version: str, tester: ReleaseTester, history: History) -> str:
    package, said = tester.package, tester.version_text(version)
    named = map(history.find, re.findall(r"\b[0-9a-f]{40}\b", said) + re.findall(r"^[0-9a-f]{7,64}$", version))
    # A folder such as llvm-19 does not give the whole version.
    tagged = (_tagged(history, name, package) for name in (version, *re.findall(r"version (\d+\.\d+\.\d+)\b", said)))
    if found := next(filter(None, (*named, *tagged)), None):
        return found
    raise InputError(
        f"{history.path} has no commit or tag for {package} {version}. "
        "Check that it is that project's repository and no shallow clone, and run: git fetch --tags"
    )
