"""Records one program, and each call in which a compiler compiles or runs it.

A *record* is a program as one test of one process used it, up to its first failure. It has the inputs of its first
run and of its latest one, which are written before the run, since that may crash.
"""

from __future__ import annotations

import itertools
import json
import mmap
import os
import struct
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import arrays, journal

CALL = struct.Struct("32sd")  # A file in `calls/` has the name of a record, and the time at which the call began.
# Copying inputs may take this share of a process's time, after an allowance. Beyond that, some steps are passed over.
_SHARE_OF_TIME = 0.04
_ALLOWANCE_SECONDS = 0.5
_MOST_FAILURES_KEPT = 3  # of one program, apart from its latest

_numbers = itertools.count()
_started = time.monotonic()
_seconds_copying = 0.0
_of_thread = threading.local()
inputs_of_test: list[str] = []  # The files that have been written during the current test.


class Program:
    """`tool` has fields of `Tool`. `file` is from `journal.stored`."""

    def __init__(self, file: str, **tool: Any) -> None:
        self._file = file
        self._tool = {"python": sys.executable, **tool}
        self._where = journal.users_line()
        self._user: object = None  # The process and the test of the current record.
        self._failures = 0
        self._last_failed = ""
        self._runs_of_record = 0
        self.runs = 0
        self.record = ""
        self.awaits_backward = False
        self.is_step = True  # Its runs count towards --steps.

    def compiling(self, inputs: Callable[[], list[arrays.Entry]] | None = None) -> Call:
        return Call(self, inputs, is_run=False)

    def running(self, inputs: Callable[[], list[arrays.Entry]]) -> Call:
        return Call(self, inputs, is_run=True)

    def begin(self, *, is_run: bool) -> None:
        user = (os.getpid(), journal.current_test())
        if user != self._user:
            self._user = user
            self._runs_of_record = 0
            self.record = f"{os.getpid()}-{next(_numbers)}-{time.time_ns() % 10**6}"
            fields = {"file": self._file, "tool": self._tool, "where": self._where, "test": journal.current_test()}
            journal.write("program", record=self.record, **fields)
        self.runs += is_run
        self._runs_of_record += is_run
        steps = journal.options()["steps"]
        # One step of training may run a graph once for each layer, before its backward pass is seen.
        if steps and self.is_step and self.runs > steps + (100 if self.awaits_backward else 0):
            _wait_to_be_stopped()

    def save_inputs(self, inputs: Callable[[], list[arrays.Entry]], *, is_needed: bool) -> bool:
        global _seconds_copying
        start = time.monotonic()
        is_first = self._runs_of_record <= 1
        if not (is_needed or is_first) and _seconds_copying > _ALLOWANCE_SECONDS + _SHARE_OF_TIME * (start - _started):
            return False
        with journal.guarded("The inputs of a program"):
            self.write_arrays("first" if is_first else "latest", inputs())
        _seconds_copying += time.monotonic() - start
        return True

    def write_arrays(self, which: str, entries: list[arrays.Entry]) -> None:
        path = f"{journal.folder}/inputs/{self.record}.{which}"
        arrays.write(path, entries)
        if journal.current_test() and path not in inputs_of_test:
            inputs_of_test.append(path)

    def fail(self, error: BaseException, text: str, stage: str) -> None:
        journal.write("failed", record=self.record, error=text, stage=stage)
        setattr(error, journal.MARK, self.record)
        self._user = None  # The next call starts another record, and so leaves these inputs as they are.
        self._failures += 1
        if self._failures > _MOST_FAILURES_KEPT + 1 and not journal.current_test():
            for path in journal.folder.glob(f"inputs/{self._last_failed}.*"):
                path.unlink()
            journal.write("dropped", record=self._last_failed)
        self._last_failed = self.record


class Call:
    """The `with` block around a compiler's own function."""

    # A hook sets these where an exception is only the compiler's way to start again, or does not give its message.
    harmless: tuple[type[BaseException], ...] = ()
    stage = ""

    def __init__(self, program: Program, inputs: Callable[[], list[arrays.Entry]] | None, *, is_run: bool) -> None:
        self._program = program
        self._inputs = inputs
        self._is_run = is_run
        self._has_saved = False
        self._slot: mmap.mmap | None = None
        self._outer = b""

    def __enter__(self) -> Call:
        try:
            self._program.begin(is_run=self._is_run)
            if self._inputs:
                self._has_saved = self._program.save_inputs(self._inputs, is_needed=False)
            self._slot = _slot_of_thread()
            self._outer = self._slot[:]
            self._slot[:] = CALL.pack(self._program.record.encode(), time.time())
        except Exception:
            # `guarded` costs too much to enter in every step of a small model.
            with journal.guarded("A call of a compiler"):
                raise
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: Any) -> None:
        if self._slot is not None:
            self._slot[:] = self._outer
        if error is None:
            return
        error.__traceback__ = traceback.tb_next  # The user sees no frame of the hook.
        with journal.guarded("A failure of a compiler"):
            if isinstance(error, self.harmless):
                journal.write("dropped", record=self._program.record)
            elif isinstance(error, Exception):
                if self._inputs and not self._has_saved:
                    self._program.save_inputs(self._inputs, is_needed=True)
                self._program.fail(error, "" if self.stage else journal.text_of(error), self.stage)


class Unrecorded:
    """Stands in for the call of a program that could not be recorded."""

    harmless: tuple[type[BaseException], ...] = ()
    stage = ""

    def __enter__(self) -> Unrecorded:
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: Any) -> None:
        if error is not None:
            error.__traceback__ = traceback.tb_next


def settings(values: dict[str, Any]) -> list[str]:
    """As the words for `--setting`."""
    return [f"{name}={value if _is_word(value) else json.dumps(value)}" for name, value in values.items()]


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and value.isidentifier() and value.lower() not in ("true", "false", "null", "none")


def _slot_of_thread() -> mmap.mmap:
    """A file that is mapped into memory. Writing to it costs no system call, and outlasts a crash."""
    if getattr(_of_thread, "pid", None) != os.getpid():
        with open(journal.folder / "calls" / f"{os.getpid()}-{threading.get_ident()}", "w+b") as file:
            file.truncate(CALL.size)
            _of_thread.slot = mmap.mmap(file.fileno(), CALL.size)
        _of_thread.pid = os.getpid()
    slot: mmap.mmap = _of_thread.slot
    return slot


def _wait_to_be_stopped() -> None:
    """An exception might be caught, or make the script save a checkpoint over a better one."""
    sys.stdout.flush()
    sys.stderr.flush()
    (journal.folder / "stop").touch()
    while journal.folder.exists():
        time.sleep(0.1)
    os._exit(1)
