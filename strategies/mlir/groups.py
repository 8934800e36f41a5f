"""Drops an operand group, or one operand of it, with its block arguments and its entries in parallel attributes.

Nothing in the generic form says what belongs to a group. Types and lengths give guesses, and the verifier judges.
"""

import itertools
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from strategies.mlir import syntax
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value
from strategies.mlir.repair import repair
from strategies.mlir.symbols import SEGMENT_SIZES, callee, drop_operands, segment_sizes, without

_LIST = re.compile(r"(\[)(.*)(\])|(array<\w+: )(.*)(>)", re.DOTALL)
_MOST_SINGLES = 8


class OperandGroup(NamedTuple):
    """Operands to drop, with a guess at their attributes."""

    op: int
    group: int
    size: int  # of the group
    position: int | None  # in the group. None for all of it
    family: str  # the first word of the names of its attributes, or nothing


def sites(module: Module, _: Context) -> list[OperandGroup]:
    """Branches, calls, slices and structured ops have strategies of their own."""
    found = []
    for op in module.index.ops.values():
        sizes = segment_sizes(op)
        if not sizes or op.successors or callee(op) or any(k.startswith(("static_", "indexing")) for k, _ in op.attrs):
            continue
        for group, size in enumerate(sizes):
            positions = [None, *(range(min(size, _MOST_SINGLES)) if size > 1 else ())] if size else []
            found += [OperandGroup(op.id, group, size, n, family) for n in positions for family in _families(op, group)]
    return found


def empty_groups(module: Module) -> set[Hashable]:
    """Each op that has operand groups, with which of them are empty."""
    ops = (op for op in module.index.ops.values() if op.operands or op.properties)
    return {(op.name, tuple(map(bool, sizes))) for op in ops if (sizes := segment_sizes(op))}


def kind(module: Module, site: OperandGroup) -> Hashable:
    return module.index.ops[site.op].name, site.group, site.size, site.position is None, site.family


def apply(module: Module, chosen: Sequence[OperandGroup], context: Context) -> Module | None:
    id, group, size, position, family = chosen[0]
    op, offsets = module.index.ops[id], range(size) if position is None else [position]
    start, values = sum(segment_sizes(op)[:group]), dict[int, Value]()
    if (first := _argument_starts(op).get(group)) is not None:
        (entry, *rest), *others = op.regions
        values = {entry.args[first + n].id: op.operands[start + n] for n in offsets}
        entry = replace(entry, args=tuple(without(entry.args, (first + n for n in offsets))))
        op = replace(op, regions=((entry, *rest), *others))
    for key, (opening, entries, closing) in _lists(op, size).items():
        if _family(key) == family:
            left = without(entries, offsets)
            op = op.set(key, f"{opening}{', '.join(left)}{closing}" if left else None)
    op = drop_operands(op, [start + n for n in offsets])
    return repair(module, module.replacing({id: op}).redirected(values), context, sweep=True)


def _families(op: Op, group: int) -> list[str]:
    """Groups and attributes tend to be declared in the order of their names, which gives the first guess."""
    sizes = segment_sizes(op)
    families = sorted({_family(key) for key in _lists(op, sizes[group])})
    later = sizes[group + 1 :].count(sizes[group])
    if len(families) == sizes.count(sizes[group]):
        return [families[-1 - later]]
    return [*families, ""]


def _family(key: str) -> str:
    return re.split(r"_|(?=[A-Z])", key)[0]


def _lists(op: Op, length: int) -> dict[str, tuple[str, list[str], str]]:
    """The attributes that have this many entries, taken apart."""
    found = {}
    for key, value in op.attrs:
        if key not in SEGMENT_SIZES and (match := _LIST.fullmatch(value)):
            opening, body, closing = (part for part in match.groups() if part is not None)
            if len(entries := syntax.split(body)) == length:
                found[key] = opening, entries, closing
    return found


def _argument_starts(op: Op) -> dict[int, int]:
    """By group, where the block arguments that mirror it begin. Both lists are matched from their ends."""
    args = [value.type for block in (op.regions[0][:1] if op.regions else ()) for value in block.args]
    sizes, found, end = segment_sizes(op), dict[int, int](), len(args)
    for group, stop in reversed(list(enumerate(itertools.accumulate(sizes)))):
        types = [value.type for value in op.operands[stop - sizes[group] : stop]]
        if types and len(types) <= end and args[end - len(types) : end] == types:
            found[group] = end = end - len(types)
    return found
