"""The BUG and TOOL options, which several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Annotated, Any, get_origin

import typer

from oracles.errors import InputError
from oracles.spec import Bug, Tool


def _options(spec: type[Bug | Tool], panel: str) -> Iterator[tuple[str, Any]]:
    for field in fields(spec):
        if about := field.metadata:
            kind: Any = list[str] if get_origin(field.type) in (tuple, dict) else field.type
            shown = {"metavar": about["metavar"], "help": about["help"], "rich_help_panel": panel}
            yield field.name, Annotated[kind | None, typer.Option(about["flag"], show_default=False, **shown)]


_BUG = dict(_options(Bug, "BUG (default: whatever the first run shows)"))
_TOOL = dict(_options(Tool, "TOOL (or any command after --; default: --with iree)"))


def takes_bug_and_tool(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the shared options. It receives them as its parameters `bug` and `tool`."""

    @functools.wraps(command)
    def with_specs(context: typer.Context, **values: Any) -> None:
        of_bug, of_tool = ({name: values.pop(name) for name in table} for table in (_BUG, _TOOL))
        bug, tool = _specs(of_bug, of_tool, context.obj or [])
        command(bug=bug, tool=tool, **values)

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [p for p in inspect.signature(command).parameters.values() if p.name not in ("bug", "tool")]
    parameters = [
        inspect.Parameter("context", keyword, annotation=typer.Context),
        *(parameter.replace(kind=keyword) for parameter in own),
        *(inspect.Parameter(name, keyword, default=None, annotation=a) for name, a in (_BUG | _TOOL).items()),
    ]
    with_specs.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_specs.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_specs


def _specs(bug: dict[str, Any], tool: dict[str, Any], command: list[str]) -> tuple[Bug, Tool]:
    tool |= {"command": command, "dims": dict(map(_dim, tool["dims"] or ()))}
    bug, tool = ({name: value for name, value in side.items() if value is not None} for side in (bug, tool))
    return Bug(**bug), Tool(**tool)


def _dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise InputError(f"--dim {text} is not NAME=N, as in --dim batch=4.")
    return name, int(size)
