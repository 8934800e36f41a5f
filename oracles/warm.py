"""A pool of warm workers in one Python environment."""

import json
import os
import queue
import select
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from oracles import process
from oracles.errors import InputError
from oracles.process import Limits, Run

_SCRIPT = Path(__file__).with_name("worker.py")
_START_SECONDS = 300


class _Worker:
    # Started with `subprocess`: `multiprocessing` knows only our interpreter, and daemons may not use it.
    def __init__(self, python: Path, modules: Sequence[str], env: Mapping[str, str]) -> None:
        self.python = python
        self.channel, theirs = socket.socketpair()
        with theirs:
            self.child = subprocess.Popen(
                [python, _SCRIPT, str(theirs.fileno()), *modules], env=env, pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                start_new_session=True,
            )  # fmt: skip

    def run(self, request: bytes, limits: Limits, watch: str) -> Run:
        (out, their_out), (err, their_err) = os.pipe(), os.pipe()
        try:
            try:
                sent = socket.send_fds(self.channel, [request], [their_out, their_err])
                if sent < len(request):
                    self.channel.sendall(request[sent:])
            finally:
                os.close(their_out)
                os.close(their_err)
            pid = self._number(_START_SECONDS)
            if pid is None:
                raise ConnectionError
            return process.supervise(pid, self._number, (out, err), limits, watch)
        finally:
            os.close(out)
            os.close(err)

    def _number(self, seconds: float) -> int | None:
        if not select.select([self.channel], [], [], seconds)[0]:
            return None
        if not (answer := self.channel.recv(16, socket.MSG_WAITALL)):
            raise ConnectionError
        return int(answer)

    def close(self) -> None:
        self.channel.close()
        self.child.kill()
        self.child.wait()


class Pool:
    """Starts as many workers as run at once, and keeps them until `close`."""

    def __init__(self, python: Path, modules: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.python, self._modules = python, modules
        # Threads do not survive a fork, so numpy must start none.
        self._env = {**(env or os.environ), "OPENBLAS_NUM_THREADS": "1"}
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def run(self, argv: Sequence[str | Path], limits: Limits, cwd: Path, tmp: Path, watch: str = "") -> Run:
        """Run one of the functions in `jobs.py`."""
        request = json.dumps({"argv": list(map(str, argv)), "cwd": str(cwd), "tmp": str(tmp)}) + "\n"
        for _ in range(2):  # a worker may have been killed from outside
            try:
                worker = self._idle.get_nowait()
            except queue.Empty:
                worker = _Worker(self.python, self._modules, self._env)
            try:
                run = worker.run(request.encode(), limits, watch)
            except BaseException as error:
                worker.close()
                if not isinstance(error, ConnectionError):
                    raise
            else:
                self._idle.put(worker)
                return run
        raise InputError(
            f"{self.python} dies as it imports {', '.join(self._modules)}. "
            "Check that it is Python 3.9 or later, and that the import works there."
        )

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()
