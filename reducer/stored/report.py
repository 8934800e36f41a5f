"""The JSON report beside a reduced file, as typed records. `docs/reports.md` describes its fields."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from enum import Enum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from oracles.errors import InputError
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer import files
from reducer.owned import OwnedFiles
from reducer.stored import findings

if TYPE_CHECKING:
    import cattrs

FORMAT = 1
T = TypeVar("T")
# Other such fields are left out.
_NULL_IF_UNKNOWN = ("inputs", "rate", "caveat", "weights_left", "resume", "cause_checked")


@dataclass(frozen=True)
class Size:
    """Of a file."""

    ops: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class Gain:
    """A moment at which the best so far got smaller."""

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
    """A file that the tool made from OUT: the imported MLIR, or the IR before the failing pass."""

    file: str
    sha256: str
    command: list[str]
    failure: Failure | None


@dataclass(frozen=True)
class CauseBaseline:
    """The run of FILE, in our own print, that the cause check compares with."""

    form: int  # which of the source's starts it was
    place: list[Any]  # the ops that it blamed
    seconds: float


@dataclass(frozen=True)
class SavedRun:
    """What `--resume` needs beside OUT."""

    input: str  # the fingerprint of FILE and its inputs
    programs: dict[str, Any]
    pin: Failure
    needs_working_reference: bool
    best: str  # the key of what OUT holds
    missed: list[str]  # those of candidates without the bug
    limit: float = 0.0  # the seconds that a candidate got
    origins: Any = None  # of OUT's ops in FILE
    baseline: CauseBaseline | None = None
    noise: list[str] = field(default_factory=list)  # the lines that are no failure


@dataclass(frozen=True)
class ListedBug:
    """One of the bugs that `--all` found. Its paths start at the folder of the report that lists it."""

    repro: str
    summary: str
    report: str
    failure: Failure
    finished: bool
    ops: list[Any]  # of FILE, which were cut for it: positions from 1 in MLIR, first outputs in ONNX
    origins: list[str]
    places: int = 0


@dataclass(frozen=True)
class Remainder:
    """FILE without the causes of its failures."""

    text: str = ""
    passes: bool = False
    finished: bool = False
    cut: list[Any] = field(default_factory=list)  # all ops that are out, as in `ListedBug.ops`
    stepped_over: list[str] = field(default_factory=list)  # failures that BUG does not ask for
    input: str = ""  # the fingerprint of FILE, for `--resume`
    bug: Bug = field(default_factory=Bug)  # as the user named it. An error on the way to it has its own
    untested: int = 0  # failures that a cut may have caused, and whose ops were cut unreported
    cure: str = ""  # the name of the cure of the whole model that ended the first bug. The rest has it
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


@dataclass(frozen=True, kw_only=True)
class Commands:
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
    # The model that the tool made from OUT on its way.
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
    # Why a locating step gave nothing, by its label.
    not_located: dict[str, str] | None = None
    locating_runs: int | None = None
    # The hash of each file that these records name.
    located_files: dict[str, str] | None = None


# The parts of a `Report`, by its field for each. The JSON is flat: it has their fields beside the report's own.
_PARTS = {"effort": Effort, "evidence": Evidence, "commands": Commands, "privacy": Privacy, "location": Location}


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a reduction and the steps after it found. A bisection with no reduction has only `bug`, `tool`, `rest`."""

    input: str = ""
    output: str = ""
    # The hash of OUT, and the name of the data that it runs on.
    sha256: str = ""
    inputs: str | None = None
    verified: bool = False
    finished: bool = False
    bug: Bug = field(default_factory=Bug)
    tool: Tool = field(default_factory=Tool)
    versions: dict[str, str] = field(default_factory=dict)
    failure: Failure | None = None
    summary: str = ""
    # The share of runs that show a flaky bug.
    rate: float | None = None
    caveat: str | None = None
    # What read the MLIR, where we had to look for that, and which part of FILE was reduced, where not all of it was.
    reader: str | None = None
    reading: str | None = None
    effort: Effort = field(default_factory=Effort)
    evidence: Evidence = field(default_factory=Evidence)
    commands: Commands = field(default_factory=Commands)
    privacy: Privacy = field(default_factory=Privacy)
    location: Location = field(default_factory=Location)
    bugs: list[ListedBug] = field(default_factory=list)
    remainder: Remainder | None = None
    other_failures: list[OtherFailure] = field(default_factory=list)
    resume: SavedRun | None = None
    # A bisection's fields, and any that this release does not know, as they are stored.
    rest: dict[str, Any] = field(default_factory=dict)

    def updated(self, **values: Any) -> "Report":
        """A copy with these values. They are named as in the JSON, whichever part holds them."""
        for name in _PARTS:
            part = getattr(self, name)
            values[name] = replace(part, **_take_fields(values, part))
        return replace(self, **values)

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate <= 1:
            raise ValueError(f"its rate, {self.rate!r}, is not a share of runs")
        made = (each.file for each in (self.commands.script, self.location.imported, self.location.one_pass) if each)
        listed = (name for bug in self.bugs for name in (bug.repro, bug.report))
        given = filter(None, (self.inputs, self.input, self.output))
        for name in (*made, *listed, *given, *(self.location.located_files or ())):
            if "\0" in name or not Path(name).name:
                raise ValueError(f"{name!r} is not the name of a file")


def stored_names() -> set[str]:
    """The keys that a report's own fields have in its JSON."""
    names = {each.name for record in (Report, *_PARTS.values()) for each in fields(record)}
    return names - _PARTS.keys()


def _take_fields(values: dict[str, Any], record: Any) -> dict[str, Any]:
    """Removes from `values` those that are fields of this dataclass, and returns them."""
    return {each.name: values.pop(each.name) for each in fields(record) if each.name in values}


def _flattened(report: Report) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for each in fields(report):
        value = to_json(getattr(report, each.name))
        flat |= value if each.name in _PARTS else {each.name: value}
    return flat


def _grouped(flat: dict[str, Any]) -> dict[str, Any]:
    values = dict(flat)
    parts = {name: _take_fields(values, record) for name, record in _PARTS.items()}
    return values | parts


def to_json(record: object) -> Any:
    if isinstance(record, Report):
        return _flattened(record)
    if is_dataclass(record):
        return {each.name: to_json(getattr(record, each.name)) for each in fields(record)}
    if isinstance(record, Enum | Path):
        return record.value if isinstance(record, Enum) else str(record)
    if isinstance(record, dict):
        return {key: to_json(value) for key, value in record.items()}
    return [to_json(each) for each in record] if isinstance(record, list | tuple) else record


@cache
def _converter() -> "cattrs.Converter":
    """Only reading needs it, and it is slow to import."""
    import cattrs
    import cattrs.gen

    converter = cattrs.Converter(detailed_validation=False)
    converter.register_structure_hook(Failure, lambda stored, _: Failure.from_json(stored))
    structure_report = cattrs.gen.make_dict_structure_fn(Report, converter)
    converter.register_structure_hook(Report, lambda stored, kind: structure_report(_grouped(stored), kind))
    return converter


def from_json(stored: object, kind: type[T], what: str) -> T:
    try:
        return _converter().structure(stored, kind)
    except (TypeError, ValueError, KeyError, AttributeError) as error:
        raise InputError(f"{what} is damaged: {'it lacks ' if isinstance(error, KeyError) else ''}{error}.") from None


def as_dict(report: Report) -> dict[str, Any]:
    own = {k: v for k, v in to_json(report).items() if k != "rest" and (v is not None or k in _NULL_IF_UNKNOWN)}
    return {"format": FORMAT, **own, **report.rest}


def load(path: Path, what: str, newest: int) -> dict[str, Any]:
    """A JSON file of ours that carries a format number."""
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {what}, {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not {what}: {error}.") from None
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{path} is not {what} of ir-reducer: it has no format number.")
    if (found := stored.pop("format")) > newest:
        raise InputError(f"{path} has format {found}, and this release reads up to {newest}. Upgrade ir-reducer.")
    return stored


def printed(stored: dict[str, Any]) -> str:
    return json.dumps(stored, indent=2) + "\n"


def store(path: Path, stored: dict[str, Any]) -> None:
    files.write_text(path, printed(stored))


def amend(path: Path, stored: dict[str, Any], *, is_named: bool, note: Callable[[str], None]) -> None:
    """Writes a report to which a later step has added. One that was unedited still counts as that for its OUT."""
    out_name = Path(str(stored.get("output") or "")).name
    out = path.parent / out_name if out_name not in ("", "..") else path
    owned = OwnedFiles(out, named=(path,) if is_named else (), note=note)
    owned.amend(path, printed(stored), loses_a_part=not _is_contained(path, stored))


def _is_contained(path: Path, stored: dict[str, Any]) -> bool:
    """Whether `stored` has every field that the file has now, with its value."""
    try:
        return path.is_file() and all(stored[name] == value for name, value in json.loads(path.read_bytes()).items())
    except (OSError, ValueError, KeyError, AttributeError):
        return False


def read(path: Path) -> Report:
    stored, known = load(path, "a report", FORMAT), stored_names()
    rest = {name: value for name, value in stored.items() if name not in known}
    return replace(from_json(stored, Report, f"The report {path}"), rest=rest)
