"""Takes out of a text what is the owner's or is not needed: locations, aliases, attributes, weights and names."""

import re
from collections.abc import Callable, Sequence

from strategies.base import ReadError
from strategies.custom import edits
from strategies.custom import outline as outlines
from strategies.custom.outline import SYMBOL, VALUE
from strategies.mlir import origins, syntax
from strategies.text import Text

_ALIAS = re.compile(r"([#!][\w$.-]+) *= ")
_DICTIONARY = re.compile(rf"{syntax.STRING}|(?: attributes)? (\{{)(?=[\w\"][^\n]*\}})")
_MODULE_NAME = re.compile(rf"(?<=module) @(?:{syntax.STRING}|[\w$.-]+)")
_LARGE_CONSTANT = re.compile(r"dense<(?:\"0x\w{16,}\"|\[[^<>]{60,}\])>(?= : \w+<(?:[\d?]+x)*(\w+))")


def everything(_text: Text, _: None) -> list[int]:
    return [0]


def without_locations(text: Text, _sites: Sequence[int], _: None) -> Text | None:
    try:
        lines = origins.without_locations(str(text)).split("\n")
    except ReadError:
        return None
    kept = ((id, re.sub(r" +(?=[,)]|$)", "", line)) for (id, _line), line in zip(text.lines, lines, strict=False))
    return Text(tuple((id, line) for id, line in kept if line))


def without_unused_aliases(text: Text, _sites: Sequence[int], _: None) -> Text:
    lines, used = list[tuple[int, str]](), set[str]()
    defined = [(id, line, _ALIAS.match(line)) for id, line in text.lines]
    for id, line, alias in sorted(defined, key=lambda each: (bool(each[2]), -each[0])):  # users come first
        if not alias or alias[1] in used:
            lines.append((id, line))
            used.update(re.findall(r"[#!][\w$.-]*\w", line))
    return Text(tuple(sorted(lines)))


def dictionaries(text: Text, _: None) -> list[tuple[int, str]]:
    """Of attributes, each by its line and its text."""
    found = []
    for id, line in text.lines:
        for start in () if _ALIAS.match(line) else filter(lambda match: match[1], _DICTIONARY.finditer(line)):
            try:
                found.append((id, line[start.start() : syntax.end_of_group(line, start.start(1))]))
            except ReadError:
                break
    return list(dict.fromkeys(found))


def drop_dictionaries(text: Text, sites: Sequence[tuple[int, str]], _: None) -> Text:
    lines = dict(text.lines)
    for id, dictionary in sites:
        lines[id] = lines[id].replace(dictionary, "")
    return Text(tuple(lines.items()))


def with_splats(text: Text, _sites: Sequence[int], _: None) -> Text:
    def splat(found: re.Match[str]) -> str:
        return f"dense<{'true' if found[1] == 'i1' else '1.0' if 'f' in found[1] else '1'}>"

    return _each_line(text, lambda line: _LARGE_CONSTANT.sub(splat, line))


def with_plain_names(text: Text, _sites: Sequence[int], _: None) -> Text:
    """A function without a body is named for something outside the file."""
    outline = outlines.of(text)
    labels = (each for each in outline.statements.values() if each.name == "module" and not outline.all_users(each))
    text = edits.applied(text, {each.first: _MODULE_NAME.sub("", outline.line(each.first), 1) for each in labels})
    own = [each.symbol for each in outlines.of(text).statements.values() if each.children and each.symbol != "main"]
    symbols = {name: f"@f{n or ''}" for n, name in enumerate(dict.fromkeys(filter(None, own)))}
    values: dict[str, str] = {}

    def value(found: re.Match[str]) -> str:
        return values.setdefault(found[1], f"%{len(values)}") + (found[2] or "") if found[1] else found[0]

    def symbol(found: re.Match[str]) -> str:
        return symbols.get((found[1] or "").strip('"'), found[0])

    return _each_line(text, lambda line: SYMBOL.sub(symbol, VALUE.sub(value, line)))


def _each_line(text: Text, change: Callable[[str], str]) -> Text:
    return Text(tuple((id, change(line)) for id, line in text.lines))
