"""Checks each group's repro against a second member. Where it does not explain that one, all are asked."""

from collections.abc import Callable, Sequence

from reducer.triage.grouping import Group, Member
from reducer.triage.tasks import Explanation

Question = tuple[Member, tuple[str, ...]]  # does a repro with ops of these kinds explain this member?
Ask = Callable[[Sequence[Question]], list[Explanation]]
KindsOf = Callable[[Member], frozenset[str]]  # of all ops of its model


def split(groups: Sequence[Group], kinds_of: KindsOf, ask: Ask) -> list[Group]:
    """Takes the members that are not explained out of their groups, and returns the groups that they make."""
    work = [(group, questions) for group in groups if (questions := _questions(group, kinds_of))]
    doubted = []
    for (group, questions), answer in zip(work, ask([questions[0] for _, questions in work]), strict=True):
        group.second = questions[0][0], answer
        if answer.holds is False:
            doubted.append((group, questions))
    answers = iter(ask([question for _, questions in doubted for question in questions]))
    parts = (_parted(group, [(member, next(answers)) for member, _ in questions]) for group, questions in doubted)
    return list(filter(None, parts))


def _questions(group: Group, kinds_of: KindsOf) -> list[Question]:
    """The member that is least like the repro comes first."""
    repro, source = group.repro, group.reduced
    if not (repro and source and repro.report and repro.report.finished) or source.finding.needs_no_input:
        return []
    kinds = kinds_of(source) & {node.kind for node in repro.outline if node.role == "op"}  # none of our making
    others = [member for member in group.members if member.key != source.key] if kinds else []
    others.sort(key=lambda member: (len(kinds.intersection(member.finding.traits)), member.model == source.model))
    return [(member, tuple(sorted(kinds))) for member in others]


def _parted(group: Group, answers: list[tuple[Member, Explanation]]) -> Group | None:
    if not (out := {member.key: (member, answer) for member, answer in answers if answer.holds is False}):
        return None
    kept = [pair for pair in answers if pair[0].key not in out]
    group.second = next((pair for pair in kept if pair[1].holds), next(iter(kept), None))
    leaving = [member for member in group.members if member.key in out]
    group.members, group.is_split = [member for member in group.members if member.key not in out], True
    assert group.reduced
    member, answer = out[leaving[0].key]
    why = f"The repro from {group.reduced.model.path} does not explain {member.model.path}: {answer.text}."
    return Group(group.signature, leaving, group.trait, is_split=True, split_off=why)
