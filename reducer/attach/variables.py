"""The variables that a command sets for itself, as in `TOKEN=abc tool {}`. Their values may be secrets."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from oracles import placeholders
from oracles.spec import Tool

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=")
_SETTERS = ("env", "export")


def names(tool: Tool) -> list[str]:
    commands = [tool.command, *(placeholders.SHELL_WORD.findall(line) for line in (tool.shell, tool.transform) if line)]
    return list(dict.fromkeys(name for words in commands for _, name in _assignments(words)))


def without(tool: Tool, name: str) -> Tool:
    dropped = {place for place, each in _assignments(tool.command) if each == name}
    command = tuple(word for place, word in enumerate(tool.command) if place not in dropped)
    shell, transform = (line and _line_without(line, name) for line in (tool.shell, tool.transform))
    return replace(tool, command=command, shell=shell, transform=transform)


def _line_without(line: str, name: str) -> str:
    """One that the line itself reads stays, since `rm -r "$DIR"/*` is another command without it."""
    if re.search(rf"\$\{{?{name}\b", line):
        return line
    words = list(placeholders.SHELL_WORD.finditer(line))
    for place, each in reversed(list(_assignments([word[0] for word in words]))):
        following = words[place + 1][0] if place + 1 < len(words) else ";"
        is_prefix = following[0] not in "|&;<>()" and "\n" not in line[words[place].end() : words[place + 1].start()]
        if each == name and is_prefix:
            line = line[: words[place].start()] + line[words[place + 1].start() :]
    return line


def _assignments(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The place and the name of each that comes before a command's program."""
    is_before_program = True
    for place, word in enumerate(words):
        assignment = _ASSIGNMENT.match(word)
        if assignment and is_before_program:
            yield place, assignment[1]
        else:
            is_before_program = word.startswith(("|", "&", ";", "(")) or word in _SETTERS
