"""Turns what a search has seen into the parts of a result."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeVar

from oracles.deadline import OutOfTime
from reducer.bisect.search.algorithm import Bisector, Boundary, SearchEnd
from reducer.bisect.search.evidence import Mark
from reducer.bisect.search.tester import Tester, verdict_on
from reducer.errors import InputError
from reducer.stored.bisection import BisectionResult, Transition

T = TypeVar("T", bound=Tester)
Describe = Callable[[Bisector, T, Boundary, bool], Transition]


@contextlib.contextmanager
def recording(search: Bisector, tester: Tester, result: BisectionResult) -> Iterator[None]:
    """Keeps what was tested, however the search ends."""
    try:
        yield
    except (KeyboardInterrupt, OutOfTime):
        result.left = tuple(version for version in tester.left if version in search.line)
        raise
    finally:
        evidence = search.evidence
        result.steps += search.steps
        result.tested |= {v: verdict_on(v, evidence) for v in search.line if evidence.runs.get(v)}
        bad = [version for version in evidence.runs if evidence.hits(version)]
        result.failure = evidence.typical(bad[0]).text if bad else result.failure


def conclude(
    search: Bisector, finding: SearchEnd, tester: T, result: BisectionResult, describe: Describe[T], hint: str = ""
) -> tuple[Transition | None, Transition | None]:
    """Where the bug comes and goes. `hint` is advice for when the ends behave alike."""
    _require_ends(search, finding, tester, hint)
    appears = describe(search, tester, finding.appears, True) if finding.appears else None
    goes = describe(search, tester, finding.goes, False) if finding.goes else None
    result.notes += _notes(search, finding, tester)
    if finding.edge:
        result.stopped = _edge_found(search, finding.edge, tester)
    elif not (appears or goes):
        result.stopped = _nothing_found(search, tester.unit) + hint
        if tester.question.format.can_run_code and not tester.question.tool.trust_run_line:
            result.stopped += " A clean copy of the file was run. --trust runs the original."
    return appears, goes


def _require_ends(search: Bisector, finding: SearchEnd, tester: Tester, hint: str) -> None:
    evidence = search.evidence
    old, new = (tester.short(search.line[n]) for n in (0, -1))
    if end := finding.untestable_end:
        side, name = ("old", old) if end == search.line[0] else ("new", new)
        if all(evidence.mark(search.line[n]) is Mark.SKIP for n in (0, -1)):
            raise InputError(
                f"Neither end can be tested. At {name}, {evidence.typical(end).text.rstrip('.')}\n"
                f"Check the command.{_build_advice(tester)}"
            )
        raise InputError(
            f"The {side} end, {name}, can't be tested: {evidence.typical(end).text.rstrip('.')}\n"
            f"Fix that, or choose another {tester.unit} for this end."
            + (_build_advice(tester) if evidence.stops_early(end) else "")
        )
    if finding.at_both_ends:
        if tester.question.goal.from_ends:
            hint = f" If this failure is not the bug, name the bug with --oracle TEXT.{hint}"
        left_out = "".join(f"{note}\n" for note in tester.job.result.notes)
        raise InputError(
            f"The bug shows at both ends, {old} and {new}: {evidence.typical(search.line[-1]).text}\n{left_out}"
            f"Try an older OLD to find its cause, or a newer NEW to find its fix.{hint}"
        )


def _build_advice(tester: Tester) -> str:
    needs_build = tester.unit == "commit" and tester.job.scope.build is None
    return " If a commit must be built or installed before it runs, give --build CMD." if needs_build else ""


def _edge_found(search: Bisector, edge: tuple[str, str], tester: Tester) -> str:
    bad, beyond = map(tester.short, edge)
    is_older = search.line.index(edge[1]) < search.line.index(edge[0])
    claim = f"The bug is at least as old as {bad}" if is_older else f"The bug lasts at least until {bad}"
    why = search.evidence.typical(edge[1]).text.rstrip(".")
    return f"{claim}. The {'older' if is_older else 'newer'} {beyond} can't be tested: {why}.{_build_advice(tester)}"


def _nothing_found(search: Bisector, unit: str) -> str:
    evidence, inner = search.evidence, search.line[1:-1]
    marks = [evidence.mark(version) for version in inner]
    good, skipped = marks.count(Mark.GOOD), marks.count(Mark.SKIP)
    text = "The bug shows at neither end"
    if inner:
        text += f", nor at {good} of the {len(inner)} {unit}s between them"
        text += f" ({skipped} more could not be tested)" if skipped else ""
    return text + (". Raise --probes to try more of them." if good + skipped < len(inner) else ".")


def change_at(search: Bisector, tester: Tester, boundary: Boundary, appears: bool) -> Transition:
    evidence = search.evidence
    before, after = evidence.typical(boundary.before), evidence.typical(boundary.after)
    start = evidence.runs[search.line[0]]
    # Where the file failed in this way before the bug came, the bug is gone and things are as they were.
    as_it_was = not evidence.hits(search.line[0]) and any(run.signature == after.signature for run in start)
    only_changed = bool(after.signature) and not as_it_was
    if appears:  # with no BUG named, nothing says that the newer failure is the worse one
        only_changed = bool(before.signature) and bool(search.goal.signature or search.goal.from_ends)
    skipped = [each for each in boundary.candidates if evidence.mark(each) is Mark.SKIP]
    return Transition(
        tester.details(boundary.before),
        tester.details(boundary.after) if boundary.culprit else None,
        () if boundary.culprit else tuple(map(tester.details, boundary.candidates)),
        {each: verdict_on(each, evidence) for each in skipped},
        before.text,
        after.text,
        only_changed,
        doubt=_doubt(search, tester, boundary, appears),
    )


def _doubt(search: Bisector, tester: Tester, boundary: Boundary, appears: bool) -> str:
    good = boundary.before if appears else boundary.after
    if (rate := search.evidence.rate_not_ruled_out(good)) is None:
        return ""
    return (
        f"Runs of one {tester.unit} differ. The {len(search.evidence.runs[good])} runs of {tester.short(good)} could "
        f"miss a bug that shows in under {rate:.0%} of runs, so it may {'be older' if appears else 'last longer'}."
    )


def _notes(search: Bisector, finding: SearchEnd, tester: Tester) -> Iterator[str]:
    """What the runs show beside the answer."""
    evidence, line, short = search.evidence, search.line, tester.short
    if evidence.all_misses:
        runs = evidence.all_hits + evidence.all_misses
        yield f"The bug is flaky: it showed in {evidence.all_hits} of {runs} runs of bad {tester.unit}s."
    for end in filter(evidence.stops_early, () if finding.edge else (line[0], line[-1])):
        yield f"The end {short(end)} does not count, since {evidence.typical(end).text.rstrip('.')}."
    if finding.goes and (again := [v for v in line[line.index(finding.goes.after) :] if evidence.hits(v)]):
        yield f"The bug shows again later, at {short(again[0])}."
    hidden = finding.appears.candidates if finding.appears else ()
    if len(hidden) > 1 and evidence.mark(last := hidden[-2]) and evidence.typical(last).signature:
        yield (
            f"The failure changed in {short(hidden[-1])}.\n  From: {evidence.typical(last).text}\n"
            f"  To: {evidence.typical(hidden[-1]).text}\n"
            "If both are one bug, name it with an --oracle-regex that matches both."
        )
    if older := [
        short(v) for v in line if evidence.mark(v) in (Mark.GOOD, Mark.BAD) and evidence.typical(v).needs_older_form
    ]:
        yield f"{', '.join(older)} can't read the file as it is, and ran it {tester.question.format.older_form}."
    if not (finding.appears or finding.goes or finding.edge):
        for end in (line[0], line[-1]):
            if failure := evidence.typical(end).text:
                yield f"{short(end)} fails in another way: {failure}"
