"""The compilers' commands within a tool, whether that is a command, a shell line or a built-in one."""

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
    heads = ((words, programs.first_argument(words)) for words in stages)
    return Commands(tuple(reader.parse(words, at, any(map(programs.is_opt, words[:at]))) for words, at in heads))
