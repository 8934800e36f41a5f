"""Measures and kills a run's family, which is its first process with all that this has started."""

import contextlib
import os
import signal
import time
from typing import TYPE_CHECKING

from oracles import build_cache

if TYPE_CHECKING:
    import psutil

_SECONDS_TO_SUSPEND = 0.2
_TICK = 0.0005


def members(pid: int) -> "list[psutil.Process]":
    import psutil

    with contextlib.suppress(psutil.Error):
        leader = psutil.Process(pid)
        return [leader, *leader.children(recursive=True)]
    return []


def resident_bytes(pid: int) -> int:
    """Resident memory, not address space: sanitizers and GPU drivers reserve terabytes."""
    import psutil

    total = 0
    for member in members(pid):
        with contextlib.suppress(psutil.Error):
            total += member.memory_info().rss
    return total


def kill(pid: int, *, is_leader_alive: bool) -> None:
    """Whatever the family was writing to the shared cache of builds is deleted first."""
    family = members(pid) if is_leader_alive else []
    try:
        if build_cache.is_in_use() and _send(signal.SIGSTOP, pid, family):
            # The group also has the orphans of a leader that died, and any child that was started just now.
            family = list(dict.fromkeys([*family, *_group(pid)]))
            _wait_until_suspended(family)
            build_cache.delete_unfinished(family)
    finally:
        _send(signal.SIGKILL, pid, family)


def send_to_each(number: int, family: "list[psutil.Process]") -> None:
    """Sends a signal to those that still exist."""
    for member in family:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(member.pid, number)


def _send(number: int, pid: int, family: "list[psutil.Process]") -> bool:
    """Sends a signal to the group of `pid` and to the family. Says whether the group still has a process."""
    has_group = False
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)
        has_group = True
    # `timeout` and shells with job control put their children in groups of their own.
    send_to_each(number, family)
    return has_group


def _group(pid: int) -> "list[psutil.Process]":
    import psutil

    found = []
    for each in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(each) == pid:
                found.append(psutil.Process(each))
    return found


def _wait_until_suspended(family: "list[psutil.Process]") -> None:
    """A signal takes effect only when its process next runs."""
    end = time.monotonic() + _SECONDS_TO_SUSPEND
    while any(map(_is_running, family)) and time.monotonic() < end:
        time.sleep(_TICK)


def _is_running(member: "psutil.Process") -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return member.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    return False
