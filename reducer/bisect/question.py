"""Builds the question that a bisection asks of every version: does this file show this bug under this tool?

The file comes from the command line. The bug and the tool come from there too, or from the report of a reduction.
"""

import math
import mmap
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from oracles import placeholders
from oracles.environment import Environment
from oracles.kinds import table as kinds
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer import files
from reducer.bisect.search import drift
from reducer.bisect.search.evidence import Goal
from reducer.bisect.search.stages import RunStage
from reducer.errors import InputError
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import FileFormat
from reducer.runs.service import Runs
from reducer.stored import fingerprint, report, trust
from reducer.stored.migrations.cache_keys import as_key
from reducer.terminal.progress import Progress

# This number is raised when the same run would get another verdict, as under a new default tolerance.
_RULES = 2


@dataclass(frozen=True)
class BisectQuestion:
    """What is asked of every version."""

    file: Path
    bug: Bug
    tool: Tool
    inputs: Path | None = None
    seconds: float = 600.0
    failure: Failure | None = None  # the failure in the reduction's report
    tool_is_stored: bool = False  # the tool comes from the report, so its paths were not meant for this search
    report: Path | None = None
    original: Path | None = None  # the file that the report names as the reduction's input
    is_original_trusted: bool = False
    deadline: float = math.inf  # when --max-time ends, as a `time.monotonic()` value

    @property
    def format(self) -> FileFormat:
        return formats.of(self.file)

    def runs(self) -> Runs:
        """A run service with the user's limits."""
        return Runs(longest=self.seconds, deadline=self.deadline)

    @property
    def goal(self) -> Goal:
        """What a run has to show for its version to count as bad."""
        if not self.bug.is_unnamed or self.bug.any_match:
            needs_output = kinds.asked_by(self.bug).compares or self.bug.emits is not None
            return Goal(stage=RunStage.RESULTS if needs_output else RunStage.COMPILE)
        return Goal(drift.signature(self.failure)) if self.failure else Goal(from_ends=True)

    @property
    def framing(self) -> tuple[str, ...]:
        """The lines that the tool prints around any failure, as the reduction found them."""
        return self.failure.framing if self.failure else ()

    @property
    def key(self) -> list[object]:
        """Everything that a verdict depends on, but for the version."""
        read = [self.file, self.inputs, Path(self.bug.test) if self.bug.test else None]
        digests = fingerprint.of_files(read)
        key: list[object] = [digests, self.file.suffix, as_key(self.bug), as_key(self.tool), self.seconds]
        if kinds.asked_by(self.bug).compares or self.format.can_run_code:
            key.append(_RULES)
        if self.inputs is None and _has_branches_to_steer(self.file):
            # Earlier releases did not try a model's other branches, so their verdict "no bug" can't be reused.
            key.append("all branches")
        if self.framing:
            key.append(self.framing)
        return key

    def with_builtin(self, builtin: str) -> "BisectQuestion":
        """The question with this built-in tool, unless the user has named a tool."""
        named = self.tool.is_named or self.bug.test is not None
        return self if named else replace(self, tool=replace(self.tool, builtin=builtin))


def build_question(
    file: Path,
    bug: Bug,
    tool: Tool,
    named: Path | None,
    inputs: Path | None,
    seconds: float,
    progress: Progress | None = None,
) -> BisectQuestion:
    """What the command line leaves out comes from the report, `named` or beside the file.

    `progress` can ask the user about what the report names. `--trust` arrives as `tool.trust_run_line`.
    """
    formats.require_model(file)
    if not 0 < seconds < float("inf"):
        raise InputError("--timeout takes a positive number of seconds.")
    bug, tool = subject.with_placeholders(bug, tool, file)
    # A control keeps a reduction's candidates honest. Here the file is fixed, and the tools on PATH change.
    question = BisectQuestion(file.absolute(), replace(bug, control=None), tool, inputs and inputs.absolute(), seconds)
    source = named or files.report_of(file)
    if named or is_report(source):
        question = _with_report(question, source, trust.Consent(tool.trust_run_line, progress or Progress()))
    if question.inputs is None and files.inputs_of(file).exists():
        question = replace(question, inputs=files.inputs_of(question.file))
    if question.inputs:
        from oracles.standalone import arrays

        files.require_readable(question.inputs)
        arrays.load(question.inputs)  # a damaged file is bad input, and must not look like a version that fails
    tool = question.tool
    commands = [list(tool.command)] if tool.command else placeholders.shell_commands(tool.under_test.shell or "")
    # For a tool from a report, `reduce` has already asked whether the user trusts the file.
    if not question.tool_is_stored:
        formats.of(file).require_trust(file, tool, commands, Environment(tool.python))
    # --json writes the bug and the tool into a new report, which a later command must know as the user's own.
    trust.remember_typed(question.bug, tool)
    return question


def _with_report(typed: BisectQuestion, source: Path, consent: trust.Consent) -> BisectQuestion:
    """Only the parts of the report that the command line does not replace need the user's trust."""
    stored = report.read(source)
    question = replace(typed, report=source)
    needed: list[trust.Request] = []
    optional: list[trust.Request] = []
    if typed.bug.is_unnamed and not (typed.tool.is_named and stored.bug.test):
        bug = replace(stored.bug, control=None, **_set_fields(typed.bug))
        question = replace(question, bug=bug, failure=stored.failure)
        needed += trust.of_bug(stored, bug)
    takes_tool = not typed.tool.is_named and typed.bug.test is None
    if takes_tool and trust.active_options(stored.tool).keys() - _set_fields(typed.tool).keys():
        needed += trust.of_tool(stored, stored.tool)
    if takes_tool and stored.tool.trust_run_line:
        optional.append(trust.of_file_itself(typed.file))
    if typed.inputs is None and stored.inputs:
        inputs = _inputs_of(typed.file, source, stored.inputs)
        files.require_readable(inputs)
        question = replace(question, inputs=inputs.absolute())
        needed += trust.of_inputs(stored, typed.file, inputs)
    original = _original_of(typed.file, stored)
    may_run_original = [trust.of_file(stored, trust.ORIGINAL, original)] if original else []

    consent.settle(source, needed, [*optional, *may_run_original])

    if takes_tool:
        tool = replace(trust.believed(stored.tool, typed.file), **_set_fields(typed.tool))
        question = replace(question, tool=tool, tool_is_stored=True)
    return replace(question, original=original, is_original_trusted=trust.are_known(may_run_original))


def _inputs_of(file: Path, source: Path, name: str) -> Path:
    named = source.parent / name
    beside = files.inputs_of(file)
    return beside if beside.exists() and not named.exists() else named


def _original_of(file: Path, stored: report.Report) -> Path | None:
    """The report names FILE and OUT from the folder where the reduction ran, so OUT's place tells which that was."""
    if not stored.input:
        return None
    file = file.resolve()
    ran_in = (folder for folder in (Path.cwd(), *file.parents) if (folder / stored.output).resolve() == file)
    found = (folder / stored.input for folder in ran_in)
    return next((path for path in found if path.is_file() and not path.samefile(file)), None)


def is_report(path: Path) -> bool:
    """`model.json` may be a model's own configuration. A damaged report of ours is still an error."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1 << 24)
    return b'"format"' in head and (b'"bug"' in head or ".reduced" in path.name)


def _has_branches_to_steer(file: Path) -> bool:
    """Whether the file has an `If` node, going by the name of its attribute, since parsing a model is slow."""
    if not file.stat().st_size:
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"then_branch") >= 0


def _set_fields(spec: Bug | Tool) -> dict[str, Any]:
    """The fields that the user has given, which are those that differ from their defaults."""
    blank = type(spec)()
    values = {field.name: getattr(spec, field.name) for field in fields(spec)}
    return {name: value for name, value in values.items() if value != getattr(blank, name)}
