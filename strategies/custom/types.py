"""Reads a value's type off the op that gives it, or one that takes it. A wrong guess is only a parse error."""

import re

from strategies.base import ReadError
from strategies.custom.outline import Statement, TextOutline
from strategies.mlir import origins, syntax

_COMPARES = re.compile(r"\.[if]?cmp\w*$")
_POINTEE = re.compile(r"!\w+\.(?:ptr|ref)<(.*)>")


def of_results(outline: TextOutline, statement: Statement) -> dict[str, str]:
    """By value. Nothing unless each has one."""
    taken, given = signature(outline, statement)
    if len(statement.values) == 1:
        return {statement.values[0]: only} if (only := of_result(outline, statement)) else {}
    listed = given or (taken if statement.children else [])  # a loop's results are what it carries
    return dict(zip(statement.values, listed, strict=True)) if len(listed) == len(statement.values) else {}


def guesses(outline: TextOutline, statement: Statement) -> list[str]:
    """The types that an op's one result may have, the likeliest first."""
    found = [of_result(outline, statement) or "", *signature(outline, statement)[0][:1]]
    for user in outline.all_users(statement):
        listed = signature(outline, user)[0]
        found += listed if len(listed) != len(outline.operands(user)) or len(listed) == 1 else ()
        found += [_element(each, is_whole=False) for each in listed[:1]]
    return list(dict.fromkeys(each for each in found if each and each[0] != "<"))


def of_result(outline: TextOutline, statement: Statement) -> str | None:
    """Of an op with one result."""
    listed, given = signature(outline, statement)
    if given or len(statement.values) != 1:
        return given[0] if len(given) == len(statement.values) == 1 else None
    if len(listed) == 1 and not (outline.operands(statement) or listed[0].startswith("<")):
        return listed[0]  # a user may list its types in another order than its operands
    for user in outline.users(statement, name := statement.results[0]):
        (taken, gives), operands = signature(outline, user), outline.operands(user)
        if name in operands and len(taken) == len(operands) and (gives or taken[1:] or user.is_terminator):
            return taken[operands.index(name)]
    if not listed:
        return "i1" if re.search(r"constant (?:true|false)\b", outline.line(statement.first)) else None
    if _COMPARES.search(statement.name):
        return re.sub(r"(?<=x)[a-z]+\d+(?=[,>])|^[^<]*$", "i1", listed[0])
    if statement.name.endswith(("load", ".extract")):
        return _element(listed[0], is_whole=statement.name.startswith("tt."))
    type = listed[-1 if statement.name.endswith("select") else 0]
    return None if type.startswith("<") else type  # printed without its name


def signature(outline: TextOutline, statement: Statement) -> tuple[list[str], list[str]]:
    """The types that an op lists last, and those after its `->` or `to`."""
    for position in dict.fromkeys([statement.last, statement.first]):
        try:
            line = origins.without_locations(outline.line(position)).strip().lstrip("})").removesuffix("{")
            parts = _split(line, " : ")
            arrow = _split(parts[-1], " to " if parts[1:] and " -> " not in parts[-1] else " -> ")
            if parts[1:] or arrow[1:]:
                return _listed(arrow[0]) if parts[1:] else [], _listed(arrow[-1]) if arrow[1:] else []
        except ReadError:
            continue
    return [], []


def _split(text: str, mark: str) -> list[str]:
    """At each mark outside all brackets."""
    parts, start, at = [], 0, 0
    while (at := syntax.end_of(text, at, " ")) < len(text):
        if text.startswith(mark, at):
            parts.append(text[start:at])
            start = at + len(mark)
        at += 1
    return [*parts, text[start:]]


def _listed(text: str) -> list[str]:
    text = _split(text.strip(), " attributes ")[0]
    is_list = text.startswith("(") and syntax.end_of_group(text, 0) == len(text)
    return [re.sub(r"^\w+: ", "", each) for each in syntax.split(text[1:-1] if is_list else text)]  # ports have names


def _element(type: str, is_whole: bool) -> str:
    """What a load gives. One of whole tensors of pointers keeps the shape."""
    if is_whole:
        return re.sub(r"!\w+\.ptr<([^<>]*)>", r"\1", type)
    found = _POINTEE.fullmatch(type) or re.fullmatch(r"\w+<(?:[\d?]+x)*([^,]*?)(?:,.*)?>", type)
    return found[1] if found else type
