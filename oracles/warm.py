"""Runs jobs in forks of a warm worker, in any Python environment."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles import confinement, process
from oracles.confinement import Confinement
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.process import End, Limits, Run
from oracles.standalone import clock
from oracles.standalone.jobs import UNAVAILABLE

_SCRIPT = Path(__file__).parent / "standalone" / "worker.py"
_START_SECONDS = 300

keeps_idle_workers = False  # a process that does task after task sets this, and its workers end with it
may_fork_us = False  # set where this process is ours alone, and so small and safe to fork
_workers: dict[str, "_Worker"] = {}
_lock = threading.RLock()


@contextlib.contextmanager
def idle_workers_kept() -> Iterator[None]:
    """For a block that opens the same tools again and again."""
    global keeps_idle_workers
    before, keeps_idle_workers = keeps_idle_workers, True
    try:
        yield
    finally:
        keeps_idle_workers = before
        with _lock:
            for worker in _workers.values():
                if not (worker.users or before):
                    worker.stop()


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

    def __init__(self, python: Path, modules: Sequence[str], env: Environment | None = None) -> None:
        """Among `modules`, `-name` is one to keep out, and a JSON list is a job that the worker itself does first.

        No job is one that the user typed, so each is confined, unless `env` says that they trust the file.
        """
        self.python, self._modules, self._is_open = python, modules, True
        self._is_ours = env is None and python == Path(sys.executable)
        self._is_confined = not (env and env.is_trusted)
        self._writable = env.writable if env else ()
        variables = env.variables() if env else os.environ
        # Threads do not survive a fork, so numpy must start none.
        self._env = {**variables, "OPENBLAS_NUM_THREADS": "1"}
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

    def run(
        self,
        argv: Sequence[str | Path],
        limits: Limits,
        cwd: Path,
        tmp: Path,
        watch: str = "",
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        """Run one of the functions in `standalone/jobs.py`. It may write to `tmp`, and to our folders in `argv`."""
        # Where a format has given the worker a folder for temporary files, that is a cache which the jobs share.
        caches = confinement.temporary_folders_in([self._env.get("TMPDIR", "")])
        rules = confinement.of_run(argv, (tmp, *caches, *self._writable)) if self._is_confined else None
        request: dict[str, object] = {
            "argv": list(map(str, argv)),
            "cwd": str(cwd),
            "tmp": str(tmp),
            "has_cache": bool(caches),
            "variables": dict(variables or {}),
        }
        overall = limits
        if limits.times_tool_alone:
            request["variables"] = {**(variables or {}), clock.VARIABLE: str(limits.seconds)}
            overall = replace(limits, seconds=limits.seconds + clock.START_UP_SECONDS)
        (out, their_out), (err, their_err) = os.pipe(), os.pipe()
        with open(out), open(err):
            with open(their_out, "w"), open(their_err, "w"):
                channel, pid = self.fork(request, rules, their_out, their_err)
            with channel:
                done = process.supervise(argv, pid, partial(_status, channel), (out, err), overall, watch)
        done = replace(done, was_confined=rules is not None)
        return _by_own_clock(done) if limits.times_tool_alone else done

    def run_in_worker(self, argv: Sequence[str]) -> None:
        """Has the worker itself do a job, so that later forks inherit what it imports. This does not wait for it."""
        with tempfile.TemporaryFile() as request, contextlib.suppress(ConnectionError), _lock:
            request.write(json.dumps(argv).encode())
            request.seek(0)
            socket.send_fds(self.start(), [b"w"], [request.fileno()])

    def fork(self, request: Mapping[str, object], rules: Confinement | None, *pipes: int) -> tuple[socket.socket, int]:
        """The socket of a new fork, and its process id."""
        if rules is None:
            return self._fork(request, pipes)
        with rules.descriptor() as ruleset:
            return self._fork({**request, "has_ruleset": True}, (*pipes, ruleset))

    def _fork(self, request: Mapping[str, object], descriptors: Sequence[int]) -> tuple[socket.socket, int]:
        for _ in range(2):  # the worker may have been killed from outside
            channel, theirs = socket.socketpair()
            try:
                with theirs, _lock:
                    socket.send_fds(requests := self.start(), [b"j"], [theirs.fileno(), *descriptors])
                channel.sendall(json.dumps(request).encode() + b"\n")
                if (pid := _number(channel, _START_SECONDS)) is None:
                    raise ConnectionError
                return channel, pid
            except ConnectionError:
                channel.close()
                with _lock:
                    if self._worker.requests is requests:
                        self._worker.stop()
        raise InputError(
            f"{self.python} dies as it imports {', '.join(m for m in self._modules if m[0] not in '-[')}. "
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
            [self.python, _SCRIPT, str(requests.fileno()), *self._modules],
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[requests.fileno()],
            start_new_session=True,
        )
        return lambda: (child.kill(), child.wait())  # type: ignore[func-returns-value]

    def _forked(self, requests: socket.socket) -> Callable[[], object]:
        """A copy of this process has made its imports already. It must make no more: a thread may hold their locks."""
        from oracles.standalone import arrays, jobs, onnx_jobs, worker  # noqa: F401

        if pid := os.fork():
            return lambda: (os.kill(pid, signal.SIGKILL), os.waitpid(pid, 0))  # type: ignore[func-returns-value]
        try:
            worker.take_over(requests, self._modules, jobs)
        finally:
            os._exit(0)


class Helper:
    """One fork that stays for job after job, where a fork for each would cost more than the job.

    It is for our own look at a file, never for a tool under test: a job may leave its traces for the next.
    """

    def __init__(self, pool: Pool, seconds: int) -> None:
        self._pool, self._seconds, self._lock = pool, seconds, threading.Lock()
        self._channel: socket.socket | None = None

    def run(self, argv: Sequence[str | Path]) -> Run:
        with self._lock:
            if not self._channel:
                # Its jobs are given files in folders that are yet to be made.
                rules = confinement.of_run((), [Path(tempfile.gettempdir())])
                self._channel = self._pool.fork({"seconds": self._seconds}, rules)[0]
            answer = b""
            try:
                with contextlib.suppress(ConnectionError), self._channel.makefile("rb") as lines:
                    self._channel.sendall(json.dumps(list(map(str, argv))).encode() + b"\n")
                    answer = lines.readline()
            finally:
                if not answer.startswith(b"["):  # it has crashed or run out of time, or we are interrupted
                    self.close()
        status, said = json.loads(answer) if answer.startswith(b"[") else (-signal.SIGKILL, "")
        return Run(status, stderr=said)

    def close(self) -> None:
        if channel := self._channel:
            self._channel = None
            channel.close()


def _by_own_clock(run: Run) -> Run:
    """Only the job's own clock says that the tool ran out of time. Ours also counts what came before the tool."""
    if run.end is End.TIMED_OUT:
        said = f"our own start-up took over {clock.START_UP_SECONDS} s"
        return replace(run, end=End.EXITED, status=UNAVAILABLE, stderr=said)
    if run.end is End.EXITED and run.status == -signal.SIGALRM:
        return replace(run, end=End.TIMED_OUT)
    return run


def _status(channel: socket.socket, seconds: float) -> int | None:
    """A job whose worker was killed counts as killed from outside too."""
    try:
        return _number(channel, seconds)
    except ConnectionError:
        return -signal.SIGKILL


def _number(channel: socket.socket, seconds: float) -> int | None:
    if not select.select([channel], [], [], seconds)[0]:
        return None
    if not (answer := channel.recv(16, socket.MSG_WAITALL)):
        raise ConnectionError
    return int(answer)
