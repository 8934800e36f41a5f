"""Cuts ops out of a text. What lost its producer becomes an argument, and what lost its users is returned."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from strategies.base import ReadError
from strategies.custom import headers, types
from strategies.custom import outline as outlines
from strategies.custom.outline import VALUE, Statement, TextOutline, is_function
from strategies.mlir import ports
from strategies.mlir.syntax import VALUE_NAME
from strategies.text import Text

Changes = dict[int, str | None]  # new lines by position
Types = dict[str, str]  # by value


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


def unused_symbols(text: Text, _: None) -> list[int]:
    """Declarations, and what has been emptied."""
    outline = outlines.of(text)
    found = (each for each in outline.statements.values() if is_function(each) and not each.children)
    return [each.id for each in found if not outline.all_users(each)]


def cut(text: Text, ids: Sequence[int], _: None, keeps_constants: bool = False) -> Text | None:
    """An op stays if a result that is still used can't become an argument."""
    outline = outlines.of(text)
    gone = with_inner(outline.statements[id] for id in ids)
    gone |= with_inner(user for each in gone if each.symbol for user in outline.all_users(each))
    arguments: dict[Statement, Types] = {}
    while lost := [each for each in gone if each not in arguments and is_needed(outline, each, gone)]:
        for each in lost:
            if found := as_arguments(outline, each, gone):
                arguments[each] = found
            else:
                gone -= {*with_inner([each]), *each.ancestors()}
    arguments = {each: found for each, found in arguments.items() if each in gone}
    return edited(outline, gone, arguments, keeps_constants=keeps_constants)


def as_arguments(outline: TextOutline, statement: Statement, gone: set[Statement]) -> Types:
    """Its results, unless they can't become arguments."""
    function = open_function(outline, statement)
    return types.of_results(outline, statement) if function and function not in gone else {}


def last_users(text: Text, _: None) -> list[int]:
    """Ops that take a constant with them when they go, though that may be the cause itself."""
    outline = outlines.of(text)
    users = (set(outline.all_users(each)) for each in outline.statements.values() if _is_constant(each))
    only = {user.id for each in users if len(each) == 1 for user in each}
    return [id for id in ops(text, None) if id in only]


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


def unused_arguments(text: Text, _: None) -> list[tuple[int, str]]:
    outline = outlines.of(text)
    return [
        (each.id, name[0])
        for each in outline.statements.values()
        if is_function(each) and each.children and not outline.all_users(each)
        for argument in headers.parts(outline.line(each.first))[1]
        if (name := re.search(VALUE_NAME, argument)) and not outline.is_mentioned(name[0], each.lines[1:])
    ]


def drop_arguments(text: Text, sites: Sequence[tuple[int, str]], _: None) -> Text:
    outline, changes = outlines.of(text), Changes()
    for function in {outline.statements[id] for id, _name in sites}:
        start, arguments, end = headers.parts(outline.line(function.first))
        kept = (a for a in arguments if not any((function.id, name) in sites for name in re.findall(VALUE_NAME, a)))
        changes[function.first] = f"{start}{', '.join(kept)}{end}"
    return applied(text, changes)


def _is_constant(statement: Statement) -> bool:
    return statement.name.endswith(("constant", ".const")) and not statement.children


def with_inner(statements: Iterable[Statement]) -> set[Statement]:
    return {inner for each in statements for inner in (each, *with_inner(each.children))}


def is_needed(outline: TextOutline, statement: Statement, gone: set[Statement]) -> bool:
    users = (user for name in statement.results for user in outline.users(statement, name))
    return any(user not in gone and not _may_change(outline, user) for user in users)


def open_function(outline: TextOutline, statement: Statement) -> Statement | None:
    """The function around it, if nothing calls that."""
    function = next(filter(is_function, statement.ancestors()), None)
    return function if function and not outline.all_users(function) and "(" in outline.code[function.first] else None


def _may_change(outline: TextOutline, statement: Statement) -> bool:
    """Whether it is the one return of a plain function that nothing calls."""
    function = statement.parent
    if statement.name not in ("return", "func.return", "hw.output") or not function:
        return False
    return function is open_function(outline, statement) and sum(each.is_terminator for each in function.children) == 1


def swept(outline: TextOutline, gone: set[Statement], only_constants: bool = False) -> set[Statement]:
    gone = set(gone)
    for each in reversed(outline.statements.values()):
        may_go = _is_constant(each) if only_constants else bool(each.results)
        if may_go and (users := outline.all_users(each)) and gone.issuperset(users):
            gone |= with_inner([each])
    return gone


def edited(
    outline: TextOutline,
    gone: set[Statement],
    arguments: Mapping[Statement, Types],
    returns_orphans: bool = True,
    keeps_constants: bool = False,
) -> Text | None:
    gone = gone if keeps_constants else swept(outline, gone, only_constants=True)
    changes: Changes = dict.fromkeys(n for n, owner in enumerate(outline.owner) if owner in gone)
    try:
        for each, typed in sorted(arguments.items(), key=lambda pair: pair[0].id):
            if (function := open_function(outline, each)) and is_needed(outline, each, gone):
                # A region's own names may be used again in the next.
                names = {value: f"%in{each.id}{f'.{n}' if n else ''}" for n, value in enumerate(typed)}
                changes |= redirected(outline, each, names, changes)
                header = changes.get(function.first) or outline.line(function.first)
                changes[function.first] = headers.with_arguments(header, [(names[v], typed[v]) for v in typed])
        for end in outline.statements.values():
            if end not in gone and end.parent and _may_change(outline, end):
                changes |= _with_results(outline, end, gone, changes, returns_orphans)
    except ReadError:
        return None
    for each in outline.statements.values():  # a private function that lost its callers would be dropped unseen
        if each.symbol and each.children and each not in gone and gone.issuperset(outline.all_users(each) or [each]):
            changes[each.first] = (changes.get(each.first) or outline.line(each.first)).replace(" private @", " @", 1)
    return applied(outline.text, changes)


def _with_results(
    outline: TextOutline, end: Statement, gone: set[Statement], changes: Changes, orphans: bool
) -> Changes:
    function = end.parent
    assert function
    lost = {name for each in function.children if each in gone for name in each.results}
    old = list(zip(outline.operands(end), types.signature(outline, end)[0], strict=False))
    new = [(name, type) for name, type in old if name.partition("#")[0] not in lost]
    new += _orphans(outline, function, gone) if orphans else []
    if new == old:
        return {}
    listed = [type for _, type in new]
    values = f" {', '.join(name for name, _ in new)} : {', '.join(listed)}" if new else ""
    header = headers.with_results(changes.get(function.first) or outline.line(function.first), listed)
    return {function.first: header, end.first: "".join(outline.line(end.first).partition(end.name)[:2]) + values}


def _orphans(outline: TextOutline, holder: Statement, gone: set[Statement]) -> Iterator[tuple[str, str]]:
    for each in holder.children:
        if each in gone:  # a part of its body may stay
            yield from _orphans(outline, each, gone)
        elif (users := outline.all_users(each)) and gone.issuperset(users):
            first = list(types.of_results(outline, each).items())[:1]
            yield from ((name, type) for name, type in first if ports.may_be_output(type))


def renamed(line: str, names: Mapping[str, str]) -> str:
    """`names` may hold `%0#1`, or `%0` for all of its results."""

    def new(found: re.Match[str]) -> str:
        return names[found[1]] + (found[2] or "") if found[1] in names else names.get(found[0], found[0])

    return VALUE.sub(new, line)


def redirected(
    outline: TextOutline, op: Statement, names: Mapping[str, str], earlier: Changes | None = None
) -> Changes:
    """The lines that use its results, with other values."""
    lines = {n for user in outline.all_users(op) for n in user.lines if outline.owner[n] is user}
    now = {n: (earlier or {}).get(n, outline.line(n)) for n in lines}
    return {n: line and renamed(line, names) for n, line in now.items()}


def applied(text: Text, changes: Changes) -> Text:
    lines = ((id, changes.get(n, line)) for n, (id, line) in enumerate(text.lines))
    return Text(tuple((id, line) for id, line in lines if line is not None))


def applied_and_swept(outline: TextOutline, changes: Changes) -> Text | None:
    """Also without the ops that the changes left unused, and what only those need."""
    now = outlines.of(applied(outline.text, changes))
    used = {each.id for each in outline.statements.values() if outline.all_users(each)}
    dead = {each for each in now.statements.values() if each.id in used and each.results and not now.all_users(each)}
    return edited(now, swept(now, with_inner(dead)), {}, returns_orphans=False)
