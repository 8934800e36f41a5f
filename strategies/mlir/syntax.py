"""Finds the ends of types and attributes by their brackets, without knowing what they mean."""

import re
from functools import cache

from strategies.base import ReadError

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
VALUE_NAME = r"%[\w$.-]*\w"
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}


@cache
def _marks(stops: str) -> re.Pattern[str]:
    return re.compile(rf"{STRING}|->|[<>]=|[\"()\[\]{{}}<>{re.escape(stops)}]")


def end_of(text: str, start: int, stops: str = ",") -> int:
    """Where an item ends: at one of `stops` outside all brackets, or at a bracket that it did not open."""
    expected: list[str] = []
    for match in _marks(stops).finditer(text, start):
        mark = match[0]
        if mark in _CLOSER:
            expected.append(_CLOSER[mark])
        elif expected and mark[0] == expected[-1]:
            expected.pop()
        elif mark == '"':
            raise ReadError("a string does not end")
        elif len(mark) == 1 and not expected:
            return match.start()
        elif mark in ")]}":
            raise ReadError(f"'{mark}' stands where '{expected[-1]}' should")
    if expected:
        raise ReadError(f"the text ends before a closing '{expected[-1]}'")
    return len(text)


def end_of_group(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    end = end_of(text, start + 1, "")
    if text[end : end + 1] != _CLOSER[text[start]]:
        raise ReadError(f"'{text[start]}' is not closed")
    return end + 1


def split(text: str) -> list[str]:
    """The items of a comma-separated list, given without its brackets."""
    items, start = [], 0
    while start < len(text):
        end = end_of(text, start)
        items.append(text[start:end].strip())
        start = end + 1
    return [item for item in items if item]


def function_type(inputs: list[str], results: list[str]) -> str:
    bare = len(results) == 1 and not results[0].startswith("(")
    return f"({', '.join(inputs)}) -> " + (results[0] if bare else f"({', '.join(results)})")
