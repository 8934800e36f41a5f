"""`triage --bisect`: finds the version that brought each new group, and puts it into that group's report and bundle."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oracles.spec import Bug, Tool
from reducer import files
from reducer.attach import bundle
from reducer.bisect import session
from reducer.bisect.job import VersionScope
from reducer.bisect.question import build_question
from reducer.errors import InputError, NotReproduced
from reducer.runs.service import Runs
from reducer.stored import report as reports
from reducer.stored.bisection import BisectionResult
from reducer.triage import layout, versions
from reducer.triage.baseline import NEW, Baseline
from reducer.triage.summary import GroupSummary, Summary
from reducer.triage.zoo import Options, Zoo

_BISECTION_FIELDS = BisectionResult("", "", None, None, "").fields().keys()


def checked_out(repo: Path) -> str:
    from reducer.bisect.history.repository import git

    try:
        return str(git.Repo(repo, search_parent_directories=True).head.commit.hexsha)
    except (git.GitError, ValueError):
        raise InputError(f"--repo {repo} is not a git repository with a commit.") from None


def run(zoo: Zoo, now: Summary, baseline: Baseline, note: Callable[[str], None]) -> dict[str, str]:
    """Returns why a bisection named no culprit, by the signature of its group. `now` is marked by the baseline."""
    problems = {}
    for group in now.groups:
        if not group.repro:
            continue
        repro = zoo.options.out / group.repro
        try:
            if group.status != NEW:
                if _take_over(baseline.earlier_repro(group), repro):
                    _make_bundle_again(zoo, repro)
            elif zoo.options.bisect and not group.first_bad:
                note(f"Bisecting: {group.title}")
                span, scope = _where_to_search(group, baseline.summary, now, zoo.options)
                _bisect(repro, span, scope, zoo.options.timeout, note)
                _make_bundle_again(zoo, repro)
        except (InputError, NotReproduced) as error:
            if group.status == NEW:
                first_line = str(error).partition("\n")[0]
                problems[group.signature] = f"--bisect stopped: {first_line}"
    return problems


def _where_to_search(
    group: GroupSummary, old: Summary, now: Summary, options: Options
) -> tuple[versions.Span, VersionScope]:
    """With a repository, releases are searched on down to their commits."""
    commits = versions.of_commits(old, now) if options.repo else None
    releases = versions.of_releases(group, old, now)
    if commits and (options.build or not releases):
        return commits, VersionScope(options.repo, options.build, max_time=options.max_time)
    if releases:
        scope = VersionScope(options.repo, options.build, releases.package, options.find_links)
        return releases, replace(scope, max_time=options.max_time)
    how = "" if options.repo else " If you build it from source, give --repo and --build on every night."
    raise InputError(f"The baseline names no other version of the tool, so the model may be what is new.{how}")


def _bisect(repro: Path, span: versions.Span, scope: VersionScope, timeout: float, note: Callable[[str], None]) -> None:
    question = build_question(repro, Bug(), Tool(), None, None, timeout)
    result = session.bisect(str(span), question, scope, note, None)
    if not result.changes:
        raise NotReproduced(result.stopped)


def _take_over(earlier: Path | None, repro: Path) -> bool:
    """A bisection of the very same repro on an earlier night still holds."""
    if earlier is None or not files.report_of(earlier).is_file():
        return False
    old, new = (reports.read(files.report_of(each)) for each in (earlier, repro))
    if "bisection" in new.rest or "bisection" not in old.rest or old.sha256 != new.sha256:
        return False
    found = {name: value for name, value in old.rest.items() if name in _BISECTION_FIELDS}
    reports.amend(files.report_of(repro), reports.as_dict(new) | found, is_named=False, note=lambda _: None)
    return True


def _make_bundle_again(zoo: Zoo, repro: Path) -> None:
    known = next(group.repro for group in zoo.groups if group.folder == repro.parent)
    assert known
    known = replace(known, report=reports.read(files.report_of(repro)))
    try:
        runs = Runs(1, zoo.options.timeout, zoo.options.memory)
        made = bundle.make(repro, None, repro.with_name(layout.BUNDLE), runs=runs)
        known = replace(known, issue=made.issue_file.read_text("utf-8"))
    finally:
        zoo.replace_repro(repro.parent, known)
