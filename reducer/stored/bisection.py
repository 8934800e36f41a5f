"""What a bisection found, as the fields of a report."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from oracles.standalone.measurement import Measurement


@dataclass(frozen=True)
class Version:
    """A commit or a release, as people know it."""

    id: str
    subject: str = ""
    author: str = ""
    date: str = ""
    link: str | None = None

    @property
    def short(self) -> str:
        return self.id[:10] if self.author else self.id


@dataclass(frozen=True)
class MovedSubmodule:
    """A submodule that the culprit moves, and what was found inside it."""

    path: str
    old: str
    new: str
    link: str | None
    culprit: Version | None
    candidates: tuple[Version, ...]
    note: str


@dataclass(frozen=True)
class Transition:
    """The place where the bug comes, or goes."""

    before: Version
    culprit: Version | None
    candidates: tuple[Version, ...]  # where skips hide the culprit
    skips: dict[str, str]  # why each was skipped
    failure_before: str
    failure_after: str
    only_changed: bool = False  # one failure gave way to another
    merge: Version | None = None  # the one that brought the culprit
    submodules: tuple[MovedSubmodule, ...] = ()
    doubt: str = ""  # why the change may lie elsewhere

    @property
    def after(self) -> Version:
        return self.culprit or self.candidates[-1]


@dataclass(frozen=True)
class VersionTime:
    """A version's time, or its metric, as a multiple of the reference's. That is the faster end."""

    version: Version
    ratio: float
    low: float
    high: float
    is_reference: bool = False


@dataclass(frozen=True)
class TimeStep:
    """A place where the time rises or falls."""

    change: Transition
    is_rise: bool
    # The slower side of the step against the faster.
    measurement: Measurement
    # Its part of the distance between the slowest version and the fastest.
    share: float


@dataclass(frozen=True)
class SuspectCommit:
    """A commit that may be the culprit, going by its message and diff."""

    commit: Version
    reasons: tuple[str, ...]
    verdict: str = "untested"
    reverted_by: Version | None = None
    relanded_by: Version | None = None


@dataclass
class BisectionResult:
    """Filled in as the search goes, so that an error or Ctrl-C late on loses nothing."""

    old: str
    new: str
    package: str | None
    repo: str | None
    command: str
    failure: str = ""
    appears: Transition | None = None
    goes: Transition | None = None
    releases: dict[str, Transition] = field(default_factory=dict)  # the two above, before commits took their place
    reverted_by: Version | None = None
    relanded_by: Version | None = None
    reverts_of: Version | None = None  # the culprit or, where the bug was never seen, a suspect
    suspects: list[SuspectCommit] = field(default_factory=list)
    suspects_among: str = ""
    tested: dict[str, str] = field(default_factory=dict)
    left: tuple[str, ...] = ()  # of a search that was interrupted
    is_out_of_time: bool = False
    steps: int = 0
    stopped: str = ""  # why no culprit can be named
    notes: list[str] = field(default_factory=list)
    logs: str | None = None
    builds: int = 0
    revert_removes_bug: bool | None = None  # on the bad end, without the culprit and the other causes
    other_causes: list[Transition] = field(default_factory=list)
    holds_for_original: bool | None = None
    # For a slowdown: each version that was measured, and each step that was confirmed.
    timings: list[VersionTime] = field(default_factory=list)
    time_steps: list[TimeStep] = field(default_factory=list)

    @property
    def changes(self) -> list[Transition]:
        return [change for change in (self.appears, self.goes) if change]

    @property
    def is_answered(self) -> bool:
        return not self.stopped and bool(self.changes) and self.changes[0].culprit is not None

    @property
    def summary(self) -> str:
        if self.time_steps:
            return ", ".join(map(_summarize_step, self.time_steps))
        parts = []
        if self.appears:
            # A revert says that the project took it for a breakage.
            broken = replace(self.appears, only_changed=False) if self.reverted_by else self.appears
            parts.append(_summarize("broken", broken))
        elif self.reverts_of:
            parts.append(f"the bug was not seen; untested suspect {self.reverts_of.short}")
        parts += [_summarize("also broken", change) for change in self.other_causes]
        if self.reverted_by:
            parts.append(f"reverted by {self.reverted_by.short}")
        if self.goes and not (self.reverted_by and self.goes.culprit == self.reverted_by):
            parts.append(_summarize("fixed", self.goes))
        if self.relanded_by:
            parts.append(f"relanded by {self.relanded_by.short}")
        if self.appears and self.appears.failure_before and parts[0].startswith("broken"):
            parts[-1] += "; before that, it failed in another way"
        return ", ".join(parts) or self.stopped

    def fields(self) -> dict[str, Any]:
        fixed = self.goes if self.goes and not self.goes.only_changed else None
        hidden = next((change.candidates for change in self.changes if change.candidates), ())
        not_stored = ("left", "is_out_of_time", "steps")
        details = {name: value for name, value in asdict(self).items() if name not in not_stored}
        return {
            "first_bad": self.appears and self.appears.culprit and self.appears.culprit.id,
            "first_fixed": fixed and fixed.culprit and fixed.culprit.id,
            "reverted_by": self.reverted_by and self.reverted_by.id,
            "relanded_by": self.relanded_by and self.relanded_by.id,
            "candidates": [each.id for each in hidden] or list(self.left),
            "suspects": [suspect.commit.id for suspect in self.suspects],
            "steps": self.steps,
            "bisection": {"summary": self.summary, **details},
        }


def _summarize_step(step: TimeStep) -> str:
    share = f" ({step.share:.0%} of the difference)" if step.share < 0.85 else ""
    return _summarize("slower" if step.is_rise else "faster", step.change) + share


def _summarize(verb: str, change: Transition) -> str:
    lead = f"{verb} {'by' if change.before.author else 'in'}"
    if change.only_changed:
        lead = "the failure changed in"
    if change.doubt:
        lead = f"probably {lead}"
    if change.culprit:
        return f"{lead} {change.culprit.short}"
    first, last = change.candidates[0], change.candidates[-1]
    return f"{lead} one of {len(change.candidates)} from {first.short} to {last.short}"
