"""The strategies of all formats, by name."""

import importlib
from collections.abc import Iterator, Sequence
from typing import Any

from oracles.errors import InputError
from strategies.base import Strategy

_MODULES = {"MLIR": "strategies.mlir.table", "text": "strategies.text", "ONNX": "strategies.onnx.table"}


def tables() -> Iterator[tuple[str, Sequence[Strategy[Any, Any]]]]:
    """One at a time, since onnx is slow to import."""
    return ((format, importlib.import_module(module).STRATEGIES) for format, module in _MODULES.items())


def require_known(names: Sequence[str]) -> None:
    for name in names:
        if not any(strategy.name == name for _, table in tables() for strategy in table):
            raise InputError(f"--skip {name} is not a strategy. --list-strategies shows them.")
