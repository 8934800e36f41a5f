"""Runs a command until it, with its children, holds more than so much memory. It reads Linux's /proc."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path


def status_within(limit: float, command: Sequence[str]) -> int | None:
    """Its exit status, or None if it passed the limit."""
    child = subprocess.Popen(command, start_new_session=True)
    try:
        while _resident(child.pid) <= limit:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.wait(0.05)
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _resident(session: int) -> int:
    pages = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = stat.read_bytes().rpartition(b")")[2].split()
            pages += int(fields[21]) if int(fields[3]) == session else 0
    return pages * os.sysconf("SC_PAGE_SIZE")
