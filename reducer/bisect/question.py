"""What is asked of every version: a file, a BUG and a TOOL, from the command line and the report."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from oracles import placeholders
from oracles.environment import Environment
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.process import End
from oracles.spec import Bug, Tool, as_key
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer import files
from reducer.bisect.search import drift
from reducer.bisect.search.evidence import Goal, Sample
from reducer.bisect.search.stages import Stage
from reducer.errors import InputError
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import FileFormat
from reducer.reports import fingerprint, report
from reducer.runs import service
from reducer.runs.copies import OnDisk
from reducer.runs.service import Runs


@dataclass(frozen=True)
class Question:
    """What is asked of every version."""

    file: Path
    bug: Bug
    tool: Tool
    inputs: Path | None = None
    seconds: float = 600.0
    failure: Failure | None = None  # the one that a reduction kept
    tool_is_stored: bool = False  # its paths are those of the reduction, and not meant for this search
    report: Path | None = None

    @property
    def format(self) -> FileFormat:
        return formats.of(self.file)

    @property
    def goal(self) -> Goal:
        if not self.bug.is_unnamed or self.bug.any_match:
            needs_output = kinds.asked_by(self.bug).compares or self.bug.emits is not None
            return Goal(stage=Stage.RESULTS if needs_output else Stage.COMPILE)
        return Goal(drift.signature(self.failure)) if self.failure else Goal(from_ends=True)

    @property
    def key(self) -> list[object]:
        """Everything that a verdict depends on, but for the version."""
        read = [self.file, self.inputs, Path(self.bug.test) if self.bug.test else None]
        digests = fingerprint.of_files(read)
        return [digests, self.file.suffix, as_key(self.bug), as_key(self.tool), self.seconds]

    def with_builtin(self, builtin: str) -> "Question":
        named = self.tool.is_named or self.bug.test is not None
        return self if named else replace(self, tool=replace(self.tool, builtin=builtin))


class ReproRunner:
    """Runs the repro under one oracle after another, with the same data."""

    def __init__(self, question: Question, work: Path) -> None:
        self._question, self._work, self._runs = question, work, Runs(longest=question.seconds)
        self._samples: list[OnDisk] = []  # the file as tools take it, with each set of inputs. Set on first use

    @property
    def file(self) -> Path:
        return self._samples[0].file if self._samples else self._question.file

    def run(self, oracle: Oracle, form: Path | None = None) -> Outcome:
        """`form` is the same program, written in another way. As in `reduce`, each set of inputs is tried."""
        question = self._question
        if not self._samples:
            is_plain = not (question.format.is_text_form(question.file) or question.format.companions(question.file))
            self._samples = [OnDisk(question.file, question.inputs)]
            if oracle.runner.needs_inputs or not is_plain:
                self._samples = subject.runnable(
                    question.file, oracle.tool, question.inputs, self._work, question.tool_is_stored
                )
        outcomes = list[Outcome]()
        for sample in self._samples if oracle.runner.needs_inputs else self._samples[:1]:
            outcomes.append(
                outcome := self._runs.ask(
                    service.Question("bisect", oracle, replace(sample, file=form or sample.file), Shortcuts())
                )
            )
            # An unnamed failure on later, odder data may be the fault of that data.
            if outcome.shows_bug or oracle.bug.is_unnamed or (outcome.failure and outcome.failure.is_before_data):
                return outcome
        return outcomes[0]


def sample_of(outcome: Outcome) -> Sample:
    if (failure := outcome.failure) is None:
        advice = " (--timeout sets the limit)" if outcome.run.end is End.TIMED_OUT else ""
        return Sample(outcome.verdict, text=outcome.reason + advice)
    names = [failure.op, failure.source, *(frame.name for frame in failure.frames[:6])]
    return Sample(outcome.verdict, drift.signature(failure), failure.summary, tuple(filter(None, names)))


def build_question(
    file: Path, bug: Bug, tool: Tool, named: Path | None, inputs: Path | None, seconds: float
) -> Question:
    """What the command line leaves out comes from the report, `named` or beside the file."""
    formats.require_model(file)
    if not 0 < seconds < float("inf"):
        raise InputError("--timeout takes a positive number of seconds.")
    source = named or files.report_of(file)
    stored = report.read(source) if named or is_report(source) else None
    bug, tool = subject.with_placeholders(bug, tool, file)
    tool_is_stored, failure = bool(stored) and not tool.is_named and bug.test is None, None
    if stored and bug.is_unnamed and not (tool.is_named and stored.bug.test):
        bug, failure = replace(stored.bug, **_set_fields(bug)), stored.failure
    if stored and tool_is_stored:
        tool = replace(stored.tool, **_set_fields(tool))
    if inputs is None:
        kept = source.parent / stored.inputs if stored and stored.inputs else None
        inputs = next((each for each in (kept, files.inputs_of(file)) if each and each.exists()), kept)
    if inputs:
        files.require_readable(inputs)
    if not tool_is_stored:  # or else `reduce` has asked
        commands = [list(tool.command)] if tool.command else placeholders.shell_commands(tool.under_test.shell or "")
        formats.of(file).require_trust(file, tool, commands, Environment(tool.python))
    # A control keeps a reduction's candidates honest. Here the file is fixed, and the tools on PATH change.
    bug = replace(bug, control=None)
    return Question(
        file.absolute(), bug, tool, inputs and inputs.absolute(), seconds, failure, tool_is_stored,
        source if stored else None,
    )  # fmt: skip


def is_report(path: Path) -> bool:
    """`model.json` may be a model's own configuration. A damaged report of ours is still an error."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1 << 24)
    return b'"format"' in head and (b'"bug"' in head or ".reduced" in path.name)


def _set_fields(spec: Bug | Tool) -> dict[str, Any]:
    blank = type(spec)()
    values = {field.name: getattr(spec, field.name) for field in fields(spec)}
    return {name: value for name, value in values.items() if value != getattr(blank, name)}
