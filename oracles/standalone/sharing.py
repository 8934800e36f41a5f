"""Lets the two sides of a slowdown share one core, so that their CPU times are taken at the same moments.

The speed of a core can change by half within a tenth of a second, as other guests of the machine come and go. Sides
that take turns meet different speeds. On one core, the kernel switches between them every few milliseconds.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# It holds the folder of this side and that of the other, for a process that is one of the two.
VARIABLE = "REDUCER_SHARED_CORE"
READY, DONE = "ready", "done"


@dataclass(frozen=True)
class Seat:
    """One side's place in a shared run. A side says how far it is by making files in its own folder."""

    own: Path
    other: Path

    @staticmethod
    def from_environment() -> Seat | None:
        folders = os.environ.get(VARIABLE)
        return Seat(*map(Path, folders.split("\n"))) if folders else None

    @property
    def variables(self) -> dict[str, str]:
        return {VARIABLE: f"{self.own}\n{self.other}"}

    def clear(self) -> None:
        for state in (READY, DONE):
            (self.own / state).unlink(missing_ok=True)

    def say(self, *states: str) -> None:
        for state in states:
            (self.own / state).touch()

    def other_is(self, state: str) -> bool:
        return (self.other / state).exists()

    def meet(self) -> None:
        """Returns when both sides have warmed up. Whoever started them says so for a side that has died."""
        self.say(READY)
        while not self.other_is(READY):
            time.sleep(0.001)


def meet_once() -> None:
    """For a side that runs a program of a fixed length, and so can't go on until the other is done."""
    seat = Seat.from_environment()
    if seat:
        seat.meet()
        seat.say(DONE)


@contextlib.contextmanager
def on_shared_core() -> Iterator[None]:
    """Binds this thread, and what it starts, to the last core that it may use. Only Linux can."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
