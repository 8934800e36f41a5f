"""The run service. Every run of a tool under test starts in `Runs.perform`, with a core, a private copy and limits.

A caller puts a `Question` to it: does this file show the bug under this oracle? The oracle knows the tool and the bug.
Its *pin*, where it has one, is the failure first seen, which a run's failure must equal to count as the same bug.
"""

import contextlib
import contextvars
import math
import tempfile
import threading
import time
from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from oracles import machine
from oracles.janitor import RUN_FOLDER
from oracles.job import DIRECT, Attempt, Job, Shortcuts
from oracles.oracle import Oracle
from oracles.outcome import Outcome, untested
from oracles.process import End, Limits, Signal
from reducer.runs.flaky import Flakiness
from reducer.runs.scheduler import Cancelled, Later, Scheduler, current_scope

T = TypeVar("T")
LONGEST_RUN = 3600.0
# These are reasons why a file could not be tested.
OUT_OF_TIME = "--max-time ran out"
INVALID = "the candidate is not valid"
OVERTAKEN = "its verdict was no longer needed"
# The purpose of the question for which this thread holds a core, or "" if it holds none.
current_purpose = contextvars.ContextVar("purpose", default="")


def patience(known_seconds: float, least: float) -> float:
    """How long to wait for a run, given the time of a similar one. Passing can take far longer than failing."""
    return max(least, 20 * known_seconds)


class Testable(Protocol):
    """A file on disk, or a candidate that is yet to be written."""

    def placed(self, may_be_written: bool) -> contextlib.AbstractContextManager[tuple[Path, Path | None]]:
        """A path for the tool, and that of the inputs. A tool that may write to its input gets a copy."""

    @property
    def names(self) -> Callable[[], Container[str]]:
        """Gives the names that the program defines. They are ignored when two error messages are compared."""

    @property
    def identity(self) -> Hashable:
        """Equal for equal bytes and inputs."""


@dataclass(frozen=True)
class Question:
    """Does this file show the bug under this oracle?"""

    # A word for --timeline, such as "verify".
    purpose: str
    oracle: Oracle
    file: Testable
    shortcuts: Shortcuts = DIRECT
    # The longest that the run may take. --timeout and --max-time may allow less.
    seconds: float = math.inf
    # There is no verified result without the answer, so the run may go on into the grace after --max-time.
    is_essential: bool = False
    # Others run beside it, so it gets only its share of the memory.
    is_one_of_many: bool = False
    # A verifier, which is asked first since it is cheaper than the tool.
    is_valid: Callable[[Path, Limits], bool] | None = None
    # For a flaky bug, this says how many runs must miss it before the file counts as free of it.
    flakiness: Flakiness | None = None
    cancel: Signal | None = None


@dataclass(frozen=True)
class _Either:
    """A signal that is set once any of these is."""

    signals: tuple[Signal | None, ...]

    def is_set(self) -> bool:
        return any(each.is_set() for each in self.signals if each)


class Runs(Scheduler):
    """Each command has one, made with the user's limits. It is safe to call from many threads."""

    def __init__(
        self, jobs: int = 1, longest: float | None = None, memory: int | None = None, deadline: float = math.inf
    ) -> None:
        super().__init__(jobs)
        self.longest = longest or LONGEST_RUN
        self.deadline = deadline
        self._memory = memory
        self._cores = threading.Semaphore(jobs)
        self._known: dict[Hashable, Later[Any]] = {}

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def ask(self, question: Question) -> Outcome:
        """The verdict on a file, with as many runs as a flaky bug needs."""
        least_seconds = question.oracle.kind.wait(question.oracle.bug)
        if not question.is_essential and self.seconds_left <= least_seconds:
            return untested(OUT_OF_TIME)

        def checked(job: Job) -> Outcome:
            if question.is_valid and not question.is_valid(job.file, replace(job.limits, seconds=self.longest)):
                return untested(INVALID)
            return untested(OVERTAKEN) if is_overtaken() else question.oracle.check(job)

        def is_overtaken() -> bool:
            return bool(question.cancel and question.cancel.is_set())

        flakiness = question.flakiness or Flakiness()
        return flakiness.retry_until_shown(lambda: self.perform(question, checked), is_overtaken)

    def ask_ahead(self, question: Question) -> None:
        """Starts on a question without a pin, if a core is free for it before `recall` needs the answer."""
        if self.jobs > 1:
            self.once_ahead(_key(question), lambda: self.ask(question))

    def recall(self, question: Question) -> Outcome:
        """As `ask`, but an earlier run of the same bytes serves, judged by this question's pin."""
        key = _key(question)
        oracle = question.oracle
        # Only runs without a pin are kept, since their outcomes can be judged again under any pin.
        is_new_and_pinned = key not in self._known and oracle.pin is not None
        is_flaky = question.flakiness is not None and question.flakiness.is_flaky
        if is_new_and_pinned or is_flaky:
            return self.ask(question)
        known = self.once(key, lambda: self.ask(question))
        if not known.shows_bug:
            # A miss is not kept, since whoever asks again wants another try.
            self._known.pop(key, None)
            is_cut_short = known.run.end is End.TIMED_OUT and known.run.seconds < self._seconds(question) / 2
            return self.ask(question) if is_cut_short else known
        judged = oracle.judged_again(known)
        return judged if judged.shows_bug else self.ask(question)

    def results(self, question: Question) -> Attempt:
        """One run of the oracle's tool, for what it computes. It is made only once for each tool and file."""
        key = "results", _key(question)
        return self.once(key, lambda: self.perform(question, lambda job: question.oracle.run(_for_results(job))))

    def reference_results(self, question: Question) -> Attempt:
        return self.perform(question, lambda job: question.oracle.run_reference(_for_results(job)))

    def perform(self, question: Question, action: Callable[[Job], T]) -> T:
        """Calls `action`, which starts the tool, with a job for the question's file. It waits for a free core."""
        oracle = question.oracle
        scope = current_scope.get()
        with (
            self._core(question.purpose),
            question.file.placed(may_be_written=not oracle.tool.under_test.builtin) as (file, inputs),
            tempfile.TemporaryDirectory(prefix=RUN_FOLDER, ignore_cleanup_errors=True) as work,
        ):
            memory = self._memory or machine.memory() // (min(self.jobs, 4) if question.is_one_of_many else 1)
            job = Job(
                file.absolute(),
                inputs and inputs.absolute(),
                Path(work),
                Limits(self._seconds(question), memory, _Either((question.cancel, scope))),
                question.shortcuts,
                oracle.bug.emits or "",
                oracle.kind.compares,
                question.file.names,
            )
            if not (scope and scope.is_set()):
                result = action(job)
        if scope and scope.is_set():
            raise Cancelled
        return result

    def has_shown(self, question: Question) -> bool:
        """Whether `recall` has a run with the bug at hand."""
        return _key(question) in self._known and self.once(_key(question), lambda: self.ask(question)).shows_bug

    def _seconds(self, question: Question) -> float:
        return min(question.seconds, self.longest, math.inf if question.is_essential else self.seconds_left)

    def once_ahead(self, key: Hashable, step: Callable[[], T]) -> None:
        """Starts a step on a free core, so that `once` finds its result under this key."""
        if key not in self._known:
            self._known[key] = self.start(step)

    def once(self, key: Hashable, step: Callable[[], T]) -> T:
        """The result of the first step that was given this key."""
        ours = Later(self, step)
        later: Later[T] = self._known.setdefault(key, ours)
        try:
            return later.result()
        except Cancelled:
            self._known.pop(key, None)
            if later is ours:
                raise
        # Another caller had started the step and then cancelled it, so we run it ourselves.
        return self.once(key, step)

    @contextlib.contextmanager
    def _core(self, purpose: str) -> Iterator[None]:
        """A question that is asked in the course of another has that one's core."""
        with contextlib.nullcontext() if current_purpose.get() else self._cores:
            token = current_purpose.set(purpose)
            try:
                yield
            finally:
                current_purpose.reset(token)


def _key(question: Question) -> Hashable:
    return question.oracle.runner, question.file.identity, question.shortcuts.stop_after


def _for_results(job: Job) -> Job:
    return replace(job, wants_results=True)
