"""The walk over a model's failures: run what is left of it, find the failure's ops, cut them out, and go on.

`reduce --all` and `triage --all` differ only in what they make of each failure on the way.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles.kinds import hang
from oracles.kinds import table as kinds
from oracles.oracle import RunCounter
from oracles.process import End, Limits
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer.diagnose import reproduce
from reducer.diagnose.reproduce import Seen
from reducer.errors import InputError, NotReproduced
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Format, Source
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.runs.service import OUT_OF_TIME
from reducer.search import attribution, reduction
from reducer.search.journal import Journal
from reducer.search.output import Output
from reducer.search.settings import Settings
from reducer.search.state import Reduction
from reducer.terminal.progress import Progress


class Stuck(Exception):
    """No more can be cut. The text says why."""


@dataclass(frozen=True)
class RemainingFailure:
    """A failure of the rest."""

    failure: Failure
    bug: Bug  # under which it shows: the user's, or one that takes any failure
    place: Ids  # the ops that it names
    seen: Seen | None = None  # the run, where that was under `bug`


class RemainingModel:
    """What is left of a model. It is cut from the original each time, so that one cut can't bend the next."""

    def __init__(self, original: Source, cut: Iterable[Any] = ()) -> None:
        self._original, self._on_disk = original, contextlib.ExitStack()
        self.format, program = original.forms.whole() or (Format(), None)
        whole = None if program is None else self.format.candidate(program)
        if not (whole and (causes := self.format.causes(whole))):
            raise Stuck("the file is not one program that can be taken apart op by op")
        self.causes, self.ids, self.runs = causes, frozenset[Any](), RunCounter()
        self._candidate: Candidate = whole
        self._paths: tuple[Path, Path | None] | None = None
        if cut:
            self._cut(frozenset(cut))

    def close(self) -> None:
        self._on_disk.close()

    @contextlib.contextmanager
    def opened(self, bug: Bug, pin: Failure | None = None, noise: frozenset[str] = frozenset()) -> Iterator[Source]:
        """As an input whose ops know their places in the original. Its runs are counted from 0, and in `runs` too."""
        original = self._original
        oracle = replace(
            original.oracle.under(original.oracle.tool, bug), runs=RunCounter(self.runs), pin=pin, noise=noise
        )
        file, inputs = self._paths = self._paths or self._on_disk.enter_context(self._candidate.placed())
        origins, inputs = self.format.origins(self._candidate), inputs if oracle.runner.needs_inputs else None
        with subject.opened_under(oracle, original.runs, file, inputs, made_from=original, origins=origins) as source:
            yield source

    def first_failure(self, source: Source) -> RemainingFailure | None:
        """`source` is the rest, opened. None if it passes."""
        outcome, _ = seen = reproduce.first_outcome(source, Shortcuts(direct=True))
        bug, runs = source.oracle.bug, source.runs
        if outcome.passes:
            return None
        if outcome.failure:
            return self.lead(
                outcome.failure,
                bug if outcome.shows_bug else Bug(control=bug.control),
                seen if outcome.shows_bug else None,
            )
        if runs.seconds_left <= 0 or outcome.run.end is not End.TIMED_OUT:
            raise Stuck(OUT_OF_TIME if runs.seconds_left <= 0 else outcome.reason)
        return RemainingFailure(hang.failure_after(runs.longest), Bug(hang=runs.longest), frozenset())

    def lead(self, failure: Failure, bug: Bug, seen: Seen | None = None) -> RemainingFailure:
        if (place := self.place(failure)) is None:
            raise Stuck(f"the tool refuses what we put in place of the cut ops ({failure.summary[:200]})")
        return RemainingFailure(failure, bug, place, seen)

    def place(self, failure: Failure) -> Ids | None:
        """Empty if the failure names no op, and None if it names one of our making."""
        return self.causes.blamed(self._candidate, failure)

    def ops_of_rough_repro(self, lead: RemainingFailure, settings: Settings, is_pinned: bool = True) -> Ids:
        """A failure that names no op has to be reduced, to find its ops."""
        own = formats.strategies(self._original.oracle.format)
        skip = (*settings.skip, *(each.name for each in own if each.fine_tuning or each.polish))
        settings = replace(settings, skip=skip, resume=False)
        with self.opened(lead.bug, lead.failure if is_pinned else None) as source:
            output = Output(source.file, source.opening.work / f"rough{self.format.suffix}", None, None)
            try:
                start = reproduce.reproduce(source, settings)
                journal = Journal(output, Progress(), source.oracle.runs, 0)
                repro = reduction.run(Reduction.of(start, journal, settings))
                best = attribution.conclude(repro, attribution.check_cause(repro))
            except (NotReproduced, InputError) as error:
                raise Stuck(str(error).partition("\n")[0].rstrip(".")) from None
        if not best.finished:
            raise Stuck(OUT_OF_TIME)
        return best.ops

    def is_our_doing(self, failure: Failure, ops: Ids) -> bool:
        """Whether a cut has changed the form or the constant operands of these ops, or the data that they fail on."""
        program = self._candidate.program
        is_of_data = not kinds.of(failure).compares and self.causes.runs_on_our_data(program, failure, ops)
        return bool(self.ids) and (not ops or is_of_data or not self.causes.is_faithful(program, ops))

    def cut_out(self, failure: Failure, ops: Ids, is_our_doing: bool = False) -> tuple[Ids, int]:
        """Takes out these ops and, where that can be done, each other place that has them in the same form.

        Gives all that went, and the number of places.
        """
        if not ops:
            raise Stuck(f"the rest fails with none of its ops to blame, perhaps for a cut ({failure.summary[:200]})")
        reason = "the failure stays, though its ops are cut"
        for ids, places in [*([] if is_our_doing else [self.causes.places(ops)]), (ops, 1)]:
            if not ids <= self.ids:
                try:
                    self._cut(self.ids | ids)
                    return ids, places
                except Stuck as why:
                    reason = str(why)
        raise Stuck(reason)

    def _cut(self, ids: Ids) -> None:
        program, reason = self.causes.cut(ids)
        if not (candidate := None if program is None else self.format.candidate(program)):
            raise Stuck(reason or "no data can be made for the inputs that a cut adds")
        with contextlib.ExitStack() as written:
            paths = written.enter_context(candidate.placed())
            if not self.format.is_valid(candidate, paths[0], Limits()):
                raise Stuck("the model is not valid without the ops of that failure")
            self._on_disk.close()
            self.ids, self._candidate, self._paths, self._on_disk = ids, candidate, paths, written.pop_all()
