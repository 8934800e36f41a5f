"""The records of `triage.json`, and how that file is read and written. `docs/triage.md` describes the fields to users.

A "group" is the models that fail by one bug. Its "signature" is the failure's message with names and numbers blanked.
That is a key, by which groups are told apart and found in a "baseline", which is the summary of an earlier triage.
People are shown the group's `title` instead.
"""

from dataclasses import dataclass, field
from pathlib import Path

from oracles.spec import Bug
from oracles.standalone import stack
from oracles.standalone.failure import Failure
from reducer.errors import InputError
from reducer.owned import OwnedFiles
from reducer.stored import json_files
from reducer.stored.json_files import NOT_STORED, OMIT_IF_EMPTY
from reducer.stored.migrations import signatures
from reducer.triage import grouping, layout
from reducer.triage.blocking import BlockedModel, FixOrderStep

FORMAT = 1
# The version of the rules that turn a message into a signature.
WORDING = 2
_ONLY_WITH_BASELINE = ("baseline", "gone", "regressed", "status", "bisect", "bisect_note")


@dataclass(frozen=True)
class SecondMember:
    """Whether a group's repro also explains the failure of a second model in the group. None means can't tell."""

    model: str
    explained: bool | None
    evidence: str


@dataclass(frozen=True)
class FailedTest:
    """A test of a captured suite that no group explains, by its pytest node id."""

    test: str
    error: str


@dataclass(kw_only=True)
class GroupSummary:
    """One bug, and the models that have it. `repro` and `bundle` are paths from the triage's folder."""

    signature: str
    members: list[str]
    # The tests whose programs those are, where they were captured from a suite.
    tests: list[str] = field(default_factory=list, metadata=OMIT_IF_EMPTY)
    repro: str | None = None
    bundle: str | None = None
    reduced_from: str | None = None
    ops: int | None = None
    # Why there is no repro, or no bundle.
    problem: str | None = None
    # What `reducer fix` does to make the repro work.
    cure: str | None = None
    tool: str | None = None
    summary: str = ""
    failure: Failure
    # What sets these uses of an op apart from the uses that work in other models.
    trait: str | None = None
    # The signatures of other groups that turned out to have the same repro.
    merged: list[str] = field(default_factory=list)
    needs_no_input: bool = False
    second_member: SecondMember | None = None
    # Why these models were taken out of another group that has the same message.
    split_off: str | None = None
    # No model fails this way first. `--all` found the bug behind another one.
    hidden: bool = False
    # How the group compares with the baseline, and for a new group the command that finds the commit that broke it.
    status: str = ""
    bisect: str | None = None
    bisect_note: str | None = None
    # What `--bisect` found, in this triage or an earlier one: the version to blame if there is one, and all in words.
    first_bad: str | None = None
    bisection: str | None = None

    @property
    def title(self) -> str:
        """The message as the tool printed it, and then what sets the group apart from others with that message."""
        failure = self.failure
        title = " ".join(failure.summary.split())
        if failure.op not in title:
            title += f" [{failure.op}]"
        # Grouping adds the details, such as " with mode=cubic" or " (2)", to the end of the blanked message.
        blanked = grouping.gist(failure)
        if not self.signature.startswith(blanked):
            return f"{title} with {self.trait}" if self.trait else title
        details = self.signature.removeprefix(blanked)
        place = stack.place(failure.frames)
        if place:
            # The failure's own summary has already named the place of a crash.
            details = details.removeprefix(f" in {place}")
        return title + details


@dataclass(frozen=True)
class Gone:
    """A group of the baseline that is not there any more."""

    signature: str
    members: list[str]
    status: str
    reason: str
    title: str = field(default="", metadata=NOT_STORED)


@dataclass(frozen=True)
class Ungrouped:
    """A model that neither passed nor has the bug."""

    model: str
    reason: str


@dataclass(kw_only=True)
class Summary:
    """What a triage found."""

    wording: int = signatures.FIRST_WORDING
    finished: bool = True
    models: int = 0
    # The numbers of checks and reductions that this run made, rather than took from the cache.
    checked: int = 0
    reduced: int = 0
    seconds: float = 0.0
    bug: Bug = field(default_factory=Bug)
    versions: dict[str, str] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    # What `--repo` had checked out.
    commit: str = field(default="", metadata=OMIT_IF_EMPTY)
    groups: list[GroupSummary]
    passed: list[str] = field(default_factory=list)
    # The models among `passed` of which the tool was given only a clean copy, since loading them can run code.
    passed_as_copy: list[str] = field(default_factory=list, metadata=OMIT_IF_EMPTY)
    other_failures: list[Ungrouped] = field(default_factory=list)
    failed_once: list[Ungrouped] = field(default_factory=list)
    like_empty: list[Ungrouped] = field(default_factory=list)
    unreadable: list[Ungrouped] = field(default_factory=list)
    untested: list[Ungrouped] = field(default_factory=list)
    no_verdict: list[Ungrouped] = field(default_factory=list)
    # With `--all`: every bug of each model, and the best order in which to fix the bugs.
    blockers: list[BlockedModel] | None = None
    fixes: list[FixOrderStep] | None = None
    baseline: str | None = None
    gone: list[Gone] = field(default_factory=list)
    # The models that passed in the baseline, and don't now.
    regressed: list[str] = field(default_factory=list)
    # Of a captured command: how it ended, whether that leaves the triage incomplete, and what we could not record.
    command: str = field(default="", metadata=OMIT_IF_EMPTY)
    is_cut_short: bool = field(default=False, metadata=OMIT_IF_EMPTY)
    not_recorded: list[str] = field(default_factory=list, metadata=OMIT_IF_EMPTY)
    tests_without_compiler: list[FailedTest] = field(default_factory=list, metadata=OMIT_IF_EMPTY)
    tests_unexplained: list[FailedTest] = field(default_factory=list, metadata=OMIT_IF_EMPTY)

    @property
    def tests_apart(self) -> dict[str, list[FailedTest]]:
        """The lists of failing tests that are in no group, by their headings."""
        return {
            "Failing tests that reached no compiler": self.tests_without_compiler,
            "Failing tests that reached a compiler, but that no group explains": self.tests_unexplained,
        }

    @property
    def ungrouped(self) -> dict[str, list[Ungrouped]]:
        """The lists of models that are in no group, by their headings."""
        return {
            "Failed in another way": self.other_failures,
            "Failed only once": self.failed_once,
            "Failed as an empty program does": self.like_empty,
            "Could not be read": self.unreadable,
            "Could not be tested": self.untested,
            "Got no verdict": self.no_verdict,
        }

    @property
    def is_inconclusive(self) -> bool:
        """Whether the triage says too little about the models to count as a success."""
        # If every model that ran fails as an empty program does, the command is probably wrong.
        all_fail_like_empty = bool(self.like_empty) and not self.groups and not self.passed
        return bool(self.no_verdict) or all_fail_like_empty or self.is_cut_short


def write(path: Path, summary: Summary, owned: OwnedFiles | None = None) -> None:
    stored = {"format": FORMAT, **json_files.to_json(summary)}
    if not summary.baseline:
        for record in (stored, *stored["groups"]):
            for name in _ONLY_WITH_BASELINE:
                record.pop(name, None)
    owned = owned or OwnedFiles(path)
    owned.write_text(path, json_files.file_text(stored))


def read(path: Path) -> Summary:
    stored = json_files.load(path, f"the {layout.SUMMARY}", FORMAT)
    if "groups" not in stored:
        raise InputError(f"{path} is not the {layout.SUMMARY} of a triage.")
    return json_files.from_json(stored, Summary, str(path))
