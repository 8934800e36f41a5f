"""A shell line as the stages of a pipe or `&&` chain."""

from dataclasses import dataclass

from oracles.placeholders import SHELL_WORD

_JOINS = ("|", "&&")


@dataclass(frozen=True)
class Link:
    """One stage."""

    text: str
    before: str  # the line up to the join before it
    upto: str  # the line up to its own end
    is_piped: bool  # it reads what the one before prints


def links(line: str) -> list[Link]:
    """Nothing for a line that has any other structure, since its parts may not run on their own."""
    found, start, end, join, depth = list[Link](), 0, 0, "", 0
    for word in SHELL_WORD.finditer(line):
        if word[0][0] not in "|&;<>()":
            continue
        if not depth and word[0] in _JOINS:
            found.append(
                Link(line[start : word.start()].strip(" \t\n\\"), line[:end], line[: word.start()], join == "|")
            )
            start, end, join = word.end(), word.start(), word[0]
        elif not depth and word[0] in (";", "||", "&", "|&"):
            return []
        depth += word[0].count("(") - word[0].count(")")
    found.append(Link(line[start:].strip(" \t\n\\"), line[:end], line, join == "|"))
    return found
