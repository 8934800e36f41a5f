"""The search among releases."""

from collections.abc import Sequence
from dataclasses import dataclass

from reducer.bisect import findings, packages, sources
from reducer.bisect.bench import say
from reducer.bisect.question import Question
from reducer.bisect.release_bench import ReleaseBench
from reducer.bisect.result import Result, Version
from reducer.bisect.search import Finding, Plan, Search
from reducer.errors import InputError

PROBES = 32


@dataclass(frozen=True)
class Searched:
    search: Search
    bench: ReleaseBench
    finding: Finding


def bench_for(question: Question, package: str, result: Result, find_links: Sequence[str]) -> ReleaseBench:
    if question.tool.python and not question.tool_is_stored:
        raise InputError("--package makes an environment for each release. Leave out --python.")
    where = sources.configured(find_links)
    return ReleaseBench(question, packages.between(package, result.old, result.new, where), where)


def search_releases(bench: ReleaseBench, probes: int | None, result: Result) -> Searched:
    def describe(version: str) -> Version:
        release = bench.releases[version]
        return Version(version, date=release.date, link=release.link)

    plan = Plan(PROBES if probes is None else probes)
    search = Search(list(bench.releases), bench, bench.question.goal, plan, bench.untestable)
    say(f"{len(bench.releases)} releases of {bench.package} to search.")
    with findings.recording(search, bench, result):
        finding = search.find()
    findings.require_ends(search, finding, bench)
    if finding.appears:
        result.appears = findings.change_at(search, finding.appears, True, describe)
    if finding.goes:
        result.goes = findings.change_at(search, finding.goes, False, describe)
    result.notes += findings.remarks(search, finding, bench)
    if not result.changes:
        result.stopped = findings.nothing_found(search, "release")
    return Searched(search, bench, finding)
