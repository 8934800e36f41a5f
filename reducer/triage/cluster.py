"""Runs tasks on a dask.distributed cluster, on the workers that have the same compiler as this machine."""

import contextlib
import functools
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from oracles.spec import Bug, Tool
from reducer.errors import InputError
from reducer.stored import trust
from reducer.triage import remote, tasks, toolchain
from reducer.triage.tasks import Reduce, Task
from reducer.triage.toolchain import Toolchain

CONNECT_SECONDS = 10
WAIT_SECONDS = 60  # for a first worker, or for one to take the place of the last
_BYTES_IN_FLIGHT = 2 << 30
_LOOK_EVERY = 0.5
_TLS_FILES = ("ca_file", "cert")
_TLS_ADVICE = (
    "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and "
    "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY must name the files that the scheduler trusts."
)


@dataclass(frozen=True)
class _Sent:
    key: str
    future: Any
    workers: frozenset[str]  # that may run it


class Cluster:
    """A client, and the workers that it has vetted."""

    def __init__(
        self,
        address: str,
        jobs: int | None,
        bug: Bug,
        tool: Tool,
        ours: Mapping[str, Toolchain],
        note: Callable[[str], None],
    ) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--cluster needs the extra of that name: pip install '.[cluster]' in a clone.") from None
        self._dask, self._address, self._jobs, self._ours, self._note = distributed, address, jobs, ours, note
        named = {path for each in ours.values() for path in each.named_files}
        self._visit = remote.Visit(uuid.uuid4().hex, remote.packed_files(named))
        self._identify = functools.partial(remote.identify, self._visit, bug, tool, tuple(ours), remote.release())
        self._vetting: dict[str, Any] = {}  # by a worker's address
        self._accepted: set[str] = set()
        self._refused: dict[str, str] = {}
        self._threads: dict[str, int] = {}  # of the accepted workers that are alive
        self._last_look = self._last_worker = 0.0
        warnings.filterwarnings("ignore", "Sending large graph")  # the workers have no other way to the models
        uses_tls = address.startswith(("tls://", "wss://"))
        if uses_tls and not all(distributed.Security().get_tls_config_for_role("client")[key] for key in _TLS_FILES):
            raise InputError(f"{address} needs a certificate, and Dask's configuration names none. {_TLS_ADVICE}")
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            advice = _TLS_ADVICE if uses_tls else "The manual of triage says how to start one, with a tls:// address."
            raise InputError(f"Can't reach a Dask scheduler at {address}: {str(error).rstrip('.')}. {advice}") from None
        if not uses_tls:
            note(
                f"warning: {address} is not a tls:// address. Anyone who can reach it can read your models, and run "
                "code on its workers and on this machine. The manual of triage says how to set up TLS."
            )

    def run(self, work: Mapping[str, Task]) -> Iterator[tuple[str, Any]]:
        waiting, sent, self._last_worker = deque(work), list[_Sent](), time.monotonic()
        while waiting or sent:
            self._look_at_workers()
            # Dask gives a lost worker's tasks to the others. Those that had no other go to workers that came since.
            for each in [each for each in sent if not each.future.done() and each.workers.isdisjoint(self._threads)]:
                each.future.cancel()
                sent.remove(each)
                waiting.appendleft(each.key)
            while waiting and self._has_room([work[each.key] for each in sent]):
                key = waiting.popleft()
                try:
                    sent.append(self._send(key, work[key], priority=len(waiting)))
                except OSError as error:
                    yield key, tasks.lost(work[key], f"It can't be read: {error.strerror}.")
            done = [each for each in sent if each.future.done()]
            for each in done:
                sent.remove(each)
                yield each.key, self._received(each.future, work[each.key])
            time.sleep(0 if done else 0.02)

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone
            if self._client.status == "running":
                self._client.run(remote.leave, self._visit.id, on_error="ignore", callback_timeout=CONNECT_SECONDS)
        self._client.close()

    def _has_room(self, running: list[Task]) -> bool:
        most = self._jobs or 2 * sum(self._threads.values())
        is_light = sum(task.model.bytes for task in running) < _BYTES_IN_FLIGHT
        return bool(self._threads) and len(running) < most and is_light

    def _send(self, key: str, task: Task, priority: int) -> _Sent:
        future = self._client.submit(
            remote.perform,
            remote.Parcel.of(self._visit, task),
            key=f"{type(task).__name__.lower()}-{uuid.uuid4().hex}",
            workers=list(self._threads),
            priority=priority,
        )
        return _Sent(key, future, frozenset(self._threads))

    def _received(self, future: Any, task: Task) -> Any:
        try:
            result, made = future.result()
        except self._dask.KilledWorker:
            return tasks.lost(task, "Every worker that took it died.")
        except Exception as error:
            self._require_scheduler()
            return tasks.lost(task, f"The cluster failed on it: {type(error).__name__}: {error}")
        result = remote.unpacked(task, result, made)
        if isinstance(task, Reduce) and result.file and result.report:
            # The worker's record is on another machine, and `attach` and `bisect` will run on this one.
            trust.remember_report(result.report, task.folder / result.file)
        return result

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise InputError(f"The scheduler at {self._address} is gone. The same command goes on from here.")

    def _look_at_workers(self) -> None:
        if time.monotonic() < self._last_look + _LOOK_EVERY:
            return
        self._last_look = time.monotonic()
        self._require_scheduler()
        try:
            alive = self._client.scheduler_info(n_workers=-1).get("workers", {})
        except OSError:
            return
        names = {at: at if info["name"] == at else f"{info['name']} ({at})" for at, info in alive.items()}
        for at in alive.keys() - self._accepted - self._refused.keys():
            if at not in self._vetting:
                self._vetting[at] = self._client.submit(self._identify, workers=[at], pure=False, priority=1 << 30)
            elif self._vetting[at].done():
                self._vet(at, names[at])
        for at in self._threads.keys() - alive.keys():
            self._note(f"The worker at {at} is lost. Its tasks run again elsewhere.")
        self._threads = {at: alive[at]["nthreads"] for at in self._accepted & alive.keys()}
        if alive.keys() - self._refused.keys():
            self._last_worker = time.monotonic()
        elif time.monotonic() > self._last_worker + (CONNECT_SECONDS if alive else WAIT_SECONDS):
            why = " ".join(self._refused[at] for at in alive) or f"`dask worker {self._address}` starts one."
            raise InputError(f"The cluster has no worker that we can use. {why}")

    def _vet(self, at: str, name: str) -> None:
        try:
            theirs = self._vetting.pop(at).result()
            faults = [fault for key, ours in self._ours.items() for fault in toolchain.differences(ours, theirs[key])]
        except InputError as error:
            faults = [str(error).rstrip(".")]
        except Exception as error:
            faults = [f"it, or the scheduler, can't run this release of ir-reducer ({type(error).__name__}: {error})"]
        if faults:
            self._refused[at] = f"The worker {name} is refused: {'; '.join(dict.fromkeys(faults))}."
            self._note(self._refused[at])
        else:
            self._accepted.add(at)
