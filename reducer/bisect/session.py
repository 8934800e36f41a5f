"""One bisection, from its arguments to its report: releases, commits, or the one and then the other."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles import deadline
from oracles.releases import cache
from oracles.releases.index_settings import without_secrets
from reducer import files
from reducer.bisect import text
from reducer.bisect.job import BisectJob, VersionScope
from reducer.bisect.question import BisectQuestion, is_report
from reducer.bisect.releases.search import search_releases
from reducer.bisect.timing import search as timing
from reducer.errors import InputError, NotReproduced
from reducer.stored import report
from reducer.stored.bisection import BisectionResult
from reducer.wording import counted


def bisect(
    span: str,
    question: BisectQuestion,
    scope: VersionScope,
    progress: Callable[[str], None],
    json: Path | None,
    command: str = "",
) -> BisectionResult:
    """Searches OLD..NEW and saves the result, also as far as it got when an error or Ctrl-C ends the search."""
    old, _, new = span.partition("..")
    if not old or not new or new.startswith(".") or ".." in new:
        raise InputError(f"{span} is not a range. Write OLD..NEW, such as 3.8.0..3.14.0 or v3.8.0..HEAD.")
    result = BisectionResult(
        old, new, scope.package or scope.builds, str(scope.repo) if scope.repo else None, without_secrets(command)
    )
    job = BisectJob(scope, result, progress)
    if json:
        _require_writable(json, question)
    if scope.original:
        files.require_readable(scope.original)
    cache.bound()
    try:
        _search(replace(question, deadline=scope.deadline), job)
    except deadline.OutOfTime:
        result.is_out_of_time = True
        left = f", with {counted(len(result.left), 'candidate')} left" if result.left else ""
        if not result.changes:
            then = "Give it more time" if question.bug.is_measured else "The same command goes on from here"
            result.stopped = f"--max-time has passed{left}. {then}."
            _save(question, job, json, finished=False)
            return result
        result.notes.append("--max-time has passed, so the search went no further than this.")
    except KeyboardInterrupt:
        result.stopped = "The search was interrupted."
        _save(question, job, json, finished=False)
        progress(f"\nInterrupted. The verdicts so far are kept. To go on: {result.command or 'ask again'}")
        raise
    except (InputError, NotReproduced, OSError) as error:
        result.stopped = str(error)
        cache.require_room(str(error) if isinstance(error, OSError) else "")
        if result.tested:
            _save(question, job, json, finished=bool(result.changes))
        if result.changes:
            progress(f"\n{text.render(result)}\n")
        raise
    _save(question, job, json, finished=True)
    return result


def _search(question: BisectQuestion, job: BisectJob) -> None:
    # Builds, installs and runs stop at --max-time by themselves. The limit is for all other processes.
    with deadline.enforced(job.scope.deadline):
        if question.bug.is_measured:
            question = timing.without_reference(question)
        if job.scope.repo:
            _search_repository(question, job.scope.repo, job)
            return
        if question.bug.is_measured:
            timing.search_releases(question, job)
            return
        with contextlib.ExitStack() as resources:
            search_releases(question, job, resources)


def _search_repository(question: BisectQuestion, repo: Path, job: BisectJob) -> None:
    # Imported only here, so that releases can be searched on a machine without git.
    from reducer.bisect.commits import from_releases
    from reducer.bisect.commits.search import search_range
    from reducer.bisect.history.repository import History, git
    from reducer.bisect.timing import commits as timed_commits

    try:
        history = History(repo)
        job.result.repo = history.home or job.result.repo
        if question.bug.is_measured:
            timed_commits.search_repository(question, history, job)
            return
        if not job.scope.has_releases:
            search_range(question, history, job)
            return
        with contextlib.ExitStack() as resources:
            search, tester = search_releases(question, job, resources, partial(from_releases.commit_time, history))
            spans = from_releases.spans(search, tester, history, job)
        if job.scope.build is None:
            from_releases.explain_suspects(job.result)
        else:
            from_releases.search_spans(tester.question, search.evidence.goal, spans, history, job)
    except git.GitCommandError as error:
        cache.require_room(str(error.stderr))
        raise InputError(f"git failed in {repo}: {' '.join(str(error.stderr).split())}") from None


def _require_writable(path: Path, question: BisectQuestion) -> None:
    """Checked first: a search may take hours."""
    if path.exists() and any(path.samefile(read) for read in (question.file, question.inputs) if read):
        raise InputError(f"--json {path} would overwrite an input. Choose another name.")
    if path.is_dir() or not os.access(path if path.exists() else path.absolute().parent, os.W_OK):
        raise InputError(f"Can't write --json {path}. Name a file in a folder that exists and is writable.")


def _save(question: BisectQuestion, job: BisectJob, json: Path | None, finished: bool) -> None:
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
        report.amend(json, whole, is_named=True, note=job.progress)
    if question.report and finished:
        try:
            is_named = question.report.absolute() != files.report_of(question.file)
            report.amend(question.report, whole, is_named=is_named, note=job.progress)
        except InputError as error:
            job.progress(f"warning: {error} --json names another place for the result.")
