"""Gives an op's users another value, and sweeps away all that only fed the op. Those that free the most come first.

A kernel shows its bug only along a path that ends in a side effect, which a cut through the graph would break.
"""

import itertools
from collections.abc import Sequence

from strategies.custom import edits, headers, types
from strategies.custom import outline as outlines
from strategies.custom.outline import Statement, TextOutline, is_function
from strategies.mlir.types import change_of_shape, reshaped
from strategies.text import Text

_MOST_STAND_INS, _MOST_GUESSES, _FEEDERS_OF_A_SIZE = 2, 3, 3
_SMALL = 30  # ops
_MOST_RANKED, _SAMPLE = 400, 40  # ops. The ranking takes quadratic time, so a larger program has a sample ranked


def feeders(text: Text, _: None) -> list[int]:
    """Ops that take others along. A few stand for all that take about as many, so a long chain costs few tries."""
    outline = outlines.of(text)
    used = [each for each in outline.statements.values() if each.results and outline.all_users(each)]
    step = 1 if len(used) <= _MOST_RANKED else len(used) // _SAMPLE
    freed = {each: _freed(outline, each) for each in used[::step]}
    ranked = sorted((each for each in freed if freed[each] > 2), key=lambda each: -freed[each])
    classes = itertools.groupby(ranked, lambda each: freed[each].bit_length())
    return [each.id for _, alike in classes for each in itertools.islice(alike, _FEEDERS_OF_A_SIZE)]


def to_argument(text: Text, ids: Sequence[int], _: None) -> Text | None:
    outline = outlines.of(text)
    op = outline.statements[ids[0]]
    return _cut_off(outline, op, edits.as_arguments(outline, op, set()))


def guessed_types(text: Text, _: None) -> list[tuple[int, str]]:
    """Ops that are still there, perhaps since the type of their result was misread, or not read at all."""
    outline = outlines.of(text)
    found = outline.statements.values() if outline.ops <= _SMALL else ()
    used = (each for each in found if len(each.values) == 1 and edits.is_needed(outline, each, set()))
    return [(each.id, type) for each in used for type in types.guesses(outline, each)[:_MOST_GUESSES]]


def to_argument_of_type(text: Text, sites: Sequence[tuple[int, str]], _: None) -> Text | None:
    outline = outlines.of(text)
    op = outline.statements[sites[0][0]]
    return _cut_off(outline, op, {op.values[0]: sites[0][1]} if edits.open_function(outline, op) else {})


def _cut_off(outline: TextOutline, op: Statement, typed: edits.Types) -> Text | None:
    gone = edits.swept(outline, edits.with_inner([op]))
    return edits.edited(outline, gone, {op: typed}, returns_orphans=False) if typed else None


def stand_ins(text: Text, _: None) -> list[tuple[int, str]]:
    """An op, and an operand or an earlier value that seems to have its result's type. The last op comes first."""
    outline, found = outlines.of(text), list[tuple[int, str]]()
    known: dict[Statement | None, dict[str, str]] = {}  # by the op around them
    for each in outline.statements.values():
        if is_function(each):
            known[each] = headers.argument_types(outline.line(each.first))
        elif (type := types.of_result(outline, each)) and outline.all_users(each):
            visible = {name: of for holder in each.ancestors() for name, of in known.get(holder, {}).items()}
            operands = outline.operands(each)
            fitting = sorted((name for name in visible if visible[name] == type), key=lambda name: name not in operands)
            found[:0] = [(each.id, name) for name in fitting[:_MOST_STAND_INS]]
            known.setdefault(each.parent, {})[each.results[0]] = type
    return found


def bypass(text: Text, sites: Sequence[tuple[int, str]], _: None) -> Text | None:
    outline = outlines.of(text)
    op, name = outline.statements[sites[0][0]], sites[0][1]
    return edits.applied_and_swept(
        outline, edits.redirected(outline, op, {op.results[0]: name}) | dict.fromkeys(op.lines)
    )


def reshapes(text: Text, _: None) -> list[int]:
    """Ops that only give their one operand another shape."""
    outline = outlines.of(text)
    return [each.id for each in reversed(outline.statements.values()) if _shapes(outline, each)]


def without_reshape(text: Text, ids: Sequence[int], _: None) -> Text | None:
    """Every type of its result's shape gets that of its operand."""
    outline = outlines.of(text)
    op = outline.statements[ids[0]]
    if not ((shapes := _shapes(outline, op)) and (edited := bypass(text, [(op.id, outline.operands(op)[0])], None))):
        return None
    return Text(tuple((id, reshaped(line, *shapes)) for id, line in edited.lines))


def _shapes(outline: TextOutline, op: Statement) -> tuple[str, str] | None:
    taken, given = types.signature(outline, op)
    if not (len(taken) == len(given) == len(op.results) == len(outline.operands(op)) == 1):
        return None
    return change_of_shape(taken[0], given[0])


def _freed(outline: TextOutline, op: Statement) -> int:
    return len(edits.swept(outline, edits.with_inner([op])))
