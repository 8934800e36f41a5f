"""Puts a triage on the page."""

from collections.abc import Sequence
from pathlib import Path

from reducer.page import render
from reducer.triage import terminal
from reducer.triage.grouping import Group
from reducer.triage.summary import GroupSummary, Summary
from reducer.triage.tasks import Repro


def write(path: Path, summary: Summary, groups: Sequence[Group]) -> None:
    cards = [_card(fields, group, summary) for fields, group in zip(summary.groups, groups, strict=True)]
    rest = [
        render.Rest(f"{status.capitalize()} since the baseline", rows, is_open=True)
        for status in sorted({group.status for group in summary.gone})
        if (rows := [(each.signature, each.reason) for each in summary.gone if each.status == status])
    ]
    for title, models in summary.ungrouped.items():
        rest.append(render.Rest(title, [(row.model, row.reason) for row in models]))
    rest.append(render.Rest("Passed", [(model, "") for model in summary.passed]))
    headline = terminal.headline(summary) + ("" if summary.finished else " The run has not finished.")
    render.write(path, "Triage", headline, summary.versions, cards, [each for each in rest if each.rows])


def _card(fields: GroupSummary, group: Group, summary: Summary) -> render.Card:
    repro = group.repro or Repro()
    facts = [("Tool", fields.tool), ("From", fields.reduced_from), ("Bisect", fields.bisect)]
    links = [("Repro", fields.repro), ("Bundle", fields.bundle and f"{fields.bundle}.zip")]
    notes = [fields.problem, fields.bisect_note]
    notes += [f"This group has the same repro, and is merged in: {name}" for name in group.merged]
    if group.trait:
        notes.append(f"Other models get this op through the tool, and none of them has {group.trait}.")
    if fields.needs_no_input:
        notes.append("An empty program crashes in the same way, so the models are not the cause.")
    if not group.repro:
        notes.append("It is not among the --top groups." if summary.finished else "It is not reduced yet.")
    return render.Card(
        group.signature, fields.summary, repro.report, repro.text, repro.outline, repro.issue,
        fields.members, fields.status,
        [(label, text) for label, text in facts if text], [(label, path) for label, path in links if path],
        list(filter(None, notes)),
    )  # fmt: skip
