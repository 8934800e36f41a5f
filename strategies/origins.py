"""Relates a program's ops to those of the user's file, which are named by their ids there."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from typing import Any

from strategies.guard import Form
from strategies.view import K, Role, View

Ids = frozenset[Any]


def essential(view: View[K]) -> Ids:
    """The origins of the ops that do its work. Helpers count only where there is nothing else."""
    ops = [op for op in view.ops() if view.origin(op) and view.role(op) is not Role.FRAME]
    return frozenset(map(view.origin, [op for op in ops if view.role(op) is Role.WORK] or ops))


def of_kind(original: View[K], ids: Collection[Any]) -> Ids:
    """All ops that have the name of one of these."""
    kinds = {original.kind(op) for op in _with_origin(original, ids)}
    return frozenset(filter(None, (original.origin(op) for op in original.ops() if original.kind(op) in kinds)))


def alike(original: View[K], ids: Collection[Any]) -> Ids:
    """These ops, and all that have the form and the looks of one of them."""
    chosen = [op for op in _with_origin(original, ids) if original.role(op) is not Role.FRAME]
    kinds, found = {original.kind(op) for op in chosen}, set(ids)
    pins: defaultdict[Hashable, set[Form]] = defaultdict(set)
    for op in chosen:
        pins[(form := original.form(op)).frame, original.looks(op)].add(form)
    for op in original.ops():
        if original.origin(op) and original.kind(op) in kinds:
            pinned = pins.get(((form := original.form(op)).frame, original.looks(op)), ())
            if form in pinned or any(each.is_kept_by(form) for each in pinned):
                found.add(original.origin(op))
    return frozenset(found)


def is_faithful(original: View[K], now: View[K], ids: Collection[Any] | None = None) -> bool:
    """Whether these ops, or all but the plumbing, have the form that they have in the original."""
    if ids is None:
        ops = [op for op in now.ops() if not now.is_plumbing(op)]
    else:
        ops = [op for op in _with_origin(now, ids) if now.role(op) is not Role.FRAME]
    old = {original.origin(op): op for op in _with_origin(original, set(filter(None, map(now.origin, ops))))}
    return all(now.origin(op) in old and original.form(old[now.origin(op)]).is_kept_by(now.form(op)) for op in ops)


def users(original: View[K]) -> dict[Any, list[Any]]:
    """For each op, those that use its results or stand in its body."""
    return {id: list(map(original.origin, original.users(op))) for op in original.ops() if (id := original.origin(op))}


def _with_origin(view: View[K], ids: Collection[Any]) -> Iterator[K]:
    wanted = set(ids)
    return (op for op in view.ops() if view.origin(op) in wanted)
