"""Finds and removes the variables that a command sets for itself, as in `TOKEN=abc tool {}`.

Their values may be secrets, so a bundle keeps only those that the bug needs.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from oracles import placeholders
from oracles.spec import Tool

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=")
_SETTERS = ("env", "export")


def names(tool: Tool) -> list[str]:
    """The names of the variables that the tool's command or shell lines set, each once."""
    commands: list[Sequence[str]] = [tool.command]
    commands += [placeholders.SHELL_WORD.findall(line) for line in (tool.shell, tool.transform) if line]
    return list(dict.fromkeys(name for words in commands for _, name in _assignments(words)))


def without(tool: Tool, name: str) -> Tool:
    """The tool without its assignments to this variable, as far as they can safely be removed."""
    dropped = {index for index, assigned in _assignments(tool.command) if assigned == name}
    return replace(
        tool,
        command=tuple(word for index, word in enumerate(tool.command) if index not in dropped),
        shell=tool.shell and _line_without(tool.shell, name),
        transform=tool.transform and _line_without(tool.transform, name),
    )


def _line_without(line: str, name: str) -> str:
    # A variable that the line itself reads has to stay: `rm -r "$DIR"/*` is another command without it.
    if re.search(rf"\$\{{?{name}\b", line):
        return line
    words = list(placeholders.SHELL_WORD.finditer(line))
    # Going backwards keeps the positions of the earlier words valid.
    for index, assigned in reversed(list(_assignments([word[0] for word in words]))):
        if assigned != name or index + 1 == len(words):
            continue
        assignment = words[index]
        following = words[index + 1]
        is_whole_command = following[0][0] in "|&;<>()" or "\n" in line[assignment.end() : following.start()]
        if not is_whole_command:
            line = line[: assignment.start()] + line[following.start() :]
    return line


def _assignments(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The index and the variable of each assignment. After a program's name, `A=b` is only an argument."""
    is_before_program = True
    for index, word in enumerate(words):
        assignment = _ASSIGNMENT.match(word)
        if assignment and is_before_program:
            yield index, assignment[1]
        else:
            is_before_program = word.startswith(("|", "&", ";", "(")) or word in _SETTERS
