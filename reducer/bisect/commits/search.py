"""The search among commits: first parents, then merges and submodules, then reverts."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace

from oracles.tools import lookup as tools
from reducer.bisect.commits import confirm, descent
from reducer.bisect.commits.tester import CommitTester
from reducer.bisect.history import clues, reverts, suspects
from reducer.bisect.history.repository import History
from reducer.bisect.job import BisectJob
from reducer.bisect.question import BisectQuestion
from reducer.bisect.search import findings, original
from reducer.bisect.search.algorithm import Bisector, StepBudget
from reducer.bisect.search.evidence import Goal, Mark
from reducer.bisect.search.tester import Tester
from reducer.formats import table as formats
from reducer.stored.bisection import BisectionResult, SuspectCommit, Transition

PROBES = 16
Ranking = Sequence[suspects.Ranked]
KEPT_SUSPECTS, EXPLAINED_SUSPECTS, TRIED_SUSPECTS = 20, 5, 3


def line_of(history: History, old: str, new: str, result: BisectionResult) -> list[str]:
    line = history.line(old, new)
    if line[0] != old:
        note = f"{old[:10]} is on a branch of its own, so the range starts where that left, at {line[0][:10]}."
        result.notes.append(note)
    return line


def builtin_in(history: History, commit: str, question: BisectQuestion) -> str:
    """The built-in tool that a repository builds."""
    folders = history.git.ls_tree("--name-only", commit).splitlines()
    able = [name for name, row in tools.rows().items() if question.format.name in (row.reads or formats.FORMATS)]
    return next((name for name in able if tools.row(name).module in folders), able[0])


def search_range(question: BisectQuestion, history: History, job: BisectJob) -> None:
    result = job.result
    line = line_of(history, history.resolve(result.old), history.resolve(result.new), result)
    question = question.with_builtin(builtin_in(history, line[-1], question))
    result.appears, result.goes = search_commits(question, question.goal, history, line, job)
    explain_reverts(history, line[-1], result)


def search_commits(
    question: BisectQuestion,
    goal: Goal,
    history: History,
    line: Sequence[str],
    job: BisectJob,
    ranked: Ranking | None = None,
) -> tuple[Transition | None, Transition | None]:
    """Where the bug comes and goes. `ranked` holds the suspects, if releases have given some."""
    result, build, probes = job.result, job.scope.build, job.scope.probes
    with contextlib.ExitStack() as resources:
        tester = CommitTester(question, history, line, job, resources)

        @functools.cache
        def hints() -> list[str]:
            found = rank(search, tester, history, line, "window", result) if ranked is None else ranked
            return [suspect.commit for suspect in sorted(found, key=lambda each: not each.reverted_by)]

        first = [suspect.commit for suspect in ranked or ()][:TRIED_SUSPECTS]
        plan = StepBudget(
            PROBES if probes is None else probes,
            build is not None,
            hints,
            first,
            job.progress,
            tester.changes_the_build,
        )
        search = Bisector(line, tester, goal, plan)
        job.progress(f"{len(line) - 1} commits to search, in {tester.tools.tree}")
        if build is not None:
            result.logs = str(tester.folder)
        with findings.recording(search, tester, result):
            finding = search.find()
            # With a revert and a reland in the range, halving may well end on the reland.
            while finding.appears and (culprit := finding.appears.culprit):
                earlier = reverts.first_landing(history, culprit, line)
                if earlier is None or search.evidence.mark(earlier):
                    break
                job.progress(f"{culprit[:10]} relands an earlier commit.")
                search.test(earlier)
                finding = search.find()
            script = tester.tools.outside_script
            hint = f" Check too that {script} runs the tool of the folder that it is started in." if script else ""
            changes = findings.conclude(search, finding, tester, result, descent.change_at, hint)
            if ranked is None:  # so that an interruption from here on does not lose the answer
                result.appears, result.goes = changes
            original.check(search, tester, *changes)
            confirm.by_revert(search, tester, changes[0], result)
        verdicts = {Mark.BAD: "shows the bug", Mark.GOOD: "no bug", Mark.SKIP: "skipped", None: "untested"}
        evidence = search.evidence
        result.suspects = [
            replace(each, verdict=verdicts[mark]) if (mark := evidence.mark(each.commit.id)) else each
            for each in result.suspects
        ]
        return changes


def rank(
    search: Bisector, tester: Tester, history: History, line: Sequence[str], sought: str, result: BisectionResult
) -> Ranking:
    """Rank the commits of `line`, and put the likeliest in the result unless it has some."""
    tester.progress(f"Ranking {len(line) - 1} commits.")
    evidence, question = search.evidence, tester.question
    runs = [run for each in evidence.runs.values() for run in each if run.signature]
    dump = clues.ir_dumps(replace(question, file=tester.sampler.repro.file), tester.current_oracle)
    found = clues.gather(question, filter(evidence.is_hit, runs), (r for r in runs if not evidence.is_hit(r)), dump)
    ranked = suspects.rank(history, line, found, sought)
    if not result.suspects_among:
        result.suspects_among = f"the {len(line) - 1} commits of {line[0][:10]}..{line[-1][:10]}"
        for place, suspect in enumerate(ranked[:KEPT_SUSPECTS]):
            explained = place < EXPLAINED_SUSPECTS
            undone = reverts.find_revert(history, suspect.commit, line[-1]) if explained else (suspect.reverted_by,)
            later = [history.details(each) for each in undone if each]
            result.suspects.append(SuspectCommit(history.details(suspect.commit), suspect.reasons, "untested", *later))
    return ranked


def explain_reverts(history: History, new: str, result: BisectionResult) -> None:
    if not (result.appears and (culprit := result.appears.culprit)):
        return
    # A branch is often reverted as a whole.
    for landed in filter(None, (culprit, result.appears.merge)):
        revert, reland = reverts.find_revert(history, landed.id, new)
        if revert:
            result.reverts_of, result.reverted_by = culprit, history.details(revert)
            result.relanded_by = history.details(reland) if reland else None
            return
