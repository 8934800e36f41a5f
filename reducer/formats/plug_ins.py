"""A format's strategies, with those that plug-ins add."""

import importlib
from collections.abc import Sequence
from functools import cache
from typing import Any

from oracles.errors import InputError
from strategies.base import Strategy


@cache
def with_plug_ins(table: str) -> Sequence[Strategy[Any, Any]]:
    """The strategies of the module `table`, such as `strategies.mlir.table`, and those that entry points add to it."""
    from importlib.metadata import entry_points

    found = list(importlib.import_module(table).STRATEGIES)
    for point in entry_points(group=f"ir_reducer.{table.removesuffix('.table')}"):
        try:
            # The last strategy strips names, and has to stay last.
            found.insert(-1, point.load())
        except (ImportError, AttributeError) as error:
            raise InputError(f"The plug-in for the strategy {point.name} can't be loaded: {error}.") from None
    return found
