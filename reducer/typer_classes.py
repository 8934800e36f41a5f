"""typer's classes for a command and for a group of commands, with two changes.

- They start faster. Recent releases of typer convert the text of every option with pydantic, which takes a tenth of a
  second to import. Our options are only strings, numbers, paths and switches, so we convert them by calling their type.
  typer still handles any text that this rejects, so the error messages are its own. It has no public hook for this:
  under a release without `get_runtime_param`, nothing is changed, and everything still works.
- Their help does not write `--crash <bool>`, which reads as if the switch took a value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperGroup

_PLAIN_TYPES = (str, int, float, Path)


class Verb(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return [_adjusted(parameter) for parameter in super().get_params(ctx)]


class VerbGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return [_adjusted(parameter) for parameter in super().get_params(ctx)]


def _adjusted(parameter: Any) -> Any:
    """Makes both changes to one option or argument, in place."""
    if getattr(parameter, "is_flag", False):
        parameter.metavar = ""
    typers_converter = getattr(parameter, "get_runtime_param", None)
    item_type = getattr(getattr(parameter, "type_descriptor", None), "item_type", None)
    is_adjusted = "get_runtime_param" in vars(parameter)
    if typers_converter and item_type and not is_adjusted:
        converter = _PlainConverter(item_type, typers_converter)
        parameter.get_runtime_param = lambda: converter
    return parameter


@dataclass(frozen=True)
class _PlainConverter:
    """Stands in for the object with which typer converts the value of one option or argument."""

    item_type: Any
    typers_converter: Callable[[], Any]  # Calling it is what imports pydantic.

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
