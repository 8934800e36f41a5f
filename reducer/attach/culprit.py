"""A bisection's result as Markdown. Authors and local paths are left out."""

from collections.abc import Iterator
from typing import Any

from reducer.attach.markdown import code, link

_SHOWN = 5
Fields = dict[str, Any]


def section(report: Fields) -> str:
    if not (found := report.get("bisection")):
        return ""
    lines = [line for changes in (found.get("releases") or {}, found) for line in _changes(changes)]
    if found.get("appears"):
        for title, key in (("Reverted by", "reverted_by"), ("Relanded by", "relanded_by")):
            lines += [f"- {title} {_version(found[key])}"] if found.get(key) else []
    changes = filter(None, (found.get("appears"), found.get("goes")))
    if not any(change["culprit"] and change["culprit"]["author"] for change in changes):
        for suspect in (found.get("suspects") or [])[:_SHOWN]:
            lines.append(f"- Suspect ({code(suspect['verdict'])}): {_version(suspect['commit'])}")
    return "\n".join([f"Bisection: {code(found['summary'] or 'not finished')}", *[""] * bool(lines), *lines])


def _changes(changes: Fields) -> Iterator[str]:
    for key, title in (("appears", "First bad"), ("goes", "First fixed")):
        if not (change := changes.get(key)):
            continue
        if key == "goes" and change.get("only_changed"):
            title = "The failure changed, but the file still fails, in"
        if change["culprit"]:
            yield f"- {title}: {_version(change['culprit'])}"
        else:
            yield f"- {title}: one of {len(change['candidates'])}, since some could not be tested"
            yield from (f"  - {_version(each)}" for each in change["candidates"][:_SHOWN])
        for submodule in change.get("submodules") or ():
            moved = link(f"{submodule['old'][:10]}..{submodule['new'][:10]}", submodule["link"])
            inside = f", where the culprit is {_version(submodule['culprit'])}" if submodule["culprit"] else ""
            yield f"  - It moves {code(submodule['path'])} by {moved}{inside}"


def _version(version: Fields) -> str:
    name = link(version["id"][:10] if version["author"] else version["id"], version["link"])
    return f"{name} {code(version['subject'])}" if version["subject"] else name
