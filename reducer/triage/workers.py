"""Where tasks run: what any such place offers, and this machine as one."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from oracles.spec import Bug, Tool
from reducer.errors import InputError
from reducer.triage.agent import Agents
from reducer.triage.tasks import Reduce, Survey, Task
from reducer.triage.toolchain import Toolchain


class Workers(Protocol):
    """A place where tasks run."""

    def run(self, tasks: Mapping[str, Task]) -> Iterator[tuple[str, Any]]:
        """Starts tasks in their order, and yields each one's key and result as it ends."""

    def close(self) -> None: ...


class Local:
    """This machine."""

    def __init__(self, jobs: int) -> None:
        self._jobs, self._agents, self._threads = jobs, Agents(jobs), ThreadPoolExecutor(jobs)

    def identify(self, bug: Bug, tool: Tool, format: str) -> Toolchain | InputError:
        """In an agent, whose tools are then warm for the first model."""
        found: Toolchain | InputError = self._agents.do((bug, tool, format), Path.cwd())
        return found

    def run(self, tasks: Mapping[str, Task]) -> Iterator[tuple[str, Any]]:
        each = max(1, self._jobs // max(1, len(tasks)))  # cores that no other task needs help a reduction
        shared = {
            key: replace(task, jobs=each) if isinstance(task, Reduce | Survey) else task for key, task in tasks.items()
        }
        keys = {self._threads.submit(self._agents.do, task, Path.cwd()): key for key, task in shared.items()}
        return ((keys[future], future.result()) for future in as_completed(keys))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._agents.close()
