"""The search among releases."""

import contextlib

from reducer.bisect.job import BisectJob
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases.source import CommitTime
from reducer.bisect.releases.tester import ReleaseTester
from reducer.bisect.search import findings, original
from reducer.bisect.search.algorithm import Bisector, StepBudget

PROBES = 32
MOST_ENDS_DROPPED = 4  # beyond these, the fault is more likely the machine's than the releases'


def search_releases(
    question: BisectQuestion, job: BisectJob, resources: contextlib.ExitStack, commit_time: CommitTime = lambda _: None
) -> tuple[Bisector, ReleaseTester]:
    result, tester = job.result, ReleaseTester(question, job, resources, commit_time)
    plan = StepBudget(PROBES if job.scope.probes is None else job.scope.probes)
    search = Bisector(list(tester.releases), tester, tester.question.goal, plan, tester.untestable)
    job.progress(f"{len(tester.releases)} releases of {tester.package} to search.")
    with findings.recording(search, tester, result):
        finding = search.find()
        for _ in range(MOST_ENDS_DROPPED):
            end = finding.untestable_end
            if end is None or end not in {*tester.not_installed, *tester.untestable} or len(search.line) == 2:
                break
            result.notes.append(f"The end {end} was left out, since {search.evidence.typical(end).text}")
            search.drop_end(end)
            finding = search.find()
        result.appears, result.goes = findings.conclude(search, finding, tester, result, findings.change_at)
        if job.scope.build is None:
            original.check(search, tester, result.appears, result.goes)
    return search, tester
