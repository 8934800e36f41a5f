"""A result as plain text, ready to paste."""

from collections.abc import Iterator, Sequence

from reducer.bisect.result import Change, Result, Submodule, Version

SHOWN = 10


def render(result: Result) -> str:
    blocks = [
        *(_change(change, kind == "appears") for kind, change in result.releases.items()),
        *(_change(change, change is result.appears) for change in result.changes),
        *(_change(change, True, "With that reverted, the next bad commit") for change in result.other_causes),
        _reverts(result),
        _suspects(result),
        iter(result.notes),
        iter([_sentence(result.summary)] if result.summary != result.stopped else []),
        filter(None, (result.logs and f"Build logs: {result.logs}", f"To run this again: {result.command}")),
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _change(change: Change, appears: bool, title: str = "") -> Iterator[str]:
    unit = "commit" if change.before.author else "release"
    if change.only_changed and not appears:
        title = f"The failure changed in this {unit}, but the file still fails"
    elif not title:
        title = f"First {'bad' if appears else 'fixed'} {unit}"
    if change.culprit:
        yield from _version(f"{title}: ", change.culprit)
    else:
        yield f"{title}: one of these {len(change.candidates)}. Skips hide which."
        yield from _listed(change.candidates, change.skips)
    if change.merge:
        yield f"  It came with the merge {_line(change.merge)}"
    if change.failure_before and change.failure_after and appears:
        yield f"  The failure changed here: the {unit} before fails too, in another way."
    yield f"  Before, at {change.before.short}: {change.failure_before or 'no bug'}"
    yield f"  After: {change.failure_after or 'no bug'}"
    if change.doubt:
        yield f"  In doubt: {change.doubt}"
    for submodule in change.submodules:
        yield from _submodule(submodule)


def _submodule(submodule: Submodule) -> Iterator[str]:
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


def _reverts(result: Result) -> Iterator[str]:
    if result.appears:
        for title, version in (("Reverted by ", result.reverted_by), ("Relanded by ", result.relanded_by)):
            if version:
                yield from _version(title, version)


def _suspects(result: Result) -> Iterator[str]:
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
