"""A result as plain text, ready to paste."""

import re
from collections.abc import Iterator, Sequence

from reducer.reports import slowdown
from reducer.stored.bisection import BisectionResult, MovedSubmodule, TimeStep, Transition, Version

SHOWN = 10


def render(result: BisectionResult) -> str:
    blocks = [
        *(_times(result) if result.timings else _changes(result)),
        _reverts(result),
        _suspects(result),
        _known_so_far(result),
        iter(result.notes),
        iter([_sentence(result.summary)] if result.summary != result.stopped else []),
        filter(None, (result.logs and f"Build logs: {result.logs}", f"To run this again: {result.command}")),
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def _changes(result: BisectionResult) -> Iterator[Iterator[str]]:
    for kind, change in result.releases.items():
        yield _change(change, result, appears=kind == "appears")
    for change in result.changes:
        yield _change(change, result, appears=change is result.appears)
    for change in result.other_causes:
        yield _change(change, result, appears=True, title="With that reverted, the next bad commit")


def _times(result: BisectionResult) -> Iterator[Iterator[str]]:
    yield iter(["As a multiple of the faster end's:", *(f"  {line}" for line in slowdown.plot(result.timings))])
    yield from map(_time_step, result.time_steps)


def _time_step(step: TimeStep) -> Iterator[str]:
    change = step.change
    title = f"{'Slower' if step.is_rise else 'Faster'} from this {'commit' if change.before.author else 'release'} on"
    yield from _culprit(title, change)
    yield f"  {slowdown.about_step(step)}"


def _culprit(title: str, change: Transition) -> Iterator[str]:
    if change.culprit:
        yield from _version(f"{title}: ", change.culprit)
    else:
        yield f"{title}: one of these {len(change.candidates)}. Untestable ones hide which."
        yield from _listed(change.candidates, change.skips)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _change(change: Transition, result: BisectionResult, *, appears: bool, title: str = "") -> Iterator[str]:
    unit = "commit" if change.before.author else "release"
    if change.only_changed and not appears:
        title = f"The failure changed in this {unit}, but the file still fails"
    elif not title:
        title = f"First {'bad' if appears else 'fixed'} {unit}"
    yield from _culprit(title, change)
    if change.merge:
        yield f"  It came with the merge {_line(change.merge)}"
    if change.failure_before and change.failure_after and appears:
        yield f"  The failure changed here: the {unit} before fails too, in another way."
    # A rare bug can hide from any number of runs, so the claim says how many there were.
    before = change.failure_before or result.tested.get(change.before.id, "no bug")
    after = change.failure_after or result.tested.get(change.after.id, "no bug")
    yield f"  Before, at {change.before.short}: {before}"
    yield f"  After: {after}"
    if change.doubt:
        yield f"  Not certain: {change.doubt}"
    for submodule in change.submodules:
        yield from _submodule(submodule)


def _submodule(submodule: MovedSubmodule) -> Iterator[str]:
    yield f"  It moves the submodule {submodule.path}: {submodule.old}..{submodule.new}"
    if submodule.link:
        yield f"    {submodule.link}"
    if submodule.culprit:
        yield from (f"  {line}" for line in _version("  Inside it, the culprit is ", submodule.culprit))
    if submodule.note:
        yield f"    {_sentence(submodule.note)}"
    if submodule.candidates:
        yield f"    Inside it, {len(submodule.candidates)} candidates are left:"
        yield from (f"    {line}" for line in _listed(submodule.candidates, {}))


def _reverts(result: BisectionResult) -> Iterator[str]:
    if result.appears:
        for title, version in (("Reverted by ", result.reverted_by), ("Relanded by ", result.relanded_by)):
            if version:
                yield from _version(title, version)


def _suspects(result: BisectionResult) -> Iterator[str]:
    if not result.suspects or any(change.culprit and change.culprit.author for change in result.changes):
        return
    untested = all(suspect.verdict == "untested" for suspect in result.suspects)
    yield f"Suspects{', untested,' if untested else ''} among {result.suspects_among}, likeliest first:"
    for place, suspect in enumerate(result.suspects[:SHOWN], 1):
        yield f"{place:3}. {_line(suspect.commit)}" + ("" if untested else f" [{suspect.verdict}]")
        yield from (f"       {reason}" for reason in suspect.reasons)
        if suspect.reverted_by:
            reland = f", relanded by {suspect.relanded_by.short}" if suspect.relanded_by else ""
            yield f"       reverted by {suspect.reverted_by.short}{reland}"


def _known_so_far(result: BisectionResult) -> Iterator[str]:
    """Of a search that ran out of time. Its last version may have had fewer runs than a verdict takes."""
    has_commit = any(change.culprit and change.culprit.author for change in result.changes)
    if not result.is_out_of_time or has_commit:
        return
    yield "Tested so far:" if result.tested else "No version was tested in that time."
    for version, verdict in result.tested.items():
        yield f"  {_short(version)}: {verdict}"
    if result.left and not any(change.after.id in result.left for change in result.changes):
        first, last = (_short(result.left[n]) for n in (0, -1))
        yield f"Still to be tested: {first}" + ("" if first == last else f" to {last}")


def _short(version: str) -> str:
    return version[:10] if re.fullmatch(r"[0-9a-f]{40,64}", version) else version


def _listed(versions: Sequence[Version], skips: dict[str, str]) -> Iterator[str]:
    for n, version in enumerate(versions):
        if n < SHOWN or n >= len(versions) - SHOWN:
            yield f"  {_line(version)}" + (f" [{skips[version.id]}]" if version.id in skips else "")
        elif n == SHOWN:
            yield f"  ... and {len(versions) - 2 * SHOWN} more"


def _version(title: str, version: Version) -> Iterator[str]:
    yield f"{title}{version.id}"
    for detail in (version.subject, ", ".join(filter(None, (version.author, version.date))), version.link):
        if detail:
            yield f"  {detail}"


def _line(version: Version) -> str:
    return f"{version.short} {version.subject}".strip()
