"""What is left of a model once the causes of some failures are cut out of it."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oracles.kinds import table as kinds
from oracles.process import Limits
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer import files, subject
from reducer.formats.base import Candidate, Format, Source
from reducer.formats.causes import Ids


class Stuck(Exception):
    """No more can be cut. The text says why."""


@dataclass(frozen=True)
class _Written:
    candidate: Candidate
    file: Path
    inputs: Path | None


class Rest:
    """It is cut from the original each time, so that one cut can't bend the next."""

    def __init__(self, original: Source, work: Path, cut: Iterable[Any] = ()) -> None:
        self._original, self._work = original, work
        self.format, program = original.whole() or (Format(), None)
        whole = None if program is None else self.format.candidate(program)
        if not (whole and (causes := self.format.causes(whole))):
            raise Stuck("the file is not one program that can be taken apart op by op")
        self.causes, self.ids, self._names = causes, frozenset[Any](), ["rest", "other-rest"]
        self._written = self._without(frozenset(cut)) if cut else self._write(whole, "whole")

    def cut(self, *choices: Ids) -> Ids:
        """Takes out the first of these sets of ops that can be cut, and returns it."""
        reason = "the failure stays, though its ops are cut"
        for ids in choices:
            if not ids <= self.ids:
                try:
                    self._written = self._without(self.ids | ids)
                    return ids
                except Stuck as why:
                    reason = str(why)
        raise Stuck(reason)

    @contextlib.contextmanager
    def opened(self, bug: Bug) -> Iterator[Source]:
        """As an input whose ops know their places in the original. Its runs are counted from 0."""
        written, original = self._written, self._original
        oracle = original.oracle.counted_apart().under(original.oracle.tool, bug)
        inputs = written.inputs if oracle.runner.needs_inputs else None
        with (
            files.work_folder() as work,
            contextlib.closing(subject.open_source(written.file, oracle, work, inputs)) as source,
        ):
            source.stands_for(original, self.format.origins(written.candidate))
            yield source

    def place(self, failure: Failure) -> Ids | None:
        """Empty if the failure names no op, and None if it names one of our making."""
        return self.causes.blamed(self._written.candidate, failure)

    def is_our_doing(self, failure: Failure, ops: Ids) -> bool:
        """Whether a cut has changed the form or the constant operands of these ops, or the data that they fail on."""
        program = self._written.candidate.program
        is_of_data = not kinds.of(failure).compares and self.causes.runs_on_our_data(program, failure, ops)
        return bool(self.ids) and (is_of_data or not self.causes.is_faithful(program, ops))

    def _without(self, ids: Ids) -> _Written:
        program, reason = self.causes.cut(ids)
        if not (candidate := None if program is None else self.format.candidate(program)):
            raise Stuck(reason or "no data can be made for the inputs that a cut adds")
        written = self._write(candidate, self._names[0])
        if not self.format.is_valid(candidate, written.file, Limits()):
            raise Stuck("the model is not valid without the ops of that failure")
        self.ids = ids
        self._names.reverse()  # two files take turns, so that the last good one stays whole
        return written

    def _write(self, candidate: Candidate, name: str) -> _Written:
        file = self._work / f"{name}{self.format.suffix}"
        return _Written(candidate, file, candidate.save(file))
