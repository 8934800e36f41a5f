"""Bisects a slowdown over releases or commits, and puts what it finds into the result."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from oracles.tools import lookup as tools
from reducer.bisect.job import BisectJob
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases.tester import ReleaseTester
from reducer.bisect.search.tester import Tester
from reducer.bisect.timing.comparer import Comparer
from reducer.bisect.timing.steps import Step, StepSearch, UntestableEnd
from reducer.errors import InputError
from reducer.stored.bisection import TimeStep, Transition, VersionTime
from reducer.wording import counted

_PROBES = 16

# Gives two testers for a question, and the line of versions. The testers live until the stack closes.
OpenTesters = Callable[[BisectQuestion, contextlib.ExitStack], tuple[Tester, Tester, Sequence[str]]]


def without_reference(question: BisectQuestion) -> BisectQuestion:
    """The faster end takes the place of the reference that the reduction had."""
    return replace(question, bug=replace(question.bug, reference=None, reference_with=None, against=None))


def search_releases(question: BisectQuestion, job: BisectJob) -> None:
    def opened(asked: BisectQuestion, resources: contextlib.ExitStack) -> tuple[Tester, Tester, Sequence[str]]:
        first, second = (ReleaseTester(asked, job, resources, lambda _: None) for _ in range(2))
        return first, second, [name for name in first.releases if name not in first.untestable]

    search(question, job, opened)


def search(question: BisectQuestion, job: BisectJob, open_testers: OpenTesters) -> None:
    """Where no reduction has chosen the threads, a slowdown that does not show on one is looked for on all."""
    with contextlib.ExitStack() as resources:
        first, second, line = open_testers(question, resources)
        _search_line(first, second, line, job)
        tool = first.question.tool
    if job.result.time_steps or question.failure:
        return
    for variant in tools.of(tool).variants(question.bug, tool)[1:]:
        job.progress(f"Searching again, on {variant.threads} threads.")
        with contextlib.ExitStack() as resources:
            threaded = replace(question, tool=replace(question.tool, threads=variant.threads))
            _search_line(*open_testers(threaded, resources), job)
        if job.result.time_steps:
            job.result.notes.append(f"This shows on {variant.threads} threads, and not on one.")


def _search_line(first: Tester, second: Tester, line: Sequence[str], job: BisectJob) -> None:
    result = job.result
    known = first.question.failure.measurement if first.question.failure else None
    comparer = Comparer(first, second)
    probes = _PROBES if job.scope.probes is None else job.scope.probes
    found = StepSearch(line, comparer.compare, probes, known.ratio if known else 1.0)
    job.progress(f"{counted(len(line), first.unit)} to search.")
    try:
        steps = found.find()
    except UntestableEnd as error:
        ends = f"{first.short(line[-1])} can't be measured beside {first.short(line[0])}"
        raise InputError(f"{ends}: {str(error).rstrip('.')}.\nFix that, or choose other ends.") from None
    finally:
        result.steps += comparer.comparisons
        result.timings = [_time_of(version, found, first) for version in line if version in found.levels]
        result.tested |= {each.version.id: f"{each.ratio:.3g} times the reference" for each in result.timings}
        result.tested |= {version: f"skipped, {why}" for version, why in found.untestable.items()}

    result.time_steps = [_stored(step, found, first) for step in steps]
    rises = [each for each in result.time_steps if each.is_rise]
    # A fall that leaves much of the slowdown is no fix.
    fixes = [each for each in result.time_steps if not each.is_rise and found.is_back_to_fast(each.change.after.id)]
    result.appears = rises[0].change if rises else None
    result.goes = fixes[-1].change if fixes else None
    result.stopped = "" if rises or fixes else _nothing_found(found, first.unit)
    for before, after in found.unconfirmed:
        pair = f"{first.short(before)} and {first.short(after)}"
        result.notes.append(f"{pair} seemed to differ, but that was not confirmed when they ran side by side.")


def _time_of(version: str, found: StepSearch, tester: Tester) -> VersionTime:
    measured = found.levels[version]
    if measured is None:
        return VersionTime(tester.details(version), 1.0, 1.0, 1.0, is_reference=True)
    return VersionTime(tester.details(version), measured.ratio, measured.low, measured.high)


def _stored(step: Step, found: StepSearch, tester: Tester) -> TimeStep:
    candidates = found.line[found.line.index(step.before) + 1 : found.line.index(step.after) + 1]
    is_single = len(candidates) == 1
    change = Transition(
        before=tester.details(step.before),
        culprit=tester.details(step.after) if is_single else None,
        candidates=() if is_single else tuple(map(tester.details, candidates)),
        skips={version: found.untestable[version] for version in candidates[:-1]},
        failure_before="",
        failure_after="",
    )
    return TimeStep(change, step.is_rise, step.measurement, round(step.share, 2))


def _nothing_found(found: StepSearch, unit: str) -> str:
    measured = f"{len(found.levels)} of the {len(found.line)} {unit}s"
    if found.was_noisy:
        return f"We can't tell: the machine is too noisy to confirm a step in time. We measured {measured}."
    if found.saw_slowdown:
        return f"The time changes only by degrees, so no {unit} can be named. We measured {measured}."
    more = " Raise --probes to try more of them." if len(found.levels) + len(found.untestable) < len(found.line) else ""
    return f"No {unit} was seen to be slower than the faster end. We measured {measured}.{more}"
