"""Edits that sweep away what has lost its users, made once more without that: the bug may lie in what was swept."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from strategies.mlir import branches, carried, delete, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, count_ops
from strategies.mlir.repair import follows_users

_FEW = 12  # ops


def _users_of_handles(module: Module, context: Context) -> list[int]:
    """A plain cut returns what an op used, and a tool may refuse a memory or a channel as a result."""
    index = module.index
    sources = (op for op in index.ops.values() if not (op.operands or follows_users(op)))
    handles = (value for op in sources for value in op.results if value.type[0] == "!" and not types.shaped(value.type))
    users = {user.id for value in handles for user in index.users.get(value.id, ())}
    return [id for id in delete.outer_ops(module, context) if id in users]


_EDITS: dict[str, Any] = {
    "carried": (carried.sites, carried.apply),
    "blocks": (branches.blocks, branches.join),
    "block-arguments": (branches.arguments, branches.drop_arguments),
    "handles": (_users_of_handles, partial(delete.delete, sweep=True)),
}
Site = tuple[str, Any]


def sites(module: Module, context: Context) -> list[Site]:
    if context.is_run or count_ops(module.ops) > _FEW:
        return []
    return [(name, site) for name, (find, _) in _EDITS.items() for site in find(module, context)]


def apply(module: Module, chosen: Sequence[Site], context: Context) -> Module | None:
    name, site = chosen[0]
    edited: Module | None = _EDITS[name][1](module, [site], replace(context, keeps_unused=True))
    return edited
