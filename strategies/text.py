"""Strategies for text that can't be taken apart as a program: split sections, braces and lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from strategies.base import Search, Strategy

SPLIT = re.compile(r"// -{5}\s*$")
# The repeats are possessive. Without that, `re` keeps over 100 bytes of state for each character of a string.
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"|//.*')


@dataclass(frozen=True, eq=False)
class Text:
    """A file as lines."""

    lines: tuple[tuple[int, str], ...]  # each with its first line number, which serves as its key

    @staticmethod
    def of(text: str) -> "Text":
        return Text(tuple(enumerate(text.removesuffix("\n").split("\n"))))

    def __str__(self) -> str:
        return "".join(f"{line}\n" for _, line in self.lines)


def _without(text: Text, spans: Sequence[tuple[int, int]], _: None) -> Text | None:
    gone = {number for first, last in spans for number in range(first, last + 1)}
    lines = [(number, line) for number, line in text.lines if number not in gone]
    while lines and (SPLIT.match(lines[0][1]) or not lines[0][1].strip()):
        del lines[0]
    return Text(tuple(lines)) if lines else None


def _sections(text: Text, _: None) -> list[tuple[int, int]]:
    starts = [text.lines[0][0]] + [number for number, line in text.lines[1:] if SPLIT.match(line)]
    ends = [start - 1 for start in starts[1:]] + [text.lines[-1][0]]
    return list(zip(starts, ends, strict=True)) if len(starts) > 1 else []


def _balanced(text: Text, _: None) -> list[tuple[int, int]]:
    """Spans from a line that opens a brace to the line that closes it, outermost first."""
    spans, opened = [], []
    for number, line in text.lines:
        code = _STRING_OR_COMMENT.sub("", line)
        change = code.count("{") - code.count("}")
        opened += [number] * change
        for _closed in range(min(-change, len(opened))):
            spans.append((len(opened), opened.pop(), number))
    return list(dict.fromkeys((first, last) for _, first, last in sorted(spans)))


def _lines(text: Text, _: None) -> list[tuple[int, int]]:
    """Lines that can go without leaving a brace unmatched come first."""
    ends = {number for span in _balanced(text, None) for number in span}
    return [(number, number) for number, _line in text.lines if number not in ends]


def _unwrap(text: Text, spans: Sequence[tuple[int, int]], _: None) -> Text | None:
    return _without(text, [(number, number) for span in spans for number in span], None)


def _without_comments(text: Text, _sites: Sequence[int], _: None) -> Text | None:
    def code(line: str) -> str:
        if SPLIT.match(line):
            return line
        return _STRING_OR_COMMENT.sub(lambda match: match[0] if match[0][0] == '"' else "", line).rstrip()

    lines = tuple((number, kept) for number, line in text.lines if (kept := code(line)))
    return Text(lines) if lines else None


SECTIONS = Strategy("sections", "drop sections of a `// -----` split file", _sections, _without, opening=True)
COMMENTS: Strategy[Text, None] = Strategy(
    "comments", "drop comments and blank lines", lambda *_: [0], _without_comments, Search.WHOLE
)
STRATEGIES: tuple[Strategy[Text, None], ...] = (
    SECTIONS,
    COMMENTS,
    Strategy("braces", "drop text from an opening brace to its closing one", _balanced, _without),
    Strategy("lines", "drop lines", _lines, _without),
    Strategy("unwrap", "drop a pair of braces, and keep what is inside", _balanced, _unwrap, Search.EACH),
)
