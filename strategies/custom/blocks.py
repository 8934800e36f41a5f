"""Joins a block to the one before it. A branch to it goes to another block of the region."""

import re
from collections import defaultdict
from collections.abc import Sequence

from strategies.custom import edits, headers
from strategies.custom import outline as outlines
from strategies.custom.outline import Statement, TextOutline
from strategies.mlir import syntax
from strategies.text import Text

_BLOCK = re.compile(r"\^[\w$.-]*\w")


def labels(text: Text, _: None) -> list[int]:
    return [text.lines[end.last + 1][0] for end in _ends_before_labels(outlines.of(text))]


def join(text: Text, ids: Sequence[int], _: None) -> Text | None:
    outline, changes, regions = outlines.of(text), edits.Changes(), defaultdict[range, list[Statement]](list)
    for end in _ends_before_labels(outline):
        regions[end.scope].append(end)
    for ends in regions.values():
        joined = [end for end in ends if text.lines[end.last + 1][0] in ids]
        if joined and not _join(outline, ends, joined, changes):
            return None
    return edits.applied(text, changes)


def _ends_before_labels(outline: TextOutline) -> list[Statement]:
    found = (each for each in outline.statements.values() if each.last + 1 in each.scope)
    return [each for each in found if _BLOCK.match(outline.code[each.last + 1].lstrip())]


def _join(outline: TextOutline, ends: list[Statement], joined: list[Statement], changes: edits.Changes) -> bool:
    """Adds the changes for one region. False if it would be left with no end, or a value with no definition."""
    label = {end: outline.line(end.last + 1).partition("//")[0].strip() for end in ends}
    changes |= dict.fromkeys(n for end in joined for n in (*end.lines, end.last + 1))
    lost = [each.partition(": ")[::2] for end in joined for each in headers.parts(label[end])[1]]
    if lost and (function := edits.open_function(outline, ends[0])):
        changes[function.first] = headers.with_arguments(outline.line(function.first), lost)
    elif lost:
        return False
    assert ends[0].parent
    every = [each for each in ends[0].parent.children if each.scope == ends[0].scope]
    gone = {name for end in joined for name in _BLOCK.findall(label[end])}
    left = [label[end].removesuffix(":") for end in ends if end not in joined and "(" not in label[end]]
    exit = next((each for each in reversed(every) if each.name.endswith("return")), None)
    for end in (each for each in [*ends, every[-1]] if each not in joined):
        if gone.intersection(_BLOCK.findall(outline.code[end.first])) or (len(joined) == len(ends) and exit):
            if not (left or exit):
                return False
            lines = {n: _retargeted(outline.line(n), gone, left[-1]) if left else None for n in end.lines}
            changes |= lines | ({end.first: outline.line(exit.first)} if exit and not left else {})
    return True


def _retargeted(line: str, gone: set[str], target: str) -> str:
    for found in reversed(list(_BLOCK.finditer(line))):
        if found[0] in gone:
            end = syntax.end_of(line, found.end(), ", ")
            line = line[: found.start()] + target + line[end:]
    return line
