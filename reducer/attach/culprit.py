"""A bisection's result as Markdown. Authors and local paths are left out."""

from collections.abc import Iterator

from reducer.attach.markdown import code, link
from reducer.stored.bisection import BisectionResult, Transition, Version
from reducer.stored.report import Report, from_json

_SHOWN = 5


def section(report: Report) -> str:
    if not (stored := report.rest.get("bisection")):
        return ""
    found = from_json(stored, BisectionResult, "The report's bisection")
    lines = [*_changes(found.releases.get("appears"), found.releases.get("goes")), *_changes(found.appears, found.goes)]
    for title, commit in (("Reverted by", found.reverted_by), ("Relanded by", found.relanded_by)):
        lines += [f"- {title} {_version(commit)}"] if commit and found.appears else []
    if not any(change.culprit and change.culprit.author for change in found.changes):
        lines += [f"- Suspect ({code(each.verdict)}): {_version(each.commit)}" for each in found.suspects[:_SHOWN]]
    return f"Bisection: {code(found.summary or 'not finished')}\n\n{chr(10).join(lines)}".strip()


def _changes(appears: Transition | None, goes: Transition | None) -> Iterator[str]:
    fixed = "The failure changed, but the file still fails, in" if goes and goes.only_changed else "First fixed"
    for title, change in (("First bad", appears), (fixed, goes)):
        if not change:
            continue
        if change.culprit:
            yield f"- {title}: {_version(change.culprit)}"
        else:
            yield f"- {title}: one of {len(change.candidates)}, since some could not be tested"
            yield from (f"  - {_version(each)}" for each in change.candidates[:_SHOWN])
        for submodule in change.submodules:
            moved = link(f"{submodule.old[:10]}..{submodule.new[:10]}", submodule.link)
            inside = f", where the culprit is {_version(submodule.culprit)}" if submodule.culprit else ""
            yield f"  - It moves {code(submodule.path)} by {moved}{inside}"


def _version(version: Version) -> str:
    name = link(version.short, version.link)
    return f"{name} {code(version.subject)}" if version.subject else name
