"""Edits that sweep away what has lost its users, made once more without that: the bug may lie in what was swept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from strategies.mlir import branches, carried
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, count_ops

_FEW = 12  # ops
_EDITS: dict[str, Any] = {
    "carried": (carried.sites, carried.apply),
    "blocks": (branches.blocks, branches.join),
    "block-arguments": (branches.arguments, branches.drop_arguments),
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
