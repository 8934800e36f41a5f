"""The tasks that triage gives to its worker processes, and the result of each. Results are stored in the cache.

A *group* is a set of models that have the same failure. A *blocker* is one of the failures that stand between a model
and a clean run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer.formats import table as formats
from reducer.stored.report import Report
from reducer.triage import layout
from reducer.triage.models import ModelFile
from strategies.outline import Node

# These words are on disk. `checking.STORED_VERDICTS` derives them from the oracle's verdicts, and so defines them.
StoredVerdict = Literal["failed", "passed", "other", "once", "like empty", "unreadable", "untested", "lost"]
# The ops of other blockers, which are taken out of a model so that one failure shows alone.
Cut = tuple[Any, ...]
# A phase of a task is given time for this many runs that each reach the time limit.
_RUNS_OF_A_PHASE = 10


@dataclass(frozen=True)
class Check:
    """Give a model its verdict."""

    model: ModelFile
    bug: Bug
    tools: tuple[Tool, ...]
    timeout: float
    memory: int | None


@dataclass(frozen=True)
class Reduce:
    """Make the repro and the bundle of a group."""

    model: ModelFile
    bug: Bug
    tool: Tool
    folder: Path
    max_time: float | None
    memory: int | None
    file_only: bool
    jobs: int = 1
    timeout: float = 600  # of one run on the whole model
    cut: Cut = ()
    seconds_spent: float = 0.0  # of `max_time`, on other members of the group

    @property
    def out(self) -> Path:
        return self.folder / f"{layout.REPRO}{formats.of(self.model.path).suffixes[0]}"


@dataclass(frozen=True)
class Survey:
    """List all blockers of a model."""

    model: ModelFile
    bug: Bug
    tool: Tool
    timeout: float
    max_time: float | None
    memory: int | None
    jobs: int = 1


@dataclass(frozen=True)
class Explain:
    """Check a group's repro, which has ops of these kinds, against another member."""

    model: ModelFile
    bug: Bug
    tool: Tool
    cut: Cut
    failure: Failure
    kinds: tuple[str, ...]
    timeout: float
    memory: int | None


Task = Check | Survey | Reduce | Explain


@dataclass(frozen=True)
class ModelVerdict:
    """The result of a `Check`. With the verdict `lost`, something other than the model went wrong."""

    verdict: StoredVerdict
    reason: str = ""
    failure: Failure | None = None
    tool: int = 0  # the one of `Check.tools` that showed it
    dims: dict[str, int] = field(default_factory=dict)  # those of the user's that fit the model
    seconds: float = 0.0
    ops: int = 0
    traits: dict[str, list[str]] = field(default_factory=dict)  # by kind of op
    limits: list[float | None] | None = None  # the time and memory allowed, if it ran into either
    is_lasting: bool = True  # another run would end in the same way
    needs_no_input: bool = False  # an empty program crashes in the same way
    first_line: str = ""  # the first error that the tool printed, or else its first line. It may be only a log

    def bug_to_reduce(self, bug: Bug) -> Bug:
        """A reduction does not take a time-out for the bug unless it is asked to, as by --hang."""
        return replace(bug, hang=float(self.limits[0] or 0)) if self.limits and bug.is_unnamed else bug


@dataclass(frozen=True)
class Blocker:
    """One of a model's failures. The traits of its finding are those of its own ops, where they were found."""

    finding: ModelVerdict
    cut: Cut = ()
    is_asked: bool = True  # it matches the user's BUG. Otherwise it only stands in the way of that bug
    places: int = 0
    origins: tuple[str, ...] = ()


@dataclass(frozen=True)
class Blockers:
    """The result of a `Survey`."""

    blockers: tuple[Blocker, ...] = ()
    rest: str = ""  # the state of the model without them
    is_complete: bool = False  # it passes without them
    stepped_over: tuple[str, ...] = ()  # failures that BUG does not ask for
    untested: int = 0  # failures that a cut may have caused
    max_time: float | None = None  # the --max-time, if it ran out
    is_lasting: bool = True


@dataclass(frozen=True)
class Explanation:
    """The result of an `Explain`."""

    holds: bool | None  # None where it could not be told
    text: str
    is_lasting: bool = True


@dataclass(frozen=True)
class GroupRepro:
    """The result of a `Reduce`."""

    file: str = ""  # its name in `Reduce.folder`. Nothing if the reduction failed
    problem: str = ""  # why there is no repro, or no bundle
    report: Report | None = None
    text: str | None = None
    issue: str | None = None
    outline: tuple[Node, ...] = ()
    is_lasting: bool = True
    cure: str = ""  # what `fix` does to make the repro work
    seconds: float = 0.0  # how long the search took
    is_out_of_time: bool = False  # `max_time` ran out before there was a repro

    @property
    def is_cut_short(self) -> bool:
        """Whether it might be better with another `max_time`."""
        return self.is_out_of_time or bool(self.file and self.report and not self.report.finished)


@dataclass(frozen=True)
class TaskPhase:
    """A part of a task, which is announced as it starts. Our own code has no other limit than its deadline."""

    name: str
    seconds: float | None  # how long its runs may take
    kept: GroupRepro | Blockers | None = None  # what the task has made before it

    @staticmethod
    def of(
        task: Task, name: str, searching: float | None = 0, kept: GroupRepro | Blockers | None = None
    ) -> "TaskPhase":
        return TaskPhase(name, None if searching is None else searching + _RUNS_OF_A_PHASE * task.timeout, kept)


Announce = Callable[[TaskPhase], None]


def lost(task: Task, reason: str, kept: Any = None) -> ModelVerdict | Blockers | GroupRepro | Explanation:
    """The result of a task whose worker died or overran. `kept` is what the task had made until then."""
    if isinstance(task, Check):
        return ModelVerdict("lost", reason, is_lasting=False)
    if isinstance(task, Survey):
        return replace(kept or Blockers(), rest=reason, is_lasting=False)
    if isinstance(task, Explain):
        return Explanation(None, reason.rstrip("."), is_lasting=False)
    return replace(kept or GroupRepro(), problem=reason, is_lasting=False)
