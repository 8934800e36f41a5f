"""The records of the JSON report beside a reduced file. `docs/reports.md` describes the fields to users.

The "original" is the file that the user gave, and the "repro" is the reduced file. A "candidate" is a smaller program
that the search tries. To "cut" ops is to take them out of a program, and to feed their users with new inputs.
"""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer.stored import findings
from reducer.stored.json_files import INLINE, OMIT_IF_EMPTY


@dataclass(frozen=True)
class Size:
    """How large a program is."""

    ops: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class Gain:
    """A moment at which the search found a smaller repro."""

    runs: int
    seconds: float
    ops: int


@dataclass(frozen=True)
class OtherFailure:
    """A file with another bug, met on the way."""

    file: str
    message: str


@dataclass(frozen=True)
class DerivedFile:
    """A file that the tool made from the repro: the imported MLIR, or the IR before the failing pass."""

    file: str
    sha256: str
    command: list[str]
    failure: Failure | None


@dataclass(frozen=True)
class CauseBaseline:
    """A run of the whole original, as we print it. The run without the repro's ops is compared with this one."""

    # A format may print the original in several ways. This is the index of the one that ran.
    form: int
    # The ops that the failure blamed.
    place: list[Any]
    seconds: float


@dataclass(frozen=True)
class SavedRun:
    """What `--resume` needs, apart from the repro so far."""

    # The fingerprints of the original with its inputs, and of each program that the tool starts.
    input: str
    programs: dict[str, Any]
    # The original's failure, which every candidate has to match.
    pin: Failure
    needs_working_reference: bool
    # The hashes by which the search knows the repro so far, and the candidates that did not show the bug.
    best: str
    missed: list[str]
    # The time limit of one candidate, in seconds.
    limit: float = 0.0
    # Where the repro's ops are in the original.
    origins: Any = None
    baseline: CauseBaseline | None = None
    # Lines that the tool also prints when it does not fail.
    noise: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ListedBug:
    """One of the bugs that `--all` found. Its paths start at the folder of the report that lists it."""

    repro: str
    summary: str
    report: str
    failure: Failure
    finished: bool
    # The ops that were cut from the original to get past this bug: positions from 1 in MLIR, first outputs in ONNX.
    ops: list[Any]
    # Where the bug is in the original, in words, and at how many places.
    origins: list[str]
    places: int = 0


@dataclass(frozen=True)
class Remainder:
    """What is left of the original once `--all` has cut the ops that cause its failures."""

    # Its state, in words.
    text: str = ""
    passes: bool = False
    finished: bool = False
    # All ops that were cut, named as in `ListedBug.ops`.
    cut: list[Any] = field(default_factory=list)
    # Failures that were cut but not reduced, since they are not the kind of bug that the user asked for.
    stepped_over: list[str] = field(default_factory=list)
    # The fingerprint of the original, and the bug as the user named it. `--resume` checks both.
    input: str = ""
    bug: Bug = field(default_factory=Bug)
    # The number of failures that are not reported, since a cut may have caused them.
    untested: int = 0
    # The change to the whole model that ended the first bug, if one did. The remainder has that change too.
    cure: str = ""
    cure_summary: str = ""


@dataclass(frozen=True, kw_only=True)
class Effort:
    """What the reduction cost, and what it achieved."""

    runs: int = 0
    seconds: float = 0.0
    before: Size = field(default_factory=Size)
    after: Size = field(default_factory=Size)
    history: list[Gain] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Why the repro is taken to have the same bug as the original."""

    # What a candidate's failure had to share with the original's, and what the control runs showed, in words.
    pinned_by: list[str] = field(default_factory=list)
    controls: list[str] = field(default_factory=list)
    # Why the repro may have another bug all the same, if it may.
    weak_pin: str | None = None
    # Whether the original stops failing without the repro's ops, and what showed that, or why nothing could.
    cause_checked: bool | None = None
    cause: str | None = None
    # Where the repro's ops are in the original, a phrase for each.
    origins: list[str] = field(default_factory=list)
    # The line of Python that handed the original to the tool, where that was captured from a command.
    call_site: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReproCommands:
    """The ways to run the repro. In an argument list, `{}` stands for its path."""

    command: list[str] = field(default_factory=list)
    minimal_command: list[str] = field(default_factory=list)
    minimal_tool: Tool | None = None
    # The shell line to paste, and what it gave in place of the bug when we tried it.
    paste: str | None = None
    paste_problem: str | None = None
    # The further lines to paste, by their labels on the screen.
    lines: dict[str, findings.RunLine] | None = None
    script: findings.PythonRepro | None = None


@dataclass(frozen=True, kw_only=True)
class Privacy:
    """What the repro still holds of the original. None means that we could not tell."""

    weights_left: list[str] | None = None
    names_left: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Location:
    """Where in the tool the bug arises, and what avoids it."""

    failing_step: findings.FailingStep | None = None
    # The pass, decomposition, lowering or option within that step.
    failing_part: findings.FailingStep | None = None
    # The model that the tool made from the repro on its way, such as an export.
    exported: str | None = None
    failing_pass: str | None = None
    imported: DerivedFile | None = None
    one_pass: DerivedFile | None = None
    no_one_pass: str | None = None
    failing_rewrite: findings.FailingRewrite | None = None
    same_pass_on_original: bool | None = None
    guilty_optimizers: list[str] | None = None
    optimization_level: str | None = None
    failing_phase: str | None = None
    failing_dispatch: findings.Dispatch | None = None
    failing_stage: findings.FailingStage | None = None
    change: findings.BeforeAndAfter | None = None
    workarounds: list[findings.Workaround] | None = None
    opinions: findings.Opinions | None = None
    precision: findings.Precision | None = None
    thresholds: list[findings.Threshold] | None = None
    # For a slowdown, the rows in which the two sides' profiles of the repro differ the most.
    repro_profile: list[findings.ProfileDifference] | None = field(default=None, metadata=OMIT_IF_EMPTY)
    # Why a locating step gave nothing, by its label.
    not_located: dict[str, str] | None = None
    locating_runs: int | None = None
    # The hash of each file that these records name.
    located_files: dict[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a reduction and the steps after it found.

    A bisection of a file that was not reduced fills only `bug`, `tool` and `rest`.
    """

    input: str = ""
    output: str = ""
    # The hash of the repro, and the name of the file of data that it runs on.
    sha256: str = ""
    inputs: str | None = None
    verified: bool = False
    finished: bool = False
    bug: Bug = field(default_factory=Bug)
    tool: Tool = field(default_factory=Tool)
    versions: dict[str, str] = field(default_factory=dict)
    failure: Failure | None = None
    summary: str = ""
    slowdown: findings.Slowdown | None = field(default=None, metadata=OMIT_IF_EMPTY)
    # The share of runs that show a flaky bug.
    rate: float | None = None
    caveat: str | None = None
    # The program that read the MLIR, if we had to look for one.
    reader: str | None = None
    # The part of the original that was reduced, if it was not the whole file.
    reading: str | None = None
    effort: Effort = field(default_factory=Effort, metadata=INLINE)
    evidence: Evidence = field(default_factory=Evidence, metadata=INLINE)
    commands: ReproCommands = field(default_factory=ReproCommands, metadata=INLINE)
    privacy: Privacy = field(default_factory=Privacy, metadata=INLINE)
    location: Location = field(default_factory=Location, metadata=INLINE)
    bugs: list[ListedBug] = field(default_factory=list)
    remainder: Remainder | None = None
    other_failures: list[OtherFailure] = field(default_factory=list)
    resume: SavedRun | None = None
    # A bisection's fields, and any that this release does not know, as they are stored.
    rest: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate <= 1:
            raise ValueError(f"its rate, {self.rate!r}, is not a share of runs")
        for name in self._file_names():
            if "\0" in name or not Path(name).name:
                raise ValueError(f"{name!r} is not the name of a file")

    def updated(self, **values: Any) -> "Report":
        """A copy with these values. They are named as in the JSON, whichever part of the report holds them."""
        part_names = [each.name for each in fields(self) if each.metadata == INLINE]
        for name in part_names:
            part = getattr(self, name)
            of_part = {each.name: values.pop(each.name) for each in fields(part) if each.name in values}
            values[name] = replace(part, **of_part)
        return replace(self, **values)

    def _file_names(self) -> list[str]:
        made = (self.commands.script, self.location.imported, self.location.one_pass)
        names = [record.file for record in made if record]
        for bug in self.bugs:
            names += [bug.repro, bug.report]
        names += [name for name in (self.inputs, self.input, self.output) if name]
        names += self.location.located_files or {}
        return names
