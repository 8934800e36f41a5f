"""Reads and replaces a tool's stages: the compiler commands that it runs, each as a list of words.

This works alike for a command, a shell line and a built-in tool, so that flags and passes can be changed in any.
"""

from collections.abc import Sequence

from oracles import programs
from oracles.spec import Tool
from oracles.tools import lookup as tools
from strategies.command import reader
from strategies.command.table import Commands


def of(tool: Tool) -> list[list[str]]:
    return tools.of(tool).stages(tool)


def replaced(tool: Tool, stages: Sequence[Sequence[str]]) -> Tool:
    return tools.of(tool).with_stages(tool, stages)


def parsed(stages: Sequence[Sequence[str]]) -> Commands:
    """The stages as trees of flags and passes, from which parts can be removed."""
    trees = []
    for words in stages:
        first_argument = programs.first_argument(words)
        trees.append(reader.parse(words, first_argument, runs_opt_tool(words[:first_argument])))
    return Commands(tuple(trees))


def runs_opt_tool(words: Sequence[str]) -> bool:
    """Whether this stage starts a `*-opt` program, whose flags name passes."""
    return any(programs.is_opt(word) for word in words)


def has_opt_tool(tool: Tool) -> bool:
    return any(runs_opt_tool(words) for words in of(tool))
