"""Holds MLIR in custom syntax as text, for files that no `*-opt` tool can read.

Ops are found line by line, with no knowledge of their dialects. The strategies count lines from 0. The id of an op is
its line in the user's file as editors count it, from 1.
"""

import re
from dataclasses import replace
from functools import partial

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids
from reducer.formats.text import TextFormat
from strategies.cause import Cut
from strategies.custom import edits, outline, table
from strategies.text import Text


class CustomFormat(TextFormat):
    """Text whose strategies remove whole ops, and whose size is counted in ops."""

    def __init__(self, caveat: str, suffix: str) -> None:
        super().__init__(caveat, table.STRATEGIES, suffix)

    def candidate(self, program: Text) -> Candidate:
        plain = super().candidate(program)
        found = outline.of(program)
        skeleton = found.ops, len(found.statements)
        size = (*skeleton, plain.bytes)
        return replace(plain, ops=found.ops, size=size, skeleton=skeleton, names=partial(names_in, program))

    def causes(self, start: Candidate) -> Causes:
        return _CustomCauses(start.program)


def names_in(text: Text) -> frozenset[str]:
    """The names of the symbols that the text defines, and the strings in its locations."""
    located = (name for _, line in text.lines if "loc(" in line for name in re.findall(r'loc\("([^"]+)"', line))
    return frozenset({*(each.symbol for each in outline.of(text).statements.values()), *located} - {""})


def describe(text: Text, ids: Ids) -> list[str]:
    return [f"{each.name}, at line {id + 1}" for id, each in outline.of(text).statements.items() if id + 1 in ids]


class _CustomCauses(Causes):
    """With no types to go by, ops are alike if they have one name."""

    def __init__(self, original: Text) -> None:
        self._original = original
        self._statements = outline.of(original).statements

    def essential(self, program: Text) -> Ids:
        return frozenset(id + 1 for id in edits.ops(program, None))

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids:
        return frozenset()

    def is_faithful(self, program: Text, ids: Ids | None = None) -> bool:
        return True

    def alike(self, ids: Ids) -> Ids:
        names = {self._statements[id - 1].name for id in ids}
        return frozenset(id + 1 for id, each in self._statements.items() if each.name in names)

    of_kind = alike

    def users(self) -> dict[int, list[int]]:
        return {}

    def cut(self, ids: Ids) -> Cut[Text]:
        rest = edits.cut(self._original, [id - 1 for id in ids], None)
        are_all_gone = rest and ids.isdisjoint(id + 1 for id in outline.of(rest).statements)
        return Cut(rest, "") if are_all_gone else Cut(None, "the type of a result can't be read from the text")
