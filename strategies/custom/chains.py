"""Takes many links out of a chain at once. Where a bug needs both its ends, cuts would cost a run for each link."""

from collections.abc import Sequence
from typing import NamedTuple

from strategies.custom import edits, headers, types
from strategies.custom import outline as outlines
from strategies.custom.outline import Statement, TextOutline, is_function
from strategies.text import Text

_SMALL = 30  # ops


class _Value(NamedTuple):
    name: str
    producer: Statement | None


def links(text: Text, _: None) -> list[int]:
    outline = outlines.of(text)
    return [op.id for op in _earlier_values(outline)] if outline.ops > _SMALL else []


def shorten(text: Text, ids: Sequence[int], _: None) -> Text | None:
    outline, chosen = outlines.of(text), set(ids)
    changes, stand_ins = edits.Changes(), dict[Statement | None, str]()
    for op, earlier in _earlier_values(outline).items():
        if op.id in chosen:
            stand_ins[op] = stand_ins.get(earlier.producer, earlier.name)
            changes |= edits.redirected(outline, op, {op.results[0]: stand_ins[op]}, changes) | dict.fromkeys(op.lines)
    return edits.applied_and_swept(outline, changes)


def _earlier_values(outline: TextOutline) -> dict[Statement, _Value]:
    """For each op in use, the nearest value of its result's type on the longest path that leads to it."""
    found = {}
    paths: dict[str, tuple[int, dict[str, _Value]]] = {}  # by value: that path's length, and its last of each type
    for op in outline.statements.values():
        if is_function(op):
            arguments = headers.argument_types(outline.line(op.first))
            paths = {name: (0, {type: _Value(name, None)}) for name, type in arguments.items()}
        elif op.results:
            known = (paths[name] for name in outline.operands(op) if name in paths)
            length, last = max(known, key=lambda path: path[0], default=(0, {}))
            if type := types.of_result(outline, op):
                if type in last and outline.all_users(op):
                    found[op] = last[type]
                last = last | {type: _Value(op.values[0], op)}
            paths |= dict.fromkeys(op.values, (length + 1, last))
    return found
