"""A command as a tree of parts. A smaller command is the same tree with some of its parts left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum


class PartKind(Enum):
    """What a part of a command is."""

    FIXED = "words that always stay"
    FLAG = "a flag, or a pass that is given as one"
    PIPELINE = "a flag whose value is a pipeline"
    NEST = "an op's name, with the passes that run on such ops"
    PASS = "a pass in a pipeline"
    OPTION = "an option of a pass"


@dataclass(frozen=True, eq=False)
class CommandPart:
    """Compared by identity, since a pipeline may hold one pass twice."""

    kind: PartKind
    words: tuple[str, ...]
    children: tuple["CommandPart", ...] = ()

    @property
    def name(self) -> str:
        return self.words[0].lstrip("-").partition("=")[0]


Gone = frozenset[CommandPart]


def walk(parts: Sequence[CommandPart], gone: Gone = frozenset()) -> Iterator[CommandPart]:
    for part in parts:
        if part not in gone:
            yield part
            yield from walk(part.children, gone)


def words(parts: Sequence[CommandPart], gone: Gone = frozenset()) -> list[str]:
    return [word for part in parts if part not in gone for word in _words(part, gone)]


def text(part: CommandPart, gone: Gone = frozenset()) -> str:
    """A piece of a pipeline. A nest that has lost all its passes is empty."""
    inner = _inner(part, gone)
    if part.kind is PartKind.NEST:
        return f"{part.words[0]}({','.join(inner)})" if inner else ""
    return f"{part.words[0]}{{{' '.join(inner)}}}" if inner else part.words[0]


def with_option(parts: Sequence[CommandPart], passes: Gone, option: str) -> tuple[CommandPart, ...]:
    """The tree with one more option for each of `passes`."""

    def changed(part: CommandPart) -> CommandPart:
        if part not in passes and passes.isdisjoint(walk(part.children)):
            return part
        added = (CommandPart(PartKind.OPTION, (option,)),) if part in passes else ()
        part = replace(part, children=(*map(changed, part.children), *added))
        return replace(part, words=tuple(_spelled(part, frozenset()))) if part.words[0].startswith("-") else part

    return tuple(map(changed, parts))


def _inner(part: CommandPart, gone: Gone) -> list[str]:
    return [piece for child in part.children if child not in gone and (piece := text(child, gone))]


def _words(part: CommandPart, gone: Gone) -> list[str]:
    return list(part.words) if gone.isdisjoint(walk(part.children)) else _spelled(part, gone)


def _spelled(part: CommandPart, gone: Gone) -> list[str]:
    flag, inner = part.words[0].partition("=")[0], _inner(part, gone)
    if part.kind is PartKind.PIPELINE:
        return [f"{flag}={','.join(inner)}"] if inner else []
    return [f"{flag}={' '.join(inner)}" if inner else flag]
