"""Cuts ops out of a text. What lost its producer becomes an argument, and what lost its users is returned."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from strategies.base import ReadError
from strategies.custom import outline as outlines
from strategies.custom import types
from strategies.custom.outline import VALUE, Outline, Statement, is_function
from strategies.mlir import syntax
from strategies.text import Text

Changes = dict[int, str | None]  # new lines by position


def ops(text: Text, _: None) -> list[int]:
    """Not the constants in use, which go with their users."""
    outline = outlines.of(text)
    return [
        each.id
        for each in outline.statements.values()
        if not (each.is_frame or each.is_terminator or each.symbol or (_is_constant(each) and outline.all_users(each)))
    ]


def constants(text: Text, _: None) -> list[int]:
    return [each.id for each in outlines.of(text).statements.values() if _is_constant(each)]


def symbols(text: Text, _: None) -> list[int]:
    found = [each for each in outlines.of(text).statements.values() if is_function(each)]
    return [each.id for each in found] if found[1:] else []


def cut(text: Text, ids: Sequence[int], _: None) -> Text | None:
    """An op stays if a result that is still used can't become an argument."""
    outline = outlines.of(text)
    gone = with_inner(outline.statements[id] for id in ids)
    gone |= with_inner(user for each in gone if each.symbol for user in outline.all_users(each))
    arguments: dict[Statement, str] = {}
    while lost := [each for each in gone if each not in arguments and _is_needed(outline, each, gone)]:
        for each in lost:
            function, type = open_function(outline, each), types.of_result(outline, each)
            if function and type and function not in gone:
                arguments[each] = type
            else:
                gone -= {*with_inner([each]), *each.ancestors()}
    return edited(outline, gone, {each: type for each, type in arguments.items() if each in gone})


def with_users(text: Text, ids: Sequence[int], _: None) -> Text | None:
    """Also all that uses them, which needs no type; and what then has no user."""
    outline = outlines.of(text)
    gone, stack = set[Statement](), [outline.statements[id] for id in ids]
    while stack:
        if (each := stack.pop()).is_terminator and each.parent not in gone and not _may_change(outline, each):
            stack += [each.parent] if each.parent and not is_function(each.parent) else []
        elif each not in gone and not (each.is_terminator and each.parent not in gone):
            gone.add(each)
            stack += [*each.children, *outline.all_users(each)]
    return edited(outline, swept(outline, gone), {}, returns_orphans=False)


def bodies(text: Text, _: None) -> list[tuple[int, int]]:
    """An op, and the first line of one of its regions."""
    found = (each for each in outlines.of(text).statements.values() if not (each.is_frame or each.symbol))
    return list(dict.fromkeys((each.id, inner.scope.start - each.first) for each in found for inner in each.children))


def hoist(text: Text, sites: Sequence[tuple[int, int]], _: None) -> Text | None:
    """A region's arguments take their first values, or become the function's."""
    outline = outlines.of(text)
    holder = outline.statements[sites[0][0]]
    inner = [each for each in holder.children if each.scope.start - holder.first == sites[0][1]]
    if not inner:
        return None
    end = inner.pop() if inner[-1].is_terminator else None
    header = outline.line(holder.first).partition(" = ")[2] if holder.results else outline.line(holder.first)
    starts = dict(re.findall(r"(%[\w$.-]+) = (%[\w$.#-]+)", header))
    given = [starts.get(name, name) for name in outline.operands(end)] if end else []
    numbered = [f"{name}#{n}" for name in holder.results for n in range(len(given))]
    names = holder.results if len(holder.results) == len(given) else numbered
    kept = {n for each in inner for n in each.lines}
    changes: Changes = {n: _renamed(outline.line(n), starts) if n in kept else None for n in holder.lines}
    changes |= redirected(outline, holder, dict(zip(names, given, strict=False)))
    label = outline.line(holder.first + sites[0][1]).strip()
    if label.startswith("^") and "(" in label and (function := open_function(outline, holder)):
        added = syntax.split(label[label.index("(") + 1 : label.rindex(")")])
        changes[function.first] = _with_arguments(outline.line(function.first), added)
    return applied(text, changes)


def unused_arguments(text: Text, _: None) -> list[tuple[int, str]]:
    outline = outlines.of(text)
    return [
        (each.id, name[0])
        for each in outline.statements.values()
        if is_function(each) and each.children and not outline.all_users(each)
        for argument in _arguments(outline.line(each.first))[1]
        if (name := re.search(r"%[\w$.-]+", argument)) and not outline.is_mentioned(name[0], each.lines[1:])
    ]


def drop_arguments(text: Text, sites: Sequence[tuple[int, str]], _: None) -> Text:
    outline, changes = outlines.of(text), Changes()
    for function in {outline.statements[id] for id, _name in sites}:
        start, arguments, end = _arguments(outline.line(function.first))
        kept = (a for a in arguments if not any((function.id, name) in sites for name in re.findall(r"%[\w$.-]+", a)))
        changes[function.first] = f"{start}{', '.join(kept)}{end}"
    return applied(text, changes)


def _is_constant(statement: Statement) -> bool:
    return statement.name.endswith(("constant", ".const")) and not statement.children


def with_inner(statements: Iterable[Statement]) -> set[Statement]:
    return {inner for each in statements for inner in (each, *with_inner(each.children))}


def _is_needed(outline: Outline, statement: Statement, gone: set[Statement]) -> bool:
    users = (user for name in statement.results for user in outline.users(statement, name))
    return any(user not in gone and not _may_change(outline, user) for user in users)


def open_function(outline: Outline, statement: Statement) -> Statement | None:
    """The function around it, if nothing calls that."""
    function = next(filter(is_function, statement.ancestors()), None)
    return function if function and not outline.all_users(function) and "(" in outline.code[function.first] else None


def _may_change(outline: Outline, statement: Statement) -> bool:
    """Whether it is the one return of a plain function that nothing calls."""
    function = statement.parent
    if statement.name not in ("return", "func.return") or not function:
        return False
    return function is open_function(outline, statement) and sum(each.is_terminator for each in function.children) == 1


def swept(outline: Outline, gone: set[Statement], only_constants: bool = False) -> set[Statement]:
    gone = set(gone)
    for each in reversed(outline.statements.values()):
        may_go = _is_constant(each) if only_constants else bool(each.results)
        if may_go and (users := outline.all_users(each)) and gone.issuperset(users):
            gone |= with_inner([each])
    return gone


def edited(
    outline: Outline, gone: set[Statement], arguments: Mapping[Statement, str], returns_orphans: bool = True
) -> Text | None:
    gone = swept(outline, gone, only_constants=True)
    changes: Changes = dict.fromkeys(n for each in gone for n in each.lines)
    try:
        for each, type in sorted(arguments.items(), key=lambda pair: pair[0].id):
            if (function := open_function(outline, each)) and _is_needed(outline, each, gone):
                name = f"%in{each.id}"  # a region's own names may be used again in the next
                changes |= redirected(outline, each, {each.results[0]: name}, changes)
                header = changes.get(function.first) or outline.line(function.first)
                changes[function.first] = _with_arguments(header, [f"{name}: {type}"])
        for end in outline.statements.values():
            if end not in gone and end.parent and _may_change(outline, end):
                changes |= _with_results(outline, end, gone, changes, returns_orphans)
    except ReadError:
        return None
    for each in outline.statements.values():  # a private function that lost its callers would be dropped unseen
        if each.symbol and each.children and each not in gone and gone.issuperset(outline.all_users(each) or [each]):
            changes[each.first] = (changes.get(each.first) or outline.line(each.first)).replace(" private @", " @", 1)
    return applied(outline.text, changes)


def _with_results(outline: Outline, end: Statement, gone: set[Statement], changes: Changes, orphans: bool) -> Changes:
    function = end.parent
    assert function
    lost = {name for each in function.children if each in gone for name in each.results}
    old = list(zip(outline.operands(end), types.signature(outline, end)[0], strict=False))
    new = [(name, type) for name, type in old if name.partition("#")[0] not in lost]
    new += _orphans(outline, function, gone) if orphans else []
    if new == old:
        return {}
    start, arguments, rest = _arguments(changes.get(function.first) or outline.line(function.first))
    listed, attributes = ", ".join(type for _, type in new), "".join(rest.partition(" attributes ")[1:]) or " {"
    values = f" {', '.join(name for name, _ in new)} : {listed}" if new else ""
    header = f"{start}{', '.join(arguments)}){f' -> ({listed})' if new else ''}{attributes}"
    return {function.first: header, end.first: outline.line(end.first).partition("return")[0] + f"return{values}"}


def _orphans(outline: Outline, function: Statement, gone: set[Statement]) -> Iterator[tuple[str, str]]:
    for each in function.children:
        is_orphan = each not in gone and (users := outline.all_users(each)) and gone.issuperset(users)
        if is_orphan and (type := types.of_result(outline, each)):
            yield each.results[0], type


def _arguments(header: str) -> tuple[str, list[str], str]:
    """What comes before them, with the bracket; each of them; and the rest."""
    try:
        start = header.index("(", max(header.find("@"), 0))
        end = syntax.end_of_group(header, start) - 1
        return header[: start + 1], syntax.split(header[start + 1 : end]), header[end:]
    except (ValueError, ReadError):
        return header, [], ""


def _with_arguments(header: str, added: Sequence[str]) -> str:
    """A hardware module's ports have directions."""
    start, arguments, end = _arguments(header)
    direction = "in " if any(each.startswith(("in ", "out ")) for each in arguments) else ""
    return f"{start}{', '.join([*arguments, *(direction + each for each in added)])}{end}"


def _renamed(line: str, names: Mapping[str, str]) -> str:
    return VALUE.sub(lambda found: names.get(found[0], found[0]), line)


def redirected(outline: Outline, op: Statement, names: Mapping[str, str], earlier: Changes | None = None) -> Changes:
    """The lines that use its results, with other values."""
    lines = {n for user in outline.all_users(op) for n in user.lines if outline.owner[n] is user}
    now = {n: (earlier or {}).get(n, outline.line(n)) for n in lines}
    return {n: line and _renamed(line, names) for n, line in now.items()}


def applied(text: Text, changes: Changes) -> Text:
    lines = ((id, changes.get(n, line)) for n, (id, line) in enumerate(text.lines))
    return Text(tuple((id, line) for id, line in lines if line is not None))
