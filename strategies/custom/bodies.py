"""Replaces an op with the ops of a region that it holds, and a function of another dialect with a plain one."""

import re
from collections.abc import Iterator, Sequence

from strategies.custom import edits, headers, types
from strategies.custom import outline as outlines
from strategies.custom.outline import Statement, TextOutline, is_function
from strategies.mlir.syntax import VALUE_NAME
from strategies.text import Text

Site = tuple[int, int]  # an op, and the first op of a region within it
_SMALL = 30  # ops
_FIRST_VALUE = re.compile(rf"({VALUE_NAME}) = ({VALUE_NAME}(?:#\d+)?)")


def own(text: Text, _: None) -> list[Site]:
    return [(holders[0].id, first.id) for first, holders in _regions(outlines.of(text))]


def deeper(text: Text, _: None) -> list[Site]:
    """Each op around a body may need the next, so that none can go alone."""
    outline = outlines.of(text)
    found = _regions(outline) if outline.ops <= _SMALL else ()
    return [(holder.id, first.id) for first, holders in found for holder in holders[:0:-1]]


def hoist(text: Text, sites: Sequence[Site], _: None) -> Text | None:
    """A region's arguments take their first values, or become the function's. What it yields stands for the results."""
    outline = outlines.of(text)
    holder, first = (outline.statements[id] for id in sites[0])
    assert first.parent
    body = [each for each in first.parent.children if each.scope == first.scope]
    end = body.pop() if body[-1].is_terminator else None
    body += [each for each in (end.children if end else ()) if not each.is_terminator]
    if not body or any(each.is_terminator for each in body):
        return None
    gone = edits.with_inner([holder]) - edits.with_inner(body)
    # Printers use a name again in the next region, where it would now clash.
    later = range(holder.last + 1, holder.scope.stop)
    names = {name: f"%v{each.id}_{n}" for each in body for n, name in enumerate(each.results)}
    names = {name: new for name, new in names.items() if outline.is_mentioned(name, later)}
    starts, arguments = _region_arguments(outline, holder, body, gone)
    names |= starts | {name: f"%in{holder.id}_{n}" for n, name in enumerate(arguments)}
    changes = edits.Changes()
    for each in body:
        extra = _indent(outline.line(each.first)) - _indent(outline.line(holder.first))
        changes |= {n: edits.renamed(outline.line(n), names).removeprefix(" " * extra) for n in each.lines}
    if end:
        changes[end.first] = edits.renamed(outline.line(end.first), names)
    if arguments:
        if not (function := edits.open_function(outline, holder)):
            return None
        added = [(names[name], type) for name, type in arguments.items()]
        changes[function.first] = headers.with_arguments(outline.line(function.first), added)
    if is_yielded := bool(end and first.parent is holder and _yields_results(outline, holder, end)):
        assert end
        given = (edits.renamed(name, names) for name in outline.operands(end))
        changes |= edits.redirected(outline, holder, dict(zip(holder.values, given, strict=True)))
    now = outlines.of(edits.applied(text, changes))
    gone = {now.statements[each.id] for each in gone}
    if is_yielded:
        return edits.edited(now, gone, {}, returns_orphans=False, keeps_constants=True)
    lost = {each: edits.as_arguments(now, each, gone) for each in gone if edits.is_needed(now, each, gone)}
    return edits.edited(now, gone, lost) if all(lost.values()) else None


def housings(text: Text, _: None) -> list[tuple[int, bool]]:
    """A function or a global that nothing names, and whether its body becomes a `func.func`, or stands alone."""
    outline, found = outlines.of(text), []
    for each in outline.statements.values() if outline.ops <= _SMALL else ():
        if is_function(each) and not each.is_frame and each.children[1:] and not outline.all_users(each):
            takes = re.findall(VALUE_NAME, outline.code[each.first])
            if len({inner.scope for inner in each.children}) == 1 and each.children[-1].is_terminator:
                found += [(each.id, True)] if not edits.open_function(outline, each.children[0]) else []
                found += [] if takes else [(each.id, False)]
    return found


def rehouse(text: Text, sites: Sequence[tuple[int, bool]], _: None) -> Text:
    outline = outlines.of(text)
    op, is_function = outline.statements[sites[0][0]], sites[0][1]
    changes: edits.Changes = dict.fromkeys(op.children[-1].lines)
    if is_function:
        indent = " " * _indent(outline.line(op.first))
        changes |= {op.first: f'{indent}func.func @"{op.symbol}"() {{', op.children[-1].first: f"{indent}  return"}
    else:
        changes = {n: outline.line(n).removeprefix("  ") for n in op.lines} | changes | {op.first: None, op.last: None}
    return edits.applied(text, changes)


def _regions(outline: TextOutline) -> Iterator[tuple[Statement, list[Statement]]]:
    """The first op of each, with the ops around it up to its function, the nearest first."""
    for each in outline.statements.values():
        holders = [holder for holder in (each, *each.ancestors()) if not (holder.is_frame or holder.symbol)]
        if each.children and holders[:1] == [each]:
            firsts = {inner.scope: inner for inner in reversed(each.children)}
            if movable := [holder for holder in holders if not holder.is_terminator]:
                yield from ((first, movable) for first in reversed(firsts.values()))


def _region_arguments(
    outline: TextOutline, holder: Statement, body: list[Statement], gone: set[Statement]
) -> tuple[dict[str, str], dict[str, str]]:
    """Of those that the body uses or yields: the ones with a first value, and the others with their types."""
    around = list(holder.ancestors())
    outer = {name for each in around for inner in each.children for name in inner.results}
    outer.update(name for n in range(holder.first) if outline.owner[n] in around for name in outline.names_at(n))
    outer.update(name for each in gone if body[0].first in each.scope for name in each.results)
    starts, typed = dict[str, str](), dict[str, str]()
    for n in range(holder.first, body[0].first):
        if (owner := outline.owner[n]) and owner in body[0].ancestors():
            line = outline.line(n).partition(" = ")[2] if n == owner.first and owner.results else outline.line(n)
            starts |= dict(_FIRST_VALUE.findall(line))
            typed |= headers.argument_types(line)
    starts = {name: starts.get(value, value) for name, value in starts.items()}
    used = [name for name in typed if outline.is_mentioned(name, body[0].scope[body[0].first - body[0].scope.start :])]
    return starts, {name: typed[name] for name in used if name not in outer and name not in starts}


def _yields_results(outline: TextOutline, holder: Statement, end: Statement) -> bool:
    yielded, given = types.signature(outline, end)[0], types.signature(outline, holder)[1]
    is_as_many = bool(holder.values) and len(outline.operands(end)) == len(holder.values)
    return is_as_many and (not (yielded and given) or yielded == given)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
