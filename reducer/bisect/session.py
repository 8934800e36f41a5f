"""One run of `reducer bisect`: releases, commits, or the one and then the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reducer.bisect import cache, packages, releases
from reducer.bisect.question import Question
from reducer.bisect.release_bench import ReleaseBench
from reducer.bisect.result import Result
from reducer.errors import InputError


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
    from reducer.bisect import commits, handover
    from reducer.bisect.history import History, git

    try:
        history = History(scope.repo)
        result.repo = history.home or result.repo
        if scope.package is None:
            commits.search_range(question, history, scope.build, scope.probes, result)
            return
        with _release_bench(question, scope.package, scope, result) as bench:
            searched = releases.search_releases(bench, scope.probes, result)
            spans = handover.spans(searched, history, result, every=scope.build is not None)
        if scope.build is None:
            handover.explain_suspects(result)
        else:
            handover.search_spans(searched, spans, history, scope.build, scope.probes, result)
    except git.GitCommandError as error:
        raise InputError(f"git failed in {scope.repo}: {' '.join(str(error.stderr).split())}") from None


def _release_bench(question: Question, package: str, scope: Scope, result: Result) -> ReleaseBench:
    if builtin := packages.builtin_for(package):
        question = question.with_builtin(builtin)
    elif not question.tool.is_named and question.bug.test is None:
        raise InputError(f"No built-in tool tests {package}. Give a command after --, such as: -- python run.py {{}}")
    return releases.bench_for(question, package, result, scope.find_links)
