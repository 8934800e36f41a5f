"""Reads MLIR's textual pass pipelines, such as `builtin.module(cse,func.func(canonicalize{top-down=0}))`."""

import re

from strategies.base import ReadError
from strategies.command.parts import CommandPart, PartKind

_ELEMENT = re.compile(r"([\w.$:-]+)\s*(?:\((.*)\)|\{(.*)\})?", re.DOTALL)
_CLOSERS = {"(": ")", "{": "}", "[": "]"}


def parse(pipeline: str) -> tuple[CommandPart, ...]:
    parts = []
    for piece in _split(pipeline, ","):
        if not (element := _ELEMENT.fullmatch(piece)):
            raise ReadError(f"{piece} is not a pass")
        name, nested, given = element.groups()
        if nested is None:
            parts.append(CommandPart(PartKind.PASS, (name,), options(given or "")))
        else:
            parts.append(CommandPart(PartKind.NEST, (name,), parse(nested)))
    return tuple(parts)


def options(text: str) -> tuple[CommandPart, ...]:
    return tuple(CommandPart(PartKind.OPTION, (option,)) for option in _split(text, " \t\n"))


def _split(text: str, separators: str) -> list[str]:
    """At separators outside all brackets and quotes."""
    pieces, awaited = [""], list[str]()
    for char in text:
        if awaited and char == awaited[-1]:
            awaited.pop()
        elif awaited and awaited[-1] in "'\"":
            pass
        elif char in "({['\"":
            awaited.append(_CLOSERS.get(char, char))
        elif char in ")}]":
            raise ReadError(f"nothing opens the {char} in {text}")
        elif not awaited and char in separators:
            pieces.append("")
            continue
        pieces[-1] += char
    if awaited:
        raise ReadError(f"a {awaited[-1]} is missing from {text}")
    return [piece.strip() for piece in pieces if piece.strip()]
