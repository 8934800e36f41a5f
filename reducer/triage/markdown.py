"""Puts a triage into GitHub's Markdown, for the page of a CI job. It has no links, since that page has no files."""

from collections.abc import Iterator, Sequence

from reducer.bundle.markdown import block, code, folded
from reducer.triage import terminal
from reducer.triage.grouping import Group
from reducer.triage.summary import GroupSummary, Summary
from reducer.wording import counted, shortened

# GitHub shows at most 1 MiB for a step. These limits keep the text below that.
_MOST_GROUPS = 50
_MOST_LISTED = 20
_LONGEST_LINE = 200
_LONGEST_REPRO = 2000


def of(summary: Summary, groups: Sequence[Group]) -> str:
    """`groups` are in the order of the summary's."""
    return "\n\n".join(_paragraphs(summary, groups)) + "\n"


def _paragraphs(summary: Summary, groups: Sequence[Group]) -> Iterator[str]:
    yield "## Triage"
    yield terminal.headline(summary) + ("" if summary.finished else " The run has not finished.")
    if summary.command:
        yield _code(summary.command)
    pairs = sorted(zip(summary.groups, groups, strict=True), key=lambda pair: pair[0].status != "new")
    for fields, group in pairs[:_MOST_GROUPS]:
        yield from _group(fields, group.repro.text if group.repro else None)
    if len(pairs) > _MOST_GROUPS:
        yield f"The page has {counted(len(pairs) - _MOST_GROUPS, 'more group')}."
    for status in sorted({gone.status for gone in summary.gone}):
        rows = [f"{_code(gone.title)}: {gone.reason}" for gone in summary.gone if gone.status == status]
        yield from _section(f"{status.capitalize()} since the baseline", rows)
    yield from _section("Passed in the baseline, and no longer", list(map(_code, summary.regressed)))
    for heading, tests in summary.tests_apart.items():
        yield from _section(heading, [f"{_code(each.test)}: {_code(each.error)}" for each in tests])
    for heading, models in summary.ungrouped.items():
        yield from _section(heading, [f"{_code(each.model)}: {_code(each.reason)}" for each in models])
    yield from _section("Not recorded", list(map(_code, summary.not_recorded)))


def _group(group: GroupSummary, repro_text: str | None) -> Iterator[str]:
    status = f"{group.status.capitalize()}: " if group.status else ""
    yield f"### {status}{_code(group.title)}"
    facts = []
    if group.bisection:
        facts.append(f"Bisection: {_code(group.bisection)}")
    elif group.bisect:
        facts.append(f"To find what broke it: {code(group.bisect)}")
    if group.bisect_note:
        facts.append(_code(group.bisect_note))
    if group.repro:
        facts.append(f"Repro of {counted(group.ops or 0, 'op')}: {_code(group.repro)}")
    if group.problem:
        facts.append(_code(group.problem))
    if group.cure:
        facts.append(f"`reducer fix` avoids it: {_code(group.cure)}")
    if facts:
        yield _bullets(facts)
    if repro_text and len(repro_text) <= _LONGEST_REPRO:
        yield folded("The repro", block(repro_text))
    names = group.tests or group.members
    yield folded(counted(len(names), "test" if group.tests else "model"), _bullets(list(map(_code, names))))


def _section(heading: str, rows: list[str]) -> Iterator[str]:
    if rows:
        yield f"### {heading}"
        yield _bullets(rows)


def _bullets(rows: list[str]) -> str:
    more = [f"and {len(rows) - _MOST_LISTED:,} more"] if len(rows) > _MOST_LISTED else []
    return "\n".join(f"- {row}" for row in (*rows[:_MOST_LISTED], *more))


def _code(text: str) -> str:
    return code(shortened(text, _LONGEST_LINE))
