"""What another package needs to add a tool or a strategy. `docs/api.md` says how."""

from oracles.tools.python_runner import PythonRunner
from strategies.base import Search, Strategy

__all__ = ["PythonRunner", "Search", "Strategy"]
