"""The one way to run a process: bounded in time, memory and output, and dead with its whole group."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from oracles import deadline, families, janitor, machine
from oracles.confinement import Confinement
from oracles.errors import InputError
from oracles.programs import is_compiler
from oracles.standalone.reading import Finished

if TYPE_CHECKING:
    import psutil

KEPT_BYTES = 4 << 20  # of each end of each stream
TICK = 0.01
MEMORY_TICK = 0.2
_SECONDS_AFTER_INTERRUPT = 5.0
GRACE = 0.2  # a script is not cancelled before it has had the time to start, since it may count its runs


class Signal(Protocol):
    """A `threading.Event`, or the like."""

    def is_set(self) -> bool: ...


@dataclass(frozen=True)
class Limits:
    """What one run may use."""

    seconds: float = 3600.0
    memory: int = field(default_factory=machine.memory)
    cancel: Signal | None = None
    # It is shown the processes that ran out of time or memory, and stderr, again and again while it returns True.
    before_kill: "Callable[[list[psutil.Process], str], bool] | None" = None
    times_tool_alone: bool = False  # In a warm worker, `seconds` leave out our own start-up.
    counts_cpu_time: bool = False


class End(Enum):
    """Why a process is over."""

    EXITED = "exited"
    TIMED_OUT = "ran out of time"
    OUT_OF_MEMORY = "ran out of memory"
    CANCELLED = "was cancelled"


@dataclass(frozen=True)
class Run(Finished):
    """A process that we watched to its end."""

    end: End = End.EXITED
    seconds: float = 0.0
    seen: bool = False  # the watched text went by, even in a part that was not kept
    was_confined: bool = False
    cpu_seconds: float = 0.0  # with those of its children; known under `Limits.counts_cpu_time`

    @property
    def ok(self) -> bool:
        return self.end is End.EXITED and self.status == 0


listeners: list[Callable[[Sequence[str | Path], Run], None]] = []  # each is told of every process as it ends


class _Capture:
    """The two ends of a stream of any length."""

    def __init__(self, watch: bytes) -> None:
        self.head, self.tail = bytearray(), bytearray()
        self.watch, self.overlap, self.seen, self.cut = watch, b"", False, False

    def add(self, data: bytes) -> None:
        if self.watch and not self.seen:
            window = self.overlap + data
            self.seen, self.overlap = self.watch in window, window[-len(self.watch) :]
        (self.head if len(self.head) < KEPT_BYTES else self.tail).extend(data)
        if len(self.tail) > 2 * KEPT_BYTES:
            del self.tail[:-KEPT_BYTES]
            self.cut = True

    def text(self) -> str:
        return (self.head + (b"\n[...]\n" if self.cut else b"") + self.tail).decode(errors="replace")


def run(
    argv: Sequence[str | Path],
    limits: Limits | None = None,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    watch: str = "",
    confinement: Confinement | None = None,
) -> Run:
    """Run a command to its end. Standard input is empty."""

    def start() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    try:
        child = confinement.call(start) if confinement else start()
    except OSError as error:
        raise InputError(f"Can't run {argv[0]}: {error.strerror}.") from None

    cpu_seconds = 0.0

    def wait(seconds: float) -> int | None:
        nonlocal cpu_seconds
        if limits and limits.counts_cpu_time and child.returncode is None:
            cpu_seconds = _reap(child, seconds)
            return child.returncode
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.wait(seconds)
        return None

    with child:
        assert child.stdout and child.stderr
        done = supervise(argv, child.pid, wait, (child.stdout.fileno(), child.stderr.fileno()), limits, watch)
    return replace(done, was_confined=confinement is not None, cpu_seconds=cpu_seconds)


def _reap(child: "subprocess.Popen[bytes]", seconds: float) -> float:
    """As `child.wait`, which throws the CPU time away. Returns that time, or 0 while the child runs."""
    end = time.monotonic() + seconds
    while True:
        pid, status, usage = os.wait4(child.pid, os.WNOHANG)
        if pid:
            child.returncode = os.waitstatus_to_exitcode(status)
            return usage.ru_utime + usage.ru_stime
        if time.monotonic() >= end:
            return 0.0
        time.sleep(TICK / 20)


def run_in_foreground(argv: Sequence[str], must_stop: Callable[[], bool]) -> None:
    """Runs a command of the user's as their shell would, with our terminal and streams, and with no limits.

    It is killed, with all that it started, once `must_stop` says so.
    """
    # The variables are named, since we have set some for our own process that are not in `os.environ`.
    with subprocess.Popen(argv, env=os.environ, close_fds=False) as child:
        try:
            while child.poll() is None and not must_stop():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(MEMORY_TICK)
        except KeyboardInterrupt:
            # A terminal sends Ctrl-C to the command too, which may have a checkpoint to save.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_SECONDS_AFTER_INTERRUPT)
            raise
        finally:
            if child.poll() is None:
                families.send_to_each(signal.SIGKILL, families.members(child.pid))


def supervise(
    argv: Sequence[str | Path],
    pid: int,
    wait: Callable[[float], int | None],
    pipes: tuple[int, int],
    limits: Limits | None,
    watch: str = "",
) -> Run:
    """Read the leader of a process group until it exits or passes a limit, then kill the group."""
    limits = limits or Limits()
    start, next_look, end, status = time.monotonic(), MEMORY_TICK, End.EXITED, None
    out, err = _Capture(watch.encode()), _Capture(watch.encode())
    with selectors.PollSelector() as selector, janitor.watching(pid):
        try:
            for pipe, capture in zip(pipes, (out, err), strict=True):
                selector.register(pipe, selectors.EVENT_READ, capture)
            while status is None and end is End.EXITED:
                _read(selector, TICK)
                status = wait(0 if selector.get_map() else TICK)
                age = time.monotonic() - start
                if status is not None:
                    break
                deadline.check()
                if limits.cancel and limits.cancel.is_set() and (age > GRACE or is_compiler(str(argv[0]))):
                    end = End.CANCELLED
                elif age > limits.seconds:
                    end = End.TIMED_OUT
                elif age > next_look:
                    next_look = age + MEMORY_TICK
                    if families.resident_bytes(pid) > limits.memory:
                        end = End.OUT_OF_MEMORY
            seconds = time.monotonic() - start
            is_stopped = end in (End.TIMED_OUT, End.OUT_OF_MEMORY)
            while is_stopped and limits.before_kill and limits.before_kill(families.members(pid), err.text()):
                if not _read(selector, TICK):
                    time.sleep(TICK)
        finally:
            families.kill(pid, is_leader_alive=status is None)
            while status is None:
                status = wait(1)
        # Bounded, since a child that left the group can write for ever.
        for _ in range(64):
            if not _read(selector, 0):
                break
    done = Run(status, out.text(), err.text(), end, seconds, out.seen or err.seen)
    for listener in listeners:
        listener(argv, done)
    return done


def _read(selector: selectors.BaseSelector, seconds: float) -> bool:
    ready = selector.select(seconds) if selector.get_map() else []
    for key, _ in ready:
        if data := os.read(key.fd, 1 << 16):
            key.data.add(data)
        else:
            selector.unregister(key.fd)
    return bool(ready)
