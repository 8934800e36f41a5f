"""Keeps a fault in one strategy from ending a reduction that the other strategies could finish."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from oracles.deadline import OutOfTime
from oracles.errors import InputError
from strategies.base import Strategy

# These come from the machine or the user's limits, and would stop every other strategy too.
_NOT_THE_STRATEGYS = (OSError, InputError, OutOfTime)


class StrategyFaults:
    """Reports the first exception of each strategy through `note`."""

    def __init__(self, note: Callable[[str], None] = lambda _: None) -> None:
        self._note = note
        self._reported: set[str] = set()

    @contextlib.contextmanager
    def contained(self, strategy: Strategy[Any, Any]) -> Iterator[None]:
        """An exception ends the block, and the caller goes on after it. With REDUCER_DEBUG set, it is raised."""
        try:
            yield
        except _NOT_THE_STRATEGYS:
            raise
        except Exception as error:
            if os.environ.get("REDUCER_DEBUG"):
                raise
            if strategy.name not in self._reported:
                self._reported.add(strategy.name)
                self._note(
                    f"The strategy '{strategy.name}' failed ({type(error).__name__}: {str(error)[:200]}). "
                    "The others go on, so the repro may end larger. REDUCER_DEBUG=1 shows the traceback."
                )
