"""One bisection, from its arguments to its report: releases, commits, or the one and then the other."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from reducer import report
from reducer.bisect import cache, text
from reducer.bisect.job import Job, Scope
from reducer.bisect.question import Question, is_report
from reducer.bisect.releases.index_settings import without_secrets
from reducer.bisect.releases.tester import ReleaseTester
from reducer.bisect.result import Result
from reducer.bisect.search import findings
from reducer.bisect.search.algorithm import Plan, Search
from reducer.errors import InputError, NotReproduced

RELEASE_PROBES = 32


def bisect(
    span: str, question: Question, scope: Scope, progress: Callable[[str], None], json: Path | None, command: str = ""
) -> Result:
    """Searches OLD..NEW and saves the result, also as far as it got when an error or Ctrl-C ends the search."""
    old, _, new = span.partition("..")
    if not old or not new or new.startswith(".") or ".." in new:
        raise InputError(f"{span} is not a range. Write OLD..NEW, such as 3.8.0..3.14.0 or v3.8.0..HEAD.")
    result = Result(old, new, scope.package, str(scope.repo) if scope.repo else None, without_secrets(command))
    job = Job(scope, result, progress)
    if json:
        _require_writable(json, question)
    cache.bound()
    try:
        if scope.repo:
            _search_repository(question, scope.repo, job)
        else:
            with contextlib.ExitStack() as resources:
                _search_releases(question, job, resources)
    except KeyboardInterrupt:
        result.stopped = "The search was interrupted."
        _save(question, job, json, finished=False)
        progress(f"\nInterrupted. The verdicts so far are kept. To go on: {result.command or 'ask again'}")
        raise
    except (InputError, NotReproduced) as error:
        result.stopped = str(error)
        if result.tested:
            _save(question, job, json, finished=bool(result.changes))
        if result.changes:
            progress(f"\n{text.render(result)}\n")
        raise
    _save(question, job, json, finished=True)
    return result


def _search_releases(question: Question, job: Job, resources: contextlib.ExitStack) -> tuple[Search, ReleaseTester]:
    assert job.scope.package
    result, tester = job.result, ReleaseTester(question, job.scope.package, job, resources)
    plan = Plan(RELEASE_PROBES if job.scope.probes is None else job.scope.probes)
    search = Search(list(tester.releases), tester, tester.question.goal, plan, tester.untestable)
    job.progress(f"{len(tester.releases)} releases of {tester.package} to search.")
    with findings.recording(search, tester, result):
        result.appears, result.goes = findings.conclude(search, search.find(), tester, result, findings.change_at)
    return search, tester


def _search_repository(question: Question, repo: Path, job: Job) -> None:
    # Imported only here, so that releases can be searched on a machine without git.
    from reducer.bisect.commits import from_releases
    from reducer.bisect.commits.search import search_range
    from reducer.bisect.history.repository import History, git

    try:
        history = History(repo)
        job.result.repo = history.home or job.result.repo
        if job.scope.package is None:
            search_range(question, history, job)
            return
        with contextlib.ExitStack() as resources:
            search, tester = _search_releases(question, job, resources)
            spans = from_releases.spans(search, tester, history, job)
        if job.scope.build is None:
            from_releases.explain_suspects(job.result)
        else:
            from_releases.search_spans(tester.question, search.evidence.goal, spans, history, job)
    except git.GitCommandError as error:
        raise InputError(f"git failed in {repo}: {' '.join(str(error.stderr).split())}") from None


def _require_writable(path: Path, question: Question) -> None:
    """Checked first: a search may take hours."""
    if path.exists() and any(path.samefile(read) for read in (question.file, question.inputs) if read):
        raise InputError(f"--json {path} would overwrite an input. Choose another name.")
    if path.is_dir() or not os.access(path if path.exists() else path.absolute().parent, os.W_OK):
        raise InputError(f"Can't write --json {path}. Name a file in a folder that exists and is writable.")


def _save(question: Question, job: Job, json: Path | None, finished: bool) -> None:
    """A search that did not finish leaves the reduction's report, and any earlier result there, alone."""
    fields, asked = job.result.fields(), report.to_json({"bug": question.bug, "tool": question.tool})
    fields["bisection"] |= asked
    earlier = question.report or (json if json and is_report(json) else None)
    whole = {
        "format": report.FORMAT,
        **(report.load(earlier, "a report", report.FORMAT) if earlier else asked),
        **fields,
    }
    if json:
        report.store(json, whole)
    if question.report and finished:
        try:
            report.store(question.report, whole)
        except InputError as error:
            job.progress(f"warning: {error} --json names another place for the result.")
