"""Runs independent steps side by side, as far as there are cores. The caller's own work always goes first."""

import contextlib
import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Cancelled(BaseException):
    """Ends a step whose result is no longer wanted. No handler of errors should catch it."""


class CancelScope:
    """Steps that are cancelled together, with all that they have started."""

    def __init__(self, outer: "CancelScope | None" = None) -> None:
        self.outer, self.is_cancelled, self.steps = outer, False, list["Later[Any]"]()

    def is_set(self) -> bool:
        return self.is_cancelled or bool(self.outer and self.outer.is_set())


current_scope: contextvars.ContextVar[CancelScope | None] = contextvars.ContextVar("scope", default=None)


class Later(Generic[T]):
    """A step's result. A step that no core has taken up by the time it is needed runs in the thread that needs it."""

    def __init__(self, scheduler: "Scheduler", step: Callable[[], T]) -> None:
        self._scheduler, self._step, self._context = scheduler, step, contextvars.copy_context()
        self._scope, self._future = CancelScope(current_scope.get()), Future[T]()
        self._taken = threading.Lock()
        if self._scope.outer:
            self._scope.outer.steps.append(self)

    @property
    def is_done(self) -> bool:
        return self._future.done()

    def result(self) -> T:
        self.run_unless_taken()
        self._wait()
        return self._future.result()

    def cancel(self) -> None:
        """Returns once the step has stopped."""
        self._scope.is_cancelled = True
        self.run_unless_taken()
        self._wait()

    def run_unless_taken(self) -> None:
        if self._taken.acquire(blocking=False):
            self._context.run(self._run)

    def _run(self) -> None:
        current_scope.set(self._scope)
        try:
            if self._scope.is_set():
                raise Cancelled
            with self._scheduler.scope():
                result = self._step()
            self._future.set_result(result)
        except BaseException as error:
            self._future.set_exception(error)
            if isinstance(error, KeyboardInterrupt):
                raise

    def _wait(self) -> None:
        if not self._future.done():
            with self._scheduler.idle():
                wait([self._future])


class Scheduler:
    """With one job, each step runs when its result is asked for, and so in a repeatable order."""

    def __init__(self, jobs: int) -> None:
        self.jobs, self._working = jobs, 1
        self._queue, self._lock = deque[Later[Any]](), threading.Lock()

    @property
    def spare_cores(self) -> int:
        return max(0, self.jobs - self._working)

    def start(self, step: Callable[[], T]) -> Later[T]:
        later = Later(self, step)
        if self.jobs > 1:
            self._queue.append(later)
            self._dispatch(0)
        return later

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """No step that is started within outlives it."""
        token = current_scope.set(scope := CancelScope(current_scope.get()))
        try:
            yield
        finally:
            scope.is_cancelled = True
            current_scope.reset(token)
            for step in scope.steps:
                step.cancel()

    @contextlib.contextmanager
    def idle(self) -> Iterator[None]:
        """While a thread waits, another step may have its core."""
        self._dispatch(-1)
        try:
            yield
        finally:
            self._dispatch(1)

    def _dispatch(self, change: int) -> None:
        with self._lock:
            self._working += change
            while self._queue and self._working < self.jobs:
                self._working += 1
                threading.Thread(target=self._work, args=[self._queue.popleft()], daemon=True).start()

    def _work(self, step: Later[Any]) -> None:
        try:
            step.run_unless_taken()
        finally:
            self._dispatch(-1)
