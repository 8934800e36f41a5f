"""A process that does one task after another, with warm tools. What a model does to it costs only that task.

It is a plain subprocess, since Dask's workers are daemons, which `multiprocessing` won't let have children.
It ends, and its janitor ends its tools, as soon as its input closes.
"""

import contextlib
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from oracles import janitor, machine, warm
from oracles.spec import Bug, Tool
from reducer.errors import InputError
from reducer.triage import tasks, toolchain
from reducer.triage.tasks import Announce, Check, Explain, Survey, Task, TaskPhase

_IDLE_SECONDS = 600  # a cluster's client may be killed before it can dismiss us
SLACK_SECONDS = 300.0  # that a step gets for our own work
Identify = tuple[Bug, Tool, str]


class _OverdueError(Exception):
    def __init__(self, step: TaskPhase, seconds: float) -> None:
        super().__init__(f"{step.name} did not end within {seconds:g} s, and was stopped. --timeout raises the limit.")
        self.step = step


class Agents:
    """One agent for each thread that asks at a time. `sharers` tasks may run at once on this machine."""

    def __init__(self, sharers: int) -> None:
        self._memory = machine.memory() // min(sharers, 4)
        self._lock, self._is_closed = threading.Lock(), False
        self._all: list[subprocess.Popen[bytes]] = []
        self._idle: list[subprocess.Popen[bytes]] = []

    def do(self, task: Task | Identify, cwd: Path) -> Any:
        for _ in range(2):
            if (agent := self._take()) is None:
                break
            assert agent.stdin and agent.stdout
            try:
                pickle.dump((task, cwd, self._memory), agent.stdin)
                agent.stdin.flush()
                result = TaskPhase("Starting on it", 0)
                while isinstance(step := result, TaskPhase):
                    result = _answer(agent, step)
            except _OverdueError as error:
                _dismiss(agent)
                return _lost(task, str(error), error.step)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                _dismiss(agent)
                continue
            self._idle.append(agent)
            return result
        return _lost(task, "Our own process died on it twice, perhaps for want of memory.")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for agent in self._all:
            _dismiss(agent)

    def _take(self) -> subprocess.Popen[bytes] | None:
        with self._lock:
            while self._idle:
                if (agent := self._idle.pop()).poll() is None:
                    return agent
            if self._is_closed:
                return None
            self._all.append(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    start_new_session=True,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
            )
            return self._all[-1]


def _answer(agent: subprocess.Popen[bytes], step: TaskPhase) -> Any:
    """The next step, or the result. The deadline is kept from outside, since the agent may be deep in a library."""
    assert agent.stdout
    seconds, is_late = SLACK_SECONDS + (math.inf if step.seconds is None else step.seconds), threading.Event()

    def stop() -> None:
        is_late.set()
        agent.kill()

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), stop)
    timer.daemon = True
    timer.start()
    try:
        return pickle.load(agent.stdout)
    except (EOFError, pickle.UnpicklingError):
        if is_late.is_set():
            raise _OverdueError(step, seconds) from None
        raise
    finally:
        timer.cancel()


def _dismiss(agent: subprocess.Popen[bytes]) -> None:
    agent.kill()
    agent.wait()
    with contextlib.suppress(OSError):
        assert agent.stdin
        agent.stdin.close()


def _lost(task: Task | Identify, reason: str, step: TaskPhase | None = None) -> Any:
    return InputError(reason) if isinstance(task, tuple) else tasks.lost(task, reason, step.kept if step else None)


def _perform(task: Task | Identify, cwd: Path, memory: int, announce: Announce) -> Any:
    from reducer.triage import checking, explaining, reducing, surveying

    try:
        os.chdir(cwd)
        if isinstance(task, tuple):
            return toolchain.identify(*task)
        if isinstance(task, Check):
            return checking.check(task, task.memory or memory, announce)
        if isinstance(task, Survey):
            return surveying.survey(task, task.memory or memory, announce)
        if isinstance(task, Explain):
            return explaining.explain(task, task.memory or memory, announce)
        return reducing.reduce(task, task.memory or memory, announce)
    except (InputError, OSError) as error:
        return _lost(task, str(error))
    except Exception as error:
        return _lost(task, f"A fault in ir-reducer: {type(error).__name__}: {error}. `reduce` on the file shows where.")


def _serve() -> None:
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    asked, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing that is printed gets among the answers

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(asked))
        finally:
            os._exit(0)

    def tell(answer: object) -> None:
        pickle.dump(answer, answers)
        answers.flush()

    threading.Thread(target=listen, daemon=True).start()
    warm.keeps_idle_workers = True
    with janitor.on_duty(), contextlib.suppress(queue.Empty):
        while True:
            task, cwd, memory = requests.get(timeout=_IDLE_SECONDS)
            tell(_perform(task, cwd, memory, tell))
    os._exit(0)


if __name__ == "__main__":
    _serve()
