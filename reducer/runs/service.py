"""The run service. Every run of a tool under test starts in `Runs.perform`, with a core, a private copy and limits."""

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
from oracles.oracle import Oracle
from oracles.outcome import Outcome, untested
from oracles.process import End, Limits, Signal
from oracles.tools.base import DIRECT, Attempt, Job, Shortcuts
from reducer.runs.flaky import Flakiness
from reducer.runs.scheduler import Cancelled, Later, Scheduler, current_scope

T = TypeVar("T")
LONGEST_RUN = 3600.0
OUT_OF_TIME, INVALID = "--max-time ran out", "the candidate is not valid"
current_purpose = contextvars.ContextVar("purpose", default="")  # of the question that holds this thread's core


def patience(known_seconds: float, least: float) -> float:
    """How long to wait for a run, given a like one. One that passes can take many times as long as one that fails."""
    return max(least, 20 * known_seconds)


class Testable(Protocol):
    """A file on disk, or a candidate that is yet to be written."""

    def placed(self, may_be_written: bool) -> contextlib.AbstractContextManager[tuple[Path, Path | None]]:
        """A path for the tool, and that of the inputs. A tool that may write to its input gets a copy."""

    @property
    def names(self) -> Callable[[], Container[str]]:
        """Gives those that it defines, which a message may hold."""

    @property
    def identity(self) -> Hashable:
        """Equal for equal bytes and inputs."""


@dataclass(frozen=True)
class Question:
    """Does this file show the bug under this oracle?"""

    purpose: str  # for the timeline
    oracle: Oracle
    file: Testable
    shortcuts: Shortcuts = DIRECT
    seconds: float = math.inf  # at most, within --timeout and --max-time
    is_essential: bool = False  # without it there is no verified result, so --max-time does not stop it
    is_one_of_many: bool = False  # it gets only its share of the memory
    is_valid: Callable[[Path, Limits], bool] | None = None  # asked first, since that is cheaper than the tool
    flakiness: Flakiness | None = None  # says how many runs it takes to clear a file
    cancel: Signal | None = None


@dataclass(frozen=True)
class _Either:
    signals: tuple[Signal | None, ...]

    def is_set(self) -> bool:
        return any(each.is_set() for each in self.signals if each)


class Runs(Scheduler):
    """One for each command. Safe to call from many threads."""

    def __init__(
        self, jobs: int = 1, longest: float | None = None, memory: int | None = None, deadline: float = math.inf
    ) -> None:
        super().__init__(jobs)
        self.longest, self._memory, self.deadline = longest or LONGEST_RUN, memory, deadline
        self._cores = threading.Semaphore(jobs)
        self._known: dict[Hashable, Later[Any]] = {}

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def ask(self, question: Question) -> Outcome:
        if not question.is_essential and self.seconds_left <= question.oracle.kind.wait(question.oracle.bug):
            return untested(OUT_OF_TIME)

        def checked(job: Job) -> Outcome:
            if question.is_valid and not question.is_valid(job.file, replace(job.limits, seconds=self.longest)):
                return untested(INVALID)
            return untested("it was overtaken") if is_overtaken() else question.oracle.check(job)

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
        key, oracle = _key(question), question.oracle
        if (key not in self._known and oracle.pin) or (question.flakiness and question.flakiness.is_flaky):
            return self.ask(question)
        known = self.once(key, lambda: self.ask(question))
        if not known.shows_bug:  # whoever asks again wants another try
            self._known.pop(key, None)
            is_cut_short = known.run.end is End.TIMED_OUT and known.run.seconds < self._seconds(question) / 2
            return self.ask(question) if is_cut_short else known
        return judged if (judged := oracle.judged_again(known)).shows_bug else self.ask(question)

    def results(self, question: Question) -> Attempt:
        """One run of the oracle's tool, for what it computes. It is made only once for each tool and file."""
        key = "results", _key(question)
        return self.once(key, lambda: self.perform(question, lambda job: question.oracle.run(_for_results(job))))

    def reference_results(self, question: Question) -> Attempt:
        return self.perform(question, lambda job: question.oracle.run_reference(_for_results(job)))

    def perform(self, question: Question, action: Callable[[Job], T]) -> T:
        """`action` starts the tool. It is `Oracle.check`, or else a probe that wants more than a verdict."""
        oracle, scope = question.oracle, current_scope.get()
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
        if key not in self._known:
            self._known[key] = self.start(step)

    def once(self, key: Hashable, step: Callable[[], T]) -> T:
        """The result of the first step that was given this key."""
        later: Later[T] = self._known.setdefault(key, ours := Later(self, step))
        try:
            return later.result()
        except Cancelled:
            self._known.pop(key, None)
            if later is ours:
                raise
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
