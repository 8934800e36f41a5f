"""Finds and removes the variables that a command sets for itself, as in `TOKEN=abc tool {}`.

Their values may be secrets, so a bundle for a maintainer keeps only those that the bug needs. `case.py` tries
the command without each, and `build.py` tells the user of those that stay.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from oracles import placeholders
from oracles.spec import Tool

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=")
# A word of a shell line, an operator such as `|`, or a line break.
_TOKEN = re.compile(rf"{placeholders.SHELL_WORD.pattern}|\n")
_SEPARATORS = ("|", "&", ";", "(", "\n")
# Assignments may follow these words, and their options, as they may start a command.
_PREFIXES = ("env", "export", "sudo", "time", "{", "!", "if", "then", "else", "do")
_OPTIONS_WITH_VALUE = ("-u", "--unset", "-C", "--chdir")


def names(tool: Tool) -> list[str]:
    """The names of the variables that the tool's command or shell lines set, each once."""
    commands: list[Sequence[str]] = [tool.command]
    commands += [_TOKEN.findall(line) for line in (tool.shell, tool.transform) if line]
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
    words = list(_TOKEN.finditer(line))
    # Going backwards keeps the positions of the earlier words valid.
    for index, assigned in reversed(list(_assignments([word.group() for word in words]))):
        if assigned != name or index + 1 == len(words):
            continue
        assignment = words[index]
        following = words[index + 1]
        # An assignment that no program follows stays, since the line might not parse without it.
        if not following.group().startswith((*_SEPARATORS, "<", ">", ")")):
            line = line[: assignment.start()] + line[following.start() :]
    return line


def _assignments(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The index and the variable of each assignment. After a program's name, `A=b` is only an argument."""
    is_before_program = True
    for index, word in enumerate(words):
        assignment = _ASSIGNMENT.match(word)
        if assignment and is_before_program:
            yield index, assignment[1]
        elif word.startswith(_SEPARATORS) or word.rpartition("/")[2] in _PREFIXES:
            is_before_program = True
        elif not word.startswith("-") and not (index and words[index - 1] in _OPTIONS_WITH_VALUE):
            is_before_program = False
