"""The warm worker. It runs as a script in the environment under test, which need not have this product.

It imports the slow modules once, then forks for each job, so that a crash costs only that job.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import io
import json
import os
import py_compile
import select
import signal
import socket
import sys
import tempfile
import traceback
import types
from collections.abc import Sequence
from typing import Any

_NO_NEW_PRIVILEGES = 38  # The option of `prctl` that Landlock requires.
_LANDLOCK_RESTRICT_SELF = 446  # The number of that system call.
_MOST_SOURCES = 500  # Their paths have to fit in one datagram.


def warm_up(modules: Sequence[str], jobs: Any) -> None:
    # A library may start another Python, which would import from the user's folder if we stayed there.
    os.chdir("/")
    for module in modules:
        if module.startswith("-"):  # one that must stay out
            sys.modules[module[1:]] = None  # type: ignore[assignment]
            continue
        with contextlib.suppress(Exception):  # the job imports it again, and reports the fault
            jobs.main(json.loads(module)) if module.startswith("[") else importlib.import_module(module)
    with contextlib.suppress(Exception):  # onnx registers its schemas at their first use: half of a small job
        sys.modules["onnx"].defs.has("Abs")
    if "numpy" in sys.modules:  # each job that has inputs would import these
        importlib.import_module("ir_reducer_jobs.arrays" if __name__ == "__main__" else f"{__package__}.arrays")
    gc.freeze()


def take_over(requests: socket.socket, modules: Sequence[str], jobs: Any) -> None:
    """Turns a fork of ir-reducer into a worker, which keeps nothing open of its parent's."""
    os.setsid()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    for fd in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, requests.fileno()}:
        with contextlib.suppress(OSError):
            os.close(fd)
    sys.stdout, sys.stderr = open(1, "w"), open(2, "w")  # noqa: SIM115
    warm_up(modules, jobs)
    serve(requests, jobs)


class BytecodeWriter:
    """Caches the bytecode of what a job imported. A confined job can't, and the next would compile it all again.

    That matters where uv installed the packages, since it leaves compiling them to their first import.
    """

    def __init__(self) -> None:
        self.wanted, self._asking = socket.socketpair(type=socket.SOCK_DGRAM)
        self._asking.setblocking(False)
        self._tried: set[str] = set()

    def ask_for(self, modules: Sequence[object]) -> None:
        """Called in a fork. Nothing that goes wrong here may change the job's exit status."""
        with contextlib.suppress(Exception):
            specs = [vars(each).get("__spec__") for each in modules if type(each) is types.ModuleType]
            uncached = {spec.origin for spec in specs if spec and spec.cached and not os.path.exists(spec.cached)}
            sources = sorted(uncached - self._tried)[:_MOST_SOURCES]
            if sources and not sys.dont_write_bytecode:
                self._asking.send(json.dumps(sources).encode())

    def write(self) -> None:
        """Called in the worker."""
        for source in set(json.loads(self.wanted.recv(1 << 20))) - self._tried:
            self._tried.add(source)
            with contextlib.suppress(OSError):
                py_compile.compile(source, quiet=2)


def serve(requests: socket.socket, jobs: Any) -> None:
    """Each request brings a socket of its own, the pipes for the job's output, and the rules that confine it.

    That socket is told the job's process id, and then its exit status.
    """
    channels: dict[int, socket.socket] = {}
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    bytecode = BytecodeWriter()
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ready = select.select([requests, woken, bytecode.wanted], [], [])[0]
        if woken in ready:
            woken.recv(4096)
            for pid in list(channels):
                done, status = os.waitpid(pid, os.WNOHANG)
                if done:
                    with channels.pop(pid) as channel, contextlib.suppress(OSError):
                        channel.sendall(b"%15d\n" % os.waitstatus_to_exitcode(status))
            continue
        if bytecode.wanted in ready:
            bytecode.write()
            continue
        kind, fds, _, _ = socket.recv_fds(requests, 1, 4)
        if not fds:
            return
        if kind == b"w":  # The job is for the worker itself, and the one descriptor is a file that holds it.
            with open(fds[0], "rb") as request:
                warm_up([request.read().decode()], jobs)
            continue
        channel = socket.socket(fileno=fds[0])
        pid = os.fork()
        if pid == 0:
            try:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for each in (requests, woken, waker, *channels.values()):
                    each.close()
                inherited = len(sys.modules)
                status = attend(channel, fds[1:], jobs)
                bytecode.ask_for(list(sys.modules.values())[inherited:])
                os._exit(status)
            finally:
                os._exit(1)
        channels[pid] = channel
        for pipe in fds[1:]:
            os.close(pipe)


def attend(channel: socket.socket, pipes: list[int], jobs: Any) -> int:
    """With pipes, it does one job. Without, it is a helper: it answers job after job on the socket."""
    os.setsid()
    with channel, channel.makefile() as lines:
        request = json.loads(lines.readline())
        if request.get("has_ruleset"):
            confine(pipes.pop())
        channel.sendall(b"%15d\n" % os.getpid())
        for line in () if pipes else lines:
            signal.alarm(request["seconds"])
            with contextlib.redirect_stderr(io.StringIO()) as said:
                status = jobs.main(json.loads(line))
            signal.alarm(0)
            channel.sendall(json.dumps([status, said.getvalue()]).encode() + b"\n")
    return work(request, pipes, jobs) if pipes else 0


def confine(ruleset: int) -> None:
    """Binds this fork by Landlock rules that our parent made. The environment under test lacks that library."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0))) != 0:
        raise OSError(ctypes.get_errno(), "prctl failed")
    if libc.syscall(*map(ctypes.c_long, (_LANDLOCK_RESTRICT_SELF, ruleset, 0))) != 0:
        raise OSError(ctypes.get_errno(), "landlock_restrict_self failed")
    os.close(ruleset)
    # Where the C++ compiler is ccache in disguise, it would fail at its cache in the home folder.
    os.environ["CCACHE_DISABLE"] = "1"


def work(request: dict[str, Any], pipes: list[int], jobs: Any) -> int:
    for target, pipe in enumerate(pipes, 1):
        os.dup2(pipe, target)
        os.close(pipe)
    try:
        os.chdir(request["cwd"])
        os.environ["TMPDIR"] = request["tmp"]
        os.environ.update(request.get("variables", {}))
        if not request["has_cache"]:
            tempfile.tempdir = None  # It may hold the worker's folder, in which this job can't write.
        gc.enable()
        return int(jobs.main(request["argv"]))
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 1
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    # A script's own folder comes first, where our modules would hide the ones under test.
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != os.path.realpath(here)]
    sys.modules["ir_reducer_jobs"] = package = types.ModuleType("ir_reducer_jobs")
    package.__path__ = [here]
    gc.disable()  # the imports leave no garbage
    warm_up(sys.argv[2:], our_jobs := importlib.import_module("ir_reducer_jobs.jobs"))
    with contextlib.suppress(ConnectionError):
        serve(socket.socket(fileno=int(sys.argv[1])), our_jobs)
