"""`triage.json` as typed records. `docs/triage.md` describes its fields."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.errors import InputError
from reducer.owned import OwnedFiles
from reducer.stored import report
from reducer.triage import blocking, layout
from reducer.triage.blocking import BlockedModel, FixOrderStep
from reducer.triage.grouping import Group
from reducer.triage.toolchain import Toolchain
from reducer.triage.zoo import Zoo

FORMAT = 1
WORDING = 2  # of signatures. In 1, any word in quotes was blanked
_ONLY_WITH_BASELINE = ("baseline", "gone", "regressed", "status", "bisect", "bisect_note")
_LISTS = {  # by verdict: the field, and its title
    "other": ("other_failures", "Failed in another way"),
    "once": ("failed_once", "Failed only once"),
    "like empty": ("like_empty", "Failed as an empty program does"),
    "unreadable": ("unreadable", "Could not be read"),
    "untested": ("untested", "Could not be tested"),
    "lost": ("no_verdict", "No verdict"),
}


@dataclass(frozen=True)
class SecondMember:
    """The check of a group's repro against another of its models."""

    model: str
    explained: bool | None
    evidence: str


@dataclass(kw_only=True)
class GroupSummary:
    """One bug. Its paths start from the triage's folder."""

    signature: str
    members: list[str]
    repro: str | None = None
    bundle: str | None = None
    reduced_from: str | None = None
    ops: int | None = None
    problem: str | None = None
    cure: str | None = None
    tool: str | None = None
    summary: str = ""
    failure: Failure
    trait: str | None = None
    merged: list[str] = field(default_factory=list)
    needs_no_input: bool = False
    second_member: SecondMember | None = None
    split_off: str | None = None
    hidden: bool = False  # it is no model's first failure
    status: str = ""
    bisect: str | None = None
    bisect_note: str | None = None


@dataclass(frozen=True)
class Gone:
    """A group of the baseline that is not there any more."""

    signature: str
    members: list[str]
    status: str
    reason: str


@dataclass(frozen=True)
class Ungrouped:
    """A model that neither passed nor has the bug."""

    model: str
    reason: str


@dataclass(kw_only=True)
class Summary:
    """What a triage found."""

    wording: int = 1
    finished: bool = True
    models: int = 0
    checked: int = 0
    reduced: int = 0
    seconds: float = 0.0
    bug: Bug = field(default_factory=Bug)
    versions: dict[str, str] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    groups: list[GroupSummary]
    passed: list[str] = field(default_factory=list)
    other_failures: list[Ungrouped] = field(default_factory=list)
    failed_once: list[Ungrouped] = field(default_factory=list)
    like_empty: list[Ungrouped] = field(default_factory=list)
    unreadable: list[Ungrouped] = field(default_factory=list)
    untested: list[Ungrouped] = field(default_factory=list)
    no_verdict: list[Ungrouped] = field(default_factory=list)
    blockers: list[BlockedModel] | None = None  # with --all
    fixes: list[FixOrderStep] | None = None
    baseline: str | None = None
    gone: list[Gone] = field(default_factory=list)
    regressed: list[str] = field(default_factory=list)  # models that passed in the baseline, and don't now

    @property
    def ungrouped(self) -> dict[str, list[Ungrouped]]:
        """By title."""
        return {title: getattr(self, name) for name, title in _LISTS.values()}

    @property
    def is_inconclusive(self) -> bool:
        """A model got no verdict, or all that ran fail as an empty program does, which points to the command."""
        return bool(self.no_verdict or (self.like_empty and not (self.groups or self.passed)))


def of(zoo: Zoo, groups: Sequence[Group], models: int) -> Summary:
    chains = [chain for chain in zoo.toolchains.values() if isinstance(chain, Toolchain)]
    summary = Summary(
        wording=WORDING,
        finished=False,
        models=models,
        checked=zoo.checks,
        reduced=zoo.reductions,
        bug=zoo.bug,
        versions={name: version for chain in chains for name, version in chain.versions.items()},
        packages={name: version for chain in chains for name, version in chain.packages.items()},
        groups=[_group(group, zoo.options.out) for group in groups],
    )
    lists = dict(zip(_LISTS, summary.ungrouped.values(), strict=True))
    grouped = {path for group in groups for path in group.models}
    for path, finding in sorted(zoo.findings.items()):
        if finding.verdict == "passed":
            summary.passed.append(str(path))
        elif finding.verdict in lists and path not in grouped:
            lists[finding.verdict].append(
                Ungrouped(str(path), finding.failure.summary if finding.failure else finding.reason)
            )
    if zoo.options.all:
        summary.blockers = blocking.blocked(groups, zoo.surveys)
        summary.fixes = blocking.fixes(groups, summary.blockers, len(summary.passed))
    return summary


def _group(group: Group, out: Path) -> GroupSummary:
    member, repro = group.reduced or group.members[0], group.repro
    found = GroupSummary(
        signature=group.signature,
        members=sorted(map(str, group.models)),
        problem=(repro and repro.problem) or None,
        tool=member.tool.builtin,
        summary=member.failure.summary,
        failure=member.failure,
        trait=group.trait or None,
        merged=group.merged,
        needs_no_input=member.finding.needs_no_input,
        split_off=group.split_off or None,
        cure=(repro and repro.cure) or None,
        hidden=all(each.turn for each in group.members),
    )
    if group.second:
        found.second_member = SecondMember(str(group.second[0].model.path), group.second[1].holds, group.second[1].text)
    if group.folder and repro and repro.report:
        folder = Path(os.path.relpath(group.folder, out))
        found.repro, found.bundle = str(folder / repro.file), str(folder / layout.BUNDLE) if repro.issue else None
        found.reduced_from, found.ops = str(member.model.path), repro.report.effort.after.ops
    return found


def write(path: Path, summary: Summary, owned: OwnedFiles | None = None) -> None:
    stored = {"format": FORMAT, **report.to_json(summary)}
    for fields in () if summary.baseline else (stored, *stored["groups"]):
        for name in _ONLY_WITH_BASELINE:
            fields.pop(name, None)
    (owned or OwnedFiles(path)).write_text(path, report.printed(stored))


def read(path: Path) -> Summary:
    if "groups" not in (stored := report.load(path, f"the {layout.SUMMARY}", FORMAT)):
        raise InputError(f"{path} is not the {layout.SUMMARY} of a triage.")
    return report.from_json(stored, Summary, str(path))
