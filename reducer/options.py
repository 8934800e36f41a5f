"""How commands declare their options, and the BUG and TOOL options that several of them share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any, get_args, get_origin

import click

from oracles.errors import InputError
from oracles.spec import Bug, Tool

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
_SECTIONS = {Bug: "BUG (default: whatever the first run shows)", Tool: "TOOL (or any command after --; default: iree)"}


class _Option(click.Option):
    def __init__(self, *arguments: Any, section: str = "Options", **how: Any) -> None:
        super().__init__(*arguments, **how)
        self.section = section


class _Command(click.Command):
    """Its help lists the options by section."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (row := each.get_help_record(ctx)):
                sections.setdefault(getattr(each, "section", "Options"), []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def command(function: Callable[..., None]) -> click.Command:
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
    name = function.__name__.replace("_", "-")
    return click.command(name, _Command, no_args_is_help=name != "cache", context_settings=settings)(function)


def option(usage: str, text: str, type: Any = str, name: str = "", **how: Any) -> Decorator:
    """`usage` is as in "-o --output OUT". Without a last word for the value, it is a switch."""
    flags = [word for word in usage.split() if word.startswith("-")]
    value = {"metavar": usage.split()[-1], "type": type} if len(flags) < len(usage.split()) else {"is_flag": True}
    return click.option(*flags, *filter(None, [name]), cls=_Option, help=text, **value, **how)


def takes_bug_and_tool(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the shared options. It receives them as its parameters `bug` and `tool`."""
    shared = [(spec, field) for spec in _SECTIONS for field in fields(spec) if field.metadata]

    @functools.wraps(command)
    def with_specs(**values: Any) -> None:
        given: dict[type, dict[str, Any]] = {Bug: {}, Tool: {"command": click.get_current_context().obj or []}}
        for spec, field in shared:
            if (value := values.pop(field.name)) is not None:
                given[spec][field.name] = dict(map(_dim, value)) if field.name == "dims" else value
        command(bug=Bug(**given[Bug]), tool=Tool(**given[Tool]), **values)

    for spec, field in reversed(shared):
        about, is_many = field.metadata, get_origin(field.type) in (tuple, dict)
        kind, usage = (
            next(iter(get_args(field.type)), str),
            f"{about['alias']} {about['flag']} {about['metavar'] or ''}",
        )
        option(usage, about["help"], kind, field.name, multiple=is_many, section=_SECTIONS[spec])(with_specs)
    return with_specs


def as_words(bug: Bug, tool: Tool) -> list[str]:
    """The options that give them."""
    words = []
    for spec, field in ((each, field) for each in (bug, tool) for field in fields(each) if field.metadata):
        flag, value = field.metadata["flag"], getattr(spec, field.name)
        if isinstance(value, dict):
            value = tuple(f"{name}={size}" for name, size in value.items())
        if isinstance(value, bool):
            words += [flag] * value
        elif value is not None:
            words += [f"{flag}={each}" for each in (value if isinstance(value, tuple) else [value])]
    return [*words, "--", *tool.command] if tool.command else words


def _dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise InputError(f"--dim {text} is not NAME=N, as in --dim batch=4.")
    return name, int(size)
