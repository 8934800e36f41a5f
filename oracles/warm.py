"""Runs jobs in forks of a warm worker, in any Python environment."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from oracles import process
from oracles.errors import InputError
from oracles.process import Limits, Run

_SCRIPT = Path(__file__).parent / "standalone" / "worker.py"
_START_SECONDS = 300

keeps_idle_workers = False  # a process that does task after task sets this, and its workers end with it
may_fork_us = False  # set where this process is ours alone, and so small and safe to fork
_workers: dict[str, "_Worker"] = {}
_lock = threading.RLock()


class _Worker:
    """One process, which all pools of its kind share."""

    def __init__(self) -> None:
        self.users = 0
        self.requests: socket.socket | None = None
        self.kill: Callable[[], object] = lambda: None

    def stop(self) -> None:
        if self.requests:
            self.requests.close()
            self.kill()
            self.requests = None


class Pool:
    """Any number of jobs may run at once. The worker lives from its first use until its last pool closes."""

    def __init__(self, python: Path, modules: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.python, self._modules, self._is_open = python, modules, True
        self._is_ours = env is None and python == Path(sys.executable)
        # Threads do not survive a fork, so numpy must start none.
        self._env = {**(env or os.environ), "OPENBLAS_NUM_THREADS": "1"}
        with _lock:
            self._worker = _workers.setdefault(repr((python, list(modules), self._env)), _Worker())
            self._worker.users += 1

    def start(self) -> socket.socket:
        """Begin the slow imports now, while other work goes on."""
        with _lock:
            if not (worker := self._worker).requests:
                worker.requests, theirs = socket.socketpair()
                is_imported = self._is_ours and all(name in sys.modules for name in self._modules)
                with theirs:
                    worker.kill = self._forked(theirs) if may_fork_us and is_imported else self._spawned(theirs)
            return worker.requests

    def run(self, argv: Sequence[str | Path], limits: Limits, cwd: Path, tmp: Path, watch: str = "") -> Run:
        """Run one of the functions in `standalone/jobs.py`."""
        request = json.dumps({"argv": list(map(str, argv)), "cwd": str(cwd), "tmp": str(tmp)}) + "\n"
        for _ in range(2):  # the worker may have been killed from outside
            requests = self.start()
            try:
                return _run(requests, argv, request.encode(), limits, watch)
            except ConnectionError:
                with _lock:
                    if self._worker.requests is requests:
                        self._worker.stop()
        raise InputError(
            f"{self.python} dies as it imports {', '.join(self._modules)}. "
            "Check that it is Python 3.9 or later, and that the import works there."
        )

    def close(self) -> None:
        with _lock:
            self._worker.users -= self._is_open
            self._is_open = False
            if not (self._worker.users or keeps_idle_workers):
                self._worker.stop()

    def _spawned(self, requests: socket.socket) -> Callable[[], object]:
        # `multiprocessing` knows only our own interpreter, and daemons may not use it.
        child = subprocess.Popen(
            [self.python, _SCRIPT, str(requests.fileno()), *self._modules], env=self._env,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            pass_fds=[requests.fileno()], start_new_session=True,
        )  # fmt: skip
        return lambda: (child.kill(), child.wait())  # type: ignore[func-returns-value]

    def _forked(self, requests: socket.socket) -> Callable[[], object]:
        """A copy of this process has made its imports already."""
        from oracles.standalone import arrays, jobs, worker  # noqa: F401  # a fork must not import what a thread may hold

        if pid := os.fork():
            return lambda: (os.kill(pid, signal.SIGKILL), os.waitpid(pid, 0))  # type: ignore[func-returns-value]
        try:
            worker.take_over(requests, self._modules, jobs)
        finally:
            os._exit(0)


def _run(requests: socket.socket, argv: Sequence[str | Path], request: bytes, limits: Limits, watch: str) -> Run:
    with contextlib.ExitStack() as ours:
        with contextlib.ExitStack() as theirs, _lock:
            if requests.fileno() < 0:  # another thread has found the worker dead
                raise ConnectionError
            channel, their_channel = socket.socketpair()
            ours.enter_context(channel)
            theirs.enter_context(their_channel)
            (out, their_out), (err, their_err) = os.pipe(), os.pipe()
            for stack, fd in ((ours, out), (ours, err), (theirs, their_out), (theirs, their_err)):
                stack.callback(os.close, fd)
            socket.send_fds(requests, [b"j"], [their_channel.fileno(), their_out, their_err])
        channel.sendall(request)
        if (pid := _number(channel, _START_SECONDS)) is None:
            raise ConnectionError
        return process.supervise(argv, pid, partial(_number, channel), (out, err), limits, watch)


def _number(channel: socket.socket, seconds: float) -> int | None:
    if not select.select([channel], [], [], seconds)[0]:
        return None
    if not (answer := channel.recv(16, socket.MSG_WAITALL)):
        raise ConnectionError
    return int(answer)
