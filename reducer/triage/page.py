"""Puts a triage on the page."""

from collections.abc import Sequence

from reducer.page import render
from reducer.page.overview import Overview, Row
from reducer.triage import terminal
from reducer.triage.blocking import BlockedModel, Blocking
from reducer.triage.grouping import Group
from reducer.triage.summary import GroupSummary, Summary
from reducer.triage.tasks import GroupRepro
from reducer.wording import counted

_OPEN_ROWS = 30


def html(summary: Summary, groups: Sequence[Group]) -> str:
    """`groups` are in the order of the summary's."""
    cards = {each.signature: _card(each, group, summary) for each, group in zip(summary.groups, groups, strict=True)}
    order = list(cards)
    rest = []
    for status in sorted({group.status for group in summary.gone}):
        rows = [(each.title, each.reason) for each in summary.gone if each.status == status]
        rest.append(render.Leftovers(f"{status.capitalize()} since the baseline", rows, is_open=True))
    for title, models in summary.ungrouped.items():
        rest.append(render.Leftovers(title, [(row.model, row.reason) for row in models]))
    for title, tests in summary.tests_apart.items():
        rest.append(render.Leftovers(title, [(row.test, row.error) for row in tests]))
    rest.append(render.Leftovers("Not recorded", [(text, "") for text in summary.not_recorded]))
    overview = None
    if summary.fixes and summary.blockers:
        numbers = {fix.signature: n for n, fix in enumerate(summary.fixes, 1)}
        order.sort(key=numbers.__getitem__)
        steps = [Row([f"{fix.blocks:,}", f"{fix.passing:,}"], fix.passing / summary.models) for fix in summary.fixes]
        overview = Overview("Order of fixes", terminal.advice(summary), ["Blocks", "Models that then pass"], steps)
        rest.append(_blockers(summary.blockers, numbers))
    rest.append(render.Leftovers("Passed", [(model, "") for model in summary.passed]))
    headline = terminal.headline(summary) + ("" if summary.finished else " The run has not finished.")
    if summary.is_cut_short:
        headline += f" {summary.command}"
    shown_cards = [cards[signature] for signature in order]
    shown_lists = [each for each in rest if each.rows]
    return render.html("Triage", headline, summary.versions, shown_cards, shown_lists, overview)


def _blockers(models: Sequence[BlockedModel], numbers: dict[str, int]) -> render.Leftovers:
    def hint(bug: Blocking) -> str:
        return "; ".join([counted(bug.places, "place"), *bug.origins[:3]]) if bug.places else ""

    rows = [(each.model, "" if each.complete else each.rest) for each in models]
    marks = {each.model: [(numbers[bug.signature], hint(bug)) for bug in each.bugs] for each in models}
    return render.Leftovers("Blockers of each model", rows, len(rows) <= _OPEN_ROWS, marks)


def _card(fields: GroupSummary, group: Group, summary: Summary) -> render.Card:
    repro = group.repro or GroupRepro()
    facts = [("Tool", fields.tool), ("From", fields.reduced_from), ("Bisect", fields.bisection or fields.bisect)]
    second = fields.second_member
    if second:
        verdict = {True: "explains", False: "does not explain", None: "could not be checked against"}[second.explained]
        facts.append(("Second", f"the repro {verdict} {second.model}: {second.evidence}"))
    links = [("Repro", fields.repro), ("Bundle", fields.bundle and f"{fields.bundle}.zip")]
    notes = [fields.problem, fields.bisect_note, fields.split_off and f"This group is split off. {fields.split_off}"]
    if group.reduced and group.reduced.cut:
        notes.append(f"To reach this bug, we removed {counted(len(group.reduced.cut), 'op')} that fail earlier.")
    notes += [f"This group has the same repro, and is merged in: {name}" for name in group.merged]
    if group.trait:
        notes.append(f"Other models get this op through the tool, and none of them has {group.trait}.")
    if fields.needs_no_input:
        notes.append("An empty program crashes in the same way, so the models are not the cause.")
    if not group.repro:
        notes.append("It is not among the --top groups." if summary.finished else "It is not reduced yet.")
    return render.Card(
        fields.title,
        fields.summary,
        repro.report,
        repro.text,
        repro.outline,
        repro.issue,
        fields.members,
        fields.status,
        [(label, text) for label, text in facts if text],
        [(label, path) for label, path in links if path],
        list(filter(None, notes)),
        fields.tests,
    )
