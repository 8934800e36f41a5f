"""Puts what was measured of a slowdown into the form of a report."""

from oracles import machine, references
from oracles.oracle import Oracle
from reducer.search.journal import Best, Journal
from reducer.search.slowdown import largest_differences
from reducer.stored.findings import Slowdown


def of(best: Best, oracle: Oracle, journal: Journal, reference: str) -> Slowdown | None:
    """None for another kind of bug."""
    repro = best.failure.measurement
    original = oracle.pin.measurement if oracle.pin else None
    if repro is None or original is None:
        return None
    return Slowdown(
        ratio=round(repro.ratio, 3),
        original_ratio=round(original.ratio, 3),
        explained=best.cause.explained if best.cause else None,
        repro=repro,
        original=original,
        reference=reference,
        processor=machine.processor(),
        threads=(oracle.tool.threads or 1) if oracle.runner.takes_threads else None,
        profile=largest_differences(journal.profile),
    )


def reference_in_words(oracle: Oracle) -> str:
    """It goes into issues, so it names no path."""
    bug = oracle.bug
    runner = oracle.reference_runner
    if not (runner and bug.is_measured):
        return ""
    if bug.reference is not None:
        return "another command"
    if bug.against is not None:
        requirements = references.elsewhere(bug, oracle.tool, oracle.format).requirements
        versions = [f"{name} {version}" for name, version in runner.versions().items()]
        return next(iter([*requirements, *versions]), "another environment").replace("==", " ")
    if type(runner) is type(oracle.runner) and bug.reference_with is None:
        return "the same tool, unoptimised"
    return runner.title or bug.reference_with or ""
