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


@contextlib.contextmanager
def enforced(deadline: float) -> Iterator[None]:
    """Within this block, no process runs for more than `GRACE_SECONDS` past `deadline`, a `time.monotonic()` value."""
    token = _latest_end.set(deadline + GRACE_SECONDS)
    try:
        yield
    finally:
        _latest_end.reset(token)


def check() -> None:
    if time.monotonic() > _latest_end.get():
        raise OutOfTime
