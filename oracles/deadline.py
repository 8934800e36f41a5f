"""The time by which a command has to end. Every process is stopped then, whichever step started it.

A verb winds down by itself when `--max-time` is reached. This limit lies a little later, and is for the steps that
can't be left out, such as the first run and the last check.
"""

import contextlib
import contextvars
import math
import time
from collections.abc import Iterator

GRACE_SECONDS = 10.0

_latest_end = contextvars.ContextVar("latest_end", default=math.inf)


class OutOfTime(Exception):
    """A process was stopped at the limit. That says nothing about the bug, so it is an exception and no verdict."""


def enforced(deadline: float) -> contextlib.AbstractContextManager[None]:
    """Within this block, no process runs for more than `GRACE_SECONDS` past `deadline`, a `time.monotonic()` value."""
    return _ending_at(deadline + GRACE_SECONDS)


def extended(seconds: float) -> contextlib.AbstractContextManager[None]:
    """Within this block, processes may run for `seconds` from now, even where the limit has passed."""
    return _ending_at(max(_latest_end.get(), time.monotonic() + seconds))


@contextlib.contextmanager
def _ending_at(end: float) -> Iterator[None]:
    token = _latest_end.set(end)
    try:
        yield
    finally:
        _latest_end.reset(token)


def seconds_left() -> float:
    """Until the limit, for a process that a library starts."""
    return _latest_end.get() - time.monotonic()


def check() -> None:
    if time.monotonic() > _latest_end.get():
        raise OutOfTime
