"""Reverts the culprit on the bad end. If the bug stays, there is a second cause, and the search goes on."""

from dataclasses import replace

from reducer.bisect.commits.tester import CommitTester, CommitVariant
from reducer.bisect.search import findings
from reducer.bisect.search.algorithm import Bisector
from reducer.bisect.search.evidence import Mark
from reducer.stored.bisection import BisectionResult, Transition

MOST_CAUSES = 3


def by_revert(search: Bisector, tester: CommitTester, change: Transition | None, result: BisectionResult) -> None:
    new = search.line[-1]
    if not (change and change.culprit and search.evidence.hits(new)) or change.culprit.id == new:
        return
    causes, landed = [change.culprit.id], (change.merge or change.culprit).id
    good = search.line[search.line.index(landed) - 1]
    while True:
        reverted = str(CommitVariant(new, without=tuple(causes)))
        search.confirm(reverted)
        mark, names = search.evidence.mark(reverted), " and ".join(cause[:10] for cause in causes)
        if mark is Mark.SKIP:
            why = search.evidence.typical(reverted).text.rstrip(".")
            result.notes.append(f"Not confirmed by reverting {names} on {new[:10]}: {why}.")
            return
        result.revert_removes_bug = mark is Mark.GOOD
        if mark is Mark.GOOD:
            result.notes.append(f"Confirmed: with {names} reverted, {new[:10]} does not show the bug.")
            return
        result.notes.append(f"With {names} reverted, {new[:10]} still shows the bug, so it has another cause.")
        later = [
            str(CommitVariant(commit, without=tuple(causes))) for commit in search.line[search.line.index(landed) + 1 :]
        ]
        found = search.narrow_along([good, *later], True) if len(causes) < MOST_CAUSES else None
        if found is None:
            return
        cause = findings.change_at(search, tester, found, True)
        result.other_causes.append(
            replace(cause, skips={CommitVariant.parse(v).commit: why for v, why in cause.skips.items()})
        )
        if found.culprit is None:
            return
        good, landed = found.before, CommitVariant.parse(found.culprit).commit
        if landed == new:
            result.revert_removes_bug = True  # without all its causes, the end is the good commit before it
            return
        causes.append(landed)
