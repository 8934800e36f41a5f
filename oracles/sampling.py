"""Sees where a command is when its time is up: which of its programs runs, and in which pass."""

import contextlib
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from oracles.programs import is_compiler, without_launchers
from oracles.standalone import stack

_SECONDS_TO_DUMP = 10.0
_SECONDS_ASLEEP = 0.5  # after which a dump counts as jammed
_CPU_AFTER_DUMP = 0.04  # seconds with no further frame, which show that the thread has gone back to its work


class StackSampler:
    """Serves as `Limits.before_kill`. LLVM's tools answer SIGABRT with the stack of the thread that takes it."""

    def __init__(self, commands: Sequence[Sequence[str]], only_largest: bool = False) -> None:
        self._only_largest = only_largest
        self._names = [Path(without_launchers(words)[0]).name for words in commands if words]
        self._dumping: psutil.Process | None = None
        self._until, self._last_busy = 0.0, 0.0
        self._thread, self._frames, self._cpu_at_last_frame = 0, 0, 0.0
        self._is_jammed = False
        self.program = ""  # the first of the commands that still runs

    def __call__(self, family: list[psutil.Process], stderr: str) -> bool:
        with contextlib.suppress(psutil.Error, OSError):
            if not self._until:
                self._until = time.monotonic() + _SECONDS_TO_DUMP
                self._sample(
                    [max(family, key=lambda each: each.memory_info().rss)] if self._only_largest and family else family
                )
            return self._is_dumping() and not self._has_dumped(stderr) and time.monotonic() < self._until
        return False

    def is_spoiled(self, stderr: str) -> bool:
        """Where the signal strikes inside malloc, the dump waits for its lock, or dies of its heap."""
        return self._is_jammed or bool(self._dumping and "Stack dump" in stderr and not stack.frames(stderr))

    def _is_dumping(self) -> bool:
        if not (stuck := self._dumping) or stuck.status() == psutil.STATUS_ZOMBIE:
            return False
        threads = (psutil.Process(thread.id) for thread in stuck.threads())
        if stuck.children() or any(thread.status() != psutil.STATUS_SLEEPING for thread in threads):
            self._last_busy = time.monotonic()
        self._is_jammed = time.monotonic() - self._last_busy > _SECONDS_ASLEEP
        return not self._is_jammed

    def _has_dumped(self, stderr: str) -> bool:
        """LLVM's handler returns, and since no fault recurs, the tool goes on."""
        assert self._dumping
        cpu = sum(each.user_time + each.system_time for each in self._dumping.threads() if each.id == self._thread)
        if (frames := len(stack.frames(stderr, 256))) != self._frames:
            self._frames, self._cpu_at_last_frame = frames, cpu
        return frames > 0 and cpu - self._cpu_at_last_frame >= _CPU_AFTER_DUMP

    def _sample(self, family: list[psutil.Process]) -> None:
        running = [(each, _names_of(each)) for each in sorted(family, key=lambda each: each.pid)]
        self.program = next((name for name in self._names if any(name in names for _, names in running)), "")
        compilers = [(each, names[0]) for each, names in running if names and is_compiler(names[0])]
        if compilers and not is_compiler(self.program):  # a script of the user's, or an earlier stage, may run
            is_script = len(self._names) == 1
            self.program = compilers[0][1] if is_script else self.program
        # Only Linux lets us pick the thread, and forbid a core file from outside.
        if sys.platform == "linux" and (
            stuck := next((each for each, name in compilers if name == self.program), None)
        ):
            stuck.rlimit(psutil.RLIMIT_CORE, (0, 0))
            self._thread = max(stuck.threads(), key=lambda thread: thread.user_time).id
            psutil.Process(self._thread).send_signal(signal.SIGABRT)
            self._dumping, self._last_busy = stuck, time.monotonic()


def _names_of(member: psutil.Process) -> list[str]:
    """Its program's, and its script's."""
    with contextlib.suppress(psutil.Error):
        return [Path(word).name for word in member.cmdline()[:2]]
    return []
