"""Loads and opens the tool that a `Tool` names."""

import pkgutil
from dataclasses import replace

from oracles.errors import InputError
from oracles.spec import Tool
from oracles.tools import table
from oracles.tools.base import Runner, Setup


def row(name: str | None) -> type[Runner]:
    """With no name, the tool is the user's own command."""
    place = "oracles.tools.command:Command" if name is None else table.class_of(name)
    try:
        found: type[Runner] = pkgutil.resolve_name(place)
    except (ImportError, AttributeError) as error:
        raise InputError(f"The plug-in for --with {name} can't be loaded: {error}.") from None
    return found


def of(tool: Tool) -> type[Runner]:
    """A transform has a row of its own, which holds the tool that runs its models."""
    if tool.transform is None:
        return row(tool.builtin)
    found: type[Runner] = pkgutil.resolve_name("oracles.tools.transform:Transform")
    return found


def opened(setup: Setup) -> Runner:
    """The caller closes it."""
    name, found = setup.tool.builtin, of(setup.tool)
    if found.reads and setup.format not in found.reads:
        raise InputError(f"--with {name} reads {' and '.join(found.reads)} models, not {setup.format}.")
    if setup.wants_results and not found.computes:
        raise InputError(f"{name} computes no results. For --mismatch, name a tool that runs the model.")
    return found(replace(setup, env=setup.env.for_tool(setup.tool)))


def rows() -> dict[str, type[Runner]]:
    return {name: row(name) for name in table.BUILT_IN}
