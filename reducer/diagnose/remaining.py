"""A model from which the ops of some failures have been removed, so that the tool can reach its other failures.

To *cut* ops is to remove them and turn their results into new inputs of the model. Ops are always named by their ids in
the user's file. A *rough repro* is a quick reduction that is made only to learn which ops a failure needs.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles.job import Shortcuts
from oracles.kinds import hang
from oracles.kinds import table as kinds
from oracles.oracle import RunCounter
from oracles.process import End, Limits
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.diagnose import reproduce
from reducer.diagnose.reproduce import Seen
from reducer.errors import InputError, NotReproduced
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.search import attribution, reduction
from reducer.search.journal import Journal
from reducer.search.output import Output
from reducer.search.settings import Settings
from reducer.search.state import Reduction
from reducer.terminal.progress import Progress

_NOT_ONE_PROGRAM = "the file is not one program that can be taken apart op by op"


class Stuck(Exception):
    """We can't get past a failure. The text is a clause that tells the user why."""

    @classmethod
    def at(cls, failure: Failure, reason: str) -> "Stuck":
        return cls(f"{reason} ({failure.summary[:200]})")


class NoTimeLeft(Stuck):
    """--max-time ran out, so a later run may well get further."""


@dataclass(frozen=True)
class RemainingFailure:
    """A failure of the remaining model."""

    failure: Failure
    bug: Bug  # under which it shows: the user's, or one that accepts any failure
    named_ops: Ids  # the ops that its message points to, if any
    seen: Seen | None = None  # the run that showed it, if it is a failure that was asked for


@dataclass(frozen=True)
class RemovedOps:
    """What one cut took out."""

    ops: Ids
    places: int  # how many places of the model had the failing ops


class RemainingModel:
    """What is left of a model. It is cut from the original each time, so that one cut can't distort the next."""

    def __init__(self, original: Source, already_cut: Iterable[Any] = ()) -> None:
        readable = original.forms.whole()
        if readable is None:
            raise Stuck(_NOT_ONE_PROGRAM)
        self._format, program = readable
        whole = self._format.candidate(program)
        causes = self._format.causes(whole) if whole else None
        if whole is None or causes is None:
            raise Stuck(_NOT_ONE_PROGRAM)
        self.causes = causes
        self.cut_ops: Ids = frozenset()
        self.runs = RunCounter()
        self._original = original
        self._candidate: Candidate = whole
        self._on_disk = contextlib.ExitStack()
        self._paths: tuple[Path, Path | None] | None = None  # of the model and its inputs, once they are written
        if already_cut:
            self._rebuild_without(frozenset(already_cut))

    def close(self) -> None:
        self._on_disk.close()

    @contextlib.contextmanager
    def opened(self, bug: Bug, pin: Failure | None = None, noise: frozenset[str] = frozenset()) -> Iterator[Source]:
        """Opens the model to be run or reduced. With `pin`, only that very failure counts as the bug.

        `noise` holds the lines that the tool prints for any input. Runs are counted from 0, and in `self.runs` too.
        """
        original = self._original
        oracle = original.oracle.under(original.oracle.tool, bug)
        oracle = replace(oracle, runs=RunCounter(self.runs), pin=pin, noise=noise)
        if self._paths is None:
            self._paths = self._on_disk.enter_context(self._candidate.placed())
        file, inputs = self._paths
        if not oracle.runner.needs_inputs:
            inputs = None
        origins = self._format.origins(self._candidate)
        with subject.opened_under(oracle, original.runs, file, inputs, made_from=original, origins=origins) as source:
            yield source

    def first_failure(self, source: Source) -> RemainingFailure | None:
        """Runs `source`, which comes from `opened`. Returns None if it passes."""
        seen = reproduce.first_outcome(source, Shortcuts(direct=True))
        outcome, _ = seen
        bug = source.oracle.bug
        if outcome.passes:
            return None
        if outcome.failure and outcome.shows_bug:
            return self.with_named_ops(outcome.failure, bug, seen)
        if outcome.failure:
            return self.with_named_ops(outcome.failure, Bug(control=bug.control))
        if source.runs.seconds_left <= 0:
            raise NoTimeLeft
        if outcome.run.end is not End.TIMED_OUT:
            raise Stuck(outcome.reason)
        time_limit = source.runs.longest
        return RemainingFailure(hang.failure_after(time_limit), Bug(hang=time_limit), frozenset())

    def with_named_ops(self, failure: Failure, bug: Bug, seen: Seen | None = None) -> RemainingFailure:
        named_ops = self.ops_named_by(failure)
        if named_ops is None:
            raise Stuck.at(failure, "the tool rejects what we put in place of the removed ops")
        return RemainingFailure(failure, bug, named_ops, seen)

    def ops_named_by(self, failure: Failure) -> Ids | None:
        """The result is empty if the failure names no op, and None if it names an op that a cut has added."""
        return self.causes.blamed(self._candidate, failure)

    def find_ops(self, found: RemainingFailure, settings: Settings) -> Ids:
        """The ops at fault: those that the failure names, or else those of a rough repro."""
        return found.named_ops or self.ops_of_rough_repro(found.bug, found.failure, settings)

    def ops_of_rough_repro(self, bug: Bug, failure: Failure | None, settings: Settings) -> Ids:
        """The ops that a quick reduction keeps. Without `failure`, it reduces the first one that `bug` accepts."""
        strategies = formats.strategies(self._original.oracle.format)
        cosmetic = [each.name for each in strategies if each.fine_tuning or each.polish]
        settings = replace(settings, skip=(*settings.skip, *cosmetic), resume=False)
        with self.opened(bug, failure) as source:
            output = Output(source.file, source.opening.work / f"rough{self._format.suffix}", None, None)
            try:
                start = reproduce.reproduce(source, settings)
                journal = Journal(output, Progress(), source.oracle.runs, 0)
                repro = reduction.run(Reduction.of(start, journal, settings))
                best = attribution.conclude(repro, attribution.check_cause(repro))
            except (NotReproduced, InputError) as error:
                first_line = str(error).partition("\n")[0]
                raise Stuck(first_line.rstrip(".")) from None
        if not best.finished:
            raise NoTimeLeft
        return best.ops

    def may_come_from_cut(self, failure: Failure, ops: Ids) -> bool:
        """Whether our own cuts may have caused this failure of `ops`, so that it must not be reported as a bug."""
        if not self.cut_ops:
            return False
        if not ops:
            return True
        program = self._candidate.program
        # Wrong numbers and slowness are bugs on any data, but an error may be the right answer to made-up data.
        if not kinds.of(failure).has_reference and self.causes.runs_on_our_data(program, failure, ops):
            return True
        return not self.causes.is_faithful(program, ops)

    def cut_out(self, failure: Failure, ops: Ids, *, everywhere: bool = True) -> RemovedOps:
        """Removes the ops of a failure. With `everywhere`, their twins in other places go too, if that can be done."""
        if not ops:
            raise Stuck.at(failure, "none of the model's own ops causes this failure, so removing ops may have")
        choices = [RemovedOps(ops, places=1)]
        if everywhere:
            choices.insert(0, RemovedOps(*self.causes.places(ops)))
        problem = Stuck("the failure is still there after its ops were removed")
        for choice in choices:
            if choice.ops <= self.cut_ops:
                continue
            try:
                self._rebuild_without(self.cut_ops | choice.ops)
                return choice
            except Stuck as error:
                problem = error
        raise problem

    def _rebuild_without(self, ops: Ids) -> None:
        """Nothing changes unless the new model is valid."""
        program, reason = self.causes.cut(ops)
        candidate = None if program is None else self._format.candidate(program)
        if candidate is None:
            raise Stuck(reason or "we can't make data for the inputs that would replace the removed ops")
        with contextlib.ExitStack() as written:
            file, inputs = written.enter_context(candidate.placed())
            if not self._format.is_valid(candidate, file, Limits(seconds=self._original.runs.longest)):
                raise Stuck("the model is not valid without the ops of that failure")
            self._on_disk.close()
            self._on_disk = written.pop_all()
        self.cut_ops = ops
        self._candidate = candidate
        self._paths = (file, inputs)
