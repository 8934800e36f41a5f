"""The result of `reducer bisect` as Markdown, for an issue. Authors and local paths are left out."""

from collections.abc import Iterator

from reducer.bundle.markdown import block, code, link
from reducer.reports import slowdown
from reducer.stored.bisection import BisectionResult, Transition, Version
from reducer.stored.json_files import from_json
from reducer.stored.report import Report

_MOST_LISTED = 5


def section(report: Report) -> str:
    """The text for the bisection that the report holds, or "" if it holds none."""
    stored = report.rest.get("bisection")
    if not stored:
        return ""
    result = from_json(stored, BisectionResult, "The report's bisection")
    lines = [
        *_transitions(result.releases.get("appears"), result.releases.get("goes")),
        *_transitions(result.appears, result.goes),
    ]
    if result.appears and result.reverted_by:
        lines.append(f"- Reverted by {_version(result.reverted_by)}")
    if result.appears and result.relanded_by:
        lines.append(f"- Relanded by {_version(result.relanded_by)}")
    # A commit has an author and a release has none. Suspects are only guesses, so a known commit makes them useless.
    has_found_commit = any(change.culprit and change.culprit.author for change in result.changes)
    if not has_found_commit:
        for suspect in result.suspects[:_MOST_LISTED]:
            lines.append(f"- Suspect ({code(suspect.verdict)}): {_version(suspect.commit)}")
    heading = f"Bisection: {code(result.summary or 'not finished')}"
    if result.timings:
        steps = map(slowdown.about_step, result.time_steps)
        lines += ["", block("\n".join([*slowdown.plot(result.timings), "", *steps]).strip())]
    return "\n".join([heading, "", *lines]).strip()


def _transitions(appears: Transition | None, goes: Transition | None) -> Iterator[str]:
    """List items for the version in which the bug appears, and for the one in which it goes away."""
    if appears:
        if not appears.only_changed:
            yield f"- Last without this bug: {_version(appears.before)}"
        yield from _transition("First bad", appears)
    if goes:
        label = "The failure changed, but the file still fails, in" if goes.only_changed else "First fixed"
        yield from _transition(label, goes)


def _transition(label: str, change: Transition) -> Iterator[str]:
    if change.culprit:
        yield f"- {label}: {_version(change.culprit)}"
    else:
        yield f"- {label}: one of {len(change.candidates)}, since some could not be tested"
        for candidate in change.candidates[:_MOST_LISTED]:
            yield f"  - {_version(candidate)}"
    for submodule in change.submodules:
        commits = link(f"{submodule.old[:10]}..{submodule.new[:10]}", submodule.link)
        inside = f", where the culprit is {_version(submodule.culprit)}" if submodule.culprit else ""
        yield f"  - It moves {code(submodule.path)} by {commits}{inside}"


def _version(version: Version) -> str:
    name = link(version.short, version.link)
    return f"{name} {code(version.subject)}" if version.subject else name
