"""Keeps the command line quick to start under recent releases of typer.

They convert the text of every option with pydantic, which takes a tenth of a second to import: a tenth of a short
reduction. Our options are only strings, numbers, paths and switches, so we convert them by calling their type. typer
still handles any text that this rejects, so the error messages are its own.

typer has no public hook for this. Under a release without `get_runtime_param`, nothing is changed, and all still works.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_PLAIN_TYPES = (str, int, float, Path)


def convert_without_pydantic(command: Any) -> None:
    """Changes the options and arguments of a command that typer has built, and those of its subcommands."""
    for parameter in command.params:
        typers_converter = getattr(parameter, "get_runtime_param", None)
        item_type = getattr(getattr(parameter, "type_descriptor", None), "item_type", None)
        if typers_converter and item_type:
            parameter.get_runtime_param = _PlainConverter(item_type, typers_converter).itself
    for subcommand in getattr(command, "commands", {}).values():
        convert_without_pydantic(subcommand)


@dataclass(frozen=True)
class _PlainConverter:
    """Stands in for the object that converts the value of one option or argument."""

    item_type: Any
    typers_converter: Callable[[], Any]  # Calling it is what imports pydantic.

    def itself(self) -> "_PlainConverter":
        return self

    def coerce(self, value: Any, *arguments: Any, **keywords: Any) -> Any:
        if value is None:
            return None
        if self.item_type in _PLAIN_TYPES:
            try:
                if isinstance(value, list | tuple):
                    return [self.item_type(item) for item in value]
                return self.item_type(value)
            except ValueError:
                pass  # typer words the error, below.
        return self.typers_converter().coerce(value, *arguments, **keywords)
