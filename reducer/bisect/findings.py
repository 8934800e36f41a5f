"""Turns what a search has seen into the parts of a result."""

import contextlib
from collections.abc import Callable, Iterator

from reducer.bisect.bench import Workbench, verdict_on
from reducer.bisect.evidence import Goal, Mark
from reducer.bisect.result import Change, Result, Version
from reducer.bisect.search import Edge, Finding, Search
from reducer.errors import InputError


@contextlib.contextmanager
def recording(search: Search, bench: Workbench, result: Result) -> Iterator[None]:
    """Keeps what was tested, however the search ends."""
    try:
        yield
    except KeyboardInterrupt:
        result.left = tuple(version for version in bench.left if ":" not in version)
        raise
    finally:
        reading = search.reading
        result.steps += search.steps
        result.tested |= {v: verdict_on(v, reading) for v in search.line if reading.runs.get(v)}
        bad = [version for version in reading.runs if reading.hits(version)]
        result.failure = reading.typical(bad[0]).text if bad else result.failure


def require_ends(search: Search, finding: Finding, bench: Workbench, hint: str = "") -> None:
    reading = search.reading
    old, new = (bench.short(search.line[n]) for n in (0, -1))
    if end := finding.untestable_end:
        side, name = ("old", old) if end == search.line[0] else ("new", new)
        raise InputError(
            f"The {side} end, {name}, can't be tested: {reading.typical(end).text.rstrip('.')}\n"
            f"Put that right, or choose another {bench.unit} for this end."
        )
    if finding.at_both_ends:
        unnamed = " If this failure is not the bug, name the bug with --oracle TEXT."
        raise InputError(
            f"The bug shows at both ends, {old} and {new}: {reading.typical(search.line[-1]).text}\n"
            f"Try an older OLD to find its cause, or a newer NEW to find its fix."
            f"{unnamed * bench.question.goal.from_ends}{hint}"
        )


def nothing_found(search: Search, unit: str) -> str:
    reading, inner = search.reading, search.line[1:-1]
    marks = [reading.mark(version) for version in inner]
    good, skipped = marks.count(Mark.GOOD), marks.count(Mark.SKIP)
    text = "The bug shows at neither end"
    if inner:
        text += f", nor at {good} of the {len(inner)} {unit}s between them"
        text += f" ({skipped} more could not be tested)" * bool(skipped)
    return text + (". Raise --probes to try more of them." if good + skipped < len(inner) else ".")


def change_at(search: Search, edge: Edge, appears: bool, describe: Callable[[str], Version]) -> Change:
    reading = search.reading
    before, after = reading.typical(edge.before), reading.typical(edge.after)
    start = reading.runs[search.line[0]]
    # Where the file failed in this way before the bug came, the bug is gone and things are as they were.
    as_it_was = not reading.hits(search.line[0]) and any(run.signature == after.signature for run in start)
    only_changed = bool(after.signature) and not as_it_was
    if appears:  # with no BUG named, nothing says that the newer failure is the worse one
        only_changed = bool(before.signature) and search.goal != Goal()
    skipped = [each for each in edge.candidates if reading.mark(each) is Mark.SKIP]
    return Change(
        describe(edge.before),
        describe(edge.after) if edge.culprit else None,
        () if edge.culprit else tuple(map(describe, edge.candidates)),
        {each: verdict_on(each, reading) for each in skipped},
        before.text, after.text, only_changed,
    )  # fmt: skip


def remarks(search: Search, finding: Finding, bench: Workbench) -> Iterator[str]:
    """What the runs show beside the answer."""
    reading, line = search.reading, search.line
    short = bench.short
    if reading.all_misses:
        runs = reading.all_hits + reading.all_misses
        yield f"The bug is flaky: it showed in {reading.all_hits} of {runs} runs of bad {bench.unit}s."
    if finding.goes and (again := [v for v in line[line.index(finding.goes.after) :] if reading.hits(v)]):
        yield f"The bug shows again later, at {short(again[0])}."
    edge = finding.appears
    if edge and not edge.culprit and reading.mark(last := edge.candidates[-2]) and reading.typical(last).signature:
        yield (
            f"The failure changed in {short(edge.after)}.\n  From: {reading.typical(last).text}\n"
            f"  To: {reading.typical(edge.after).text}\n"
            "If both are one bug, name it with an --oracle-regex that matches both."
        )
    if not (finding.appears or finding.goes):
        for end in (line[0], line[-1]):
            if failure := reading.typical(end).text:
                yield f"{short(end)} fails in another way: {failure}"
