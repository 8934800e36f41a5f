"""Runs jobs in forks of a warm worker, in any Python environment."""

import contextlib
import json
import os
import select
import socket
import subprocess
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from oracles import process
from oracles.errors import InputError
from oracles.process import Limits, Run

_SCRIPT = Path(__file__).parent / "standalone" / "worker.py"
_START_SECONDS = 300
_Worker = tuple[subprocess.Popen[bytes], socket.socket]
_spares: defaultdict[str, list[_Worker]] | None = None


def keep_spares() -> None:
    """From now on, a closed pool leaves its worker to the next one like it. They all end with this process."""
    global _spares
    _spares = defaultdict(list)


class Pool:
    """Any number of jobs may run at once. The worker lives from its first job, or `start`, until `close`."""

    def __init__(self, python: Path, modules: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.python, self._modules = python, modules
        # Threads do not survive a fork, so numpy must start none.
        self._env = {**(env or os.environ), "OPENBLAS_NUM_THREADS": "1"}
        self._lock = threading.RLock()
        self._worker: _Worker | None = None
        self._kind = repr((python, list(modules), self._env))

    def start(self) -> socket.socket:
        """Begin the slow imports now, while other work goes on."""
        with self._lock:
            if self._worker is None and _spares and _spares[self._kind]:
                self._worker = _spares[self._kind].pop()
            if self._worker is None or self._worker[0].poll() is not None:
                self._stop()
                ours, theirs = socket.socketpair()
                # `multiprocessing` knows only our own interpreter, and daemons may not use it.
                with theirs:
                    child = subprocess.Popen(
                        [self.python, _SCRIPT, str(theirs.fileno()), *self._modules], env=self._env,
                        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                        pass_fds=[theirs.fileno()], start_new_session=True,
                    )  # fmt: skip
                self._worker = child, ours
            return self._worker[1]

    def run(self, argv: Sequence[str | Path], limits: Limits, cwd: Path, tmp: Path, watch: str = "") -> Run:
        """Run one of the functions in `standalone/jobs.py`."""
        request = json.dumps({"argv": list(map(str, argv)), "cwd": str(cwd), "tmp": str(tmp)}) + "\n"
        for _ in range(2):  # the worker may have been killed from outside
            try:
                return self._run(request.encode(), limits, watch)
            except ConnectionError:
                self._stop()
        raise InputError(
            f"{self.python} dies as it imports {', '.join(self._modules)}. "
            "Check that it is Python 3.9 or later, and that the import works there."
        )

    def close(self) -> None:
        with self._lock:
            if self._worker and _spares is not None:
                _spares[self._kind].append(self._worker)
                self._worker = None
            self._stop()

    def _stop(self) -> None:
        with self._lock:
            if self._worker:
                (child, requests), self._worker = self._worker, None
                requests.close()
                child.kill()
                child.wait()

    def _run(self, request: bytes, limits: Limits, watch: str) -> Run:
        with contextlib.ExitStack() as ours:
            with contextlib.ExitStack() as theirs, self._lock:
                channel, their_channel = socket.socketpair()
                ours.enter_context(channel)
                theirs.enter_context(their_channel)
                (out, their_out), (err, their_err) = os.pipe(), os.pipe()
                for stack, fd in ((ours, out), (ours, err), (theirs, their_out), (theirs, their_err)):
                    stack.callback(os.close, fd)
                socket.send_fds(self.start(), [b"j"], [their_channel.fileno(), their_out, their_err])
            channel.sendall(request)
            if (pid := _number(channel, _START_SECONDS)) is None:
                raise ConnectionError
            return process.supervise(pid, partial(_number, channel), (out, err), limits, watch)


def _number(channel: socket.socket, seconds: float) -> int | None:
    if not select.select([channel], [], [], seconds)[0]:
        return None
    if not (answer := channel.recv(16, socket.MSG_WAITALL)):
        raise ConnectionError
    return int(answer)
