"""The search among commits: first parents, then merges and submodules, then reverts."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from reducer.bisect import clues, descent, findings, reverts, suspects
from reducer.bisect.bench import Workbench, say
from reducer.bisect.commit_bench import CommitBench
from reducer.bisect.evidence import Goal, Mark
from reducer.bisect.history import History
from reducer.bisect.question import Question
from reducer.bisect.result import Change, Result, Submodule, Suspect, Version
from reducer.bisect.search import Edge, Plan, Search

PROBES = 16
KEPT_SUSPECTS, EXPLAINED_SUSPECTS, TRIED_SUSPECTS = 20, 5, 3


def line_of(history: History, old: str, new: str, result: Result) -> list[str]:
    line = history.line(old, new)
    if line[0] != old:
        note = f"{old[:10]} is on a branch of its own, so the range starts where that left, at {line[0][:10]}."
        result.notes.append(note)
    return line


def builtin_in(history: History, commit: str, question: Question) -> str:
    """The built-in tool that a repository builds."""
    folders = history.git.ls_tree("--name-only", commit).splitlines() if question.is_onnx else []
    return "onnxruntime" if "onnxruntime" in folders else "onnx-checker" if "onnx" in folders else "iree"


def search_range(question: Question, history: History, build: str | None, probes: int | None, result: Result) -> None:
    line = line_of(history, history.resolve(result.old), history.resolve(result.new), result)
    question = question.with_builtin(builtin_in(history, line[-1], question))
    result.appears, result.goes = search_commits(question, history, line, build, probes, result, question.goal)
    explain_reverts(history, line[-1], result)


def search_commits(
    question: Question,
    history: History,
    line: Sequence[str],
    build: str | None,
    probes: int | None,
    result: Result,
    goal: Goal,
    ranked: Sequence[suspects.Suspect] | None = None,
) -> tuple[Change | None, Change | None]:
    """Where the bug comes and goes. `ranked` holds the suspects, if releases have given some."""
    with CommitBench(question, history, build, (line[0], line[-1])) as bench:

        @functools.cache
        def hints() -> list[str]:
            found = rank(search, bench, history, line, "window", result) if ranked is None else ranked
            return [suspect.commit for suspect in sorted(found, key=lambda each: not each.reverted_by)]

        first = [suspect.commit for suspect in ranked or ()][:TRIED_SUSPECTS]
        plan = Plan(PROBES if probes is None else probes, build is not None, hints, first)
        search = Search(line, bench, goal, plan)
        say(f"{len(line) - 1} commits to search, in {bench.tools.tree}")
        if build is not None:
            result.logs = str(bench.folder)
        with findings.recording(search, bench, result):
            finding = search.find()
            # With a revert and a reland in the range, halving may well end on the reland.
            while finding.appears and (culprit := finding.appears.culprit):
                earlier = reverts.first_landing(history, culprit, line)
                if earlier is None or search.reading.mark(earlier):
                    break
                say(f"{culprit[:10]} relands an earlier commit.")
                search.look_at(earlier)
                finding = search.find()
            doubt = f" Check too that {bench.tools.unproven} runs the tool of the folder that it is started in."
            findings.require_ends(search, finding, bench, doubt * bool(bench.tools.unproven))
            appears = _pursue(search, bench, finding.appears, True) if finding.appears else None
            goes = _pursue(search, bench, finding.goes, False) if finding.goes else None
            result.notes += findings.remarks(search, finding, bench)
            if not (appears or goes):
                result.stopped = findings.nothing_found(search, "commit") + doubt * bool(bench.tools.unproven)
        verdicts = {Mark.BAD: "shows the bug", Mark.GOOD: "no bug", Mark.SKIP: "skipped", None: "untested"}
        reading = search.reading
        result.suspects = [
            replace(each, verdict=verdicts[mark]) if (mark := reading.mark(each.commit.id)) else each
            for each in result.suspects
        ]
        return appears, goes


def rank(
    search: Search, bench: Workbench, history: History, line: Sequence[str], sought: str, result: Result
) -> list[suspects.Suspect]:
    """Rank the commits of `line`, and put the likeliest in the result unless it has some."""
    say(f"Ranking {len(line) - 1} commits.")
    reading, question = search.reading, bench.question
    runs = [run for each in reading.runs.values() for run in each if run.signature]
    dump = clues.lowering(replace(question, file=bench.asker.file), bench.oracle_at_hand)
    found = clues.gather(question, filter(reading.is_hit, runs), (r for r in runs if not reading.is_hit(r)), dump)
    ranked = suspects.rank(history, line, found, sought)
    if not result.suspects_among:
        result.suspects_among = f"the {len(line) - 1} commits of {line[0][:10]}..{line[-1][:10]}"
        describe = describer(history)
        for place, suspect in enumerate(ranked[:KEPT_SUSPECTS]):
            fate = reverts.Fate(suspect.reverted_by)
            if place < EXPLAINED_SUSPECTS:
                fate = reverts.fate(history, suspect.commit, line[-1])
            later = (describe(each) if each else None for each in (fate.reverted_by, fate.relanded_by))
            result.suspects.append(Suspect(describe(suspect.commit), suspect.reasons, "untested", *later))
    return ranked


def explain_reverts(history: History, new: str, result: Result) -> None:
    if not (result.appears and (culprit := result.appears.culprit)):
        return
    describe = describer(history)
    # A branch is often reverted as a whole.
    for landed in filter(None, (culprit, result.appears.merge)):
        fate = reverts.fate(history, landed.id, new)
        if fate.reverted_by:
            result.reverts_of, result.reverted_by = culprit, describe(fate.reverted_by)
            result.relanded_by = describe(fate.relanded_by) if fate.relanded_by else None
            return


def describer(history: History) -> Callable[[str], Version]:
    def describe(revision: str) -> Version:
        commit = history.commit(revision)
        return Version(commit.hash, commit.subject, commit.author or "?", commit.date, history.link(commit.hash))

    return describe


def _pursue(search: Search, bench: CommitBench, outer: Edge, appears: bool) -> Change:
    describe = describer(bench.history)
    edge = descent.into_merges(search, bench.history, outer, appears)
    inside = descent.into_submodules(search, bench, edge, appears) if edge.culprit else []
    change = findings.change_at(search, edge, appears, describe)
    merge = describe(outer.after) if edge != outer else None
    return replace(change, merge=merge, submodules=tuple(map(_submodule, inside)))


def _submodule(inside: descent.Inside) -> Submodule:
    move, history = inside.move, inside.history
    found = tuple(map(describer(history), inside.candidates)) if history else ()
    link = f"{history.home}/compare/{move.old}...{move.new}" if history and history.home else None
    culprit, candidates = (found[0], ()) if len(found) == 1 else (None, found)
    return Submodule(move.path, move.old, move.new, link, culprit, candidates, inside.note)
