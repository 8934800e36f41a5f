"""Turns large constants and resources into splats or arguments, and small ones into plain numbers."""

import re
from collections.abc import Sequence

from strategies.mlir import literals, types
from strategies.mlir.attributes import Site, changed
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op

# A half, since compilers fold products and sums with 0 and 1 away.
_FILL = 0.5
WORTH_A_RUN = 1 << 16  # elements; fewer slow no tool down, and are left to the clean-up
_NUMBER = re.compile(r"(?:dense<)?(-?[\d.]+(?:[eE][-+]?\d+)?)>? : (.+)")


def large(module: Module, _: Context) -> list[Site]:
    return [(op.id, key) for op, key, found in _dense(module) if not found.is_splat and not found.shape.is_small]


def all_large(module: Module, context: Context) -> list[Site]:
    """Where the program is run, other weights would be another experiment, so cuts come first."""
    elements = sum(found.shape.size or 0 for _, _, found in _dense(module) if not found.is_splat)
    return [] if context.is_run or elements < WORTH_A_RUN else large(module, context)


def to_splats(module: Module, sites: Sequence[Site], _: Context) -> Module:
    def splat(value: str) -> str:
        found = literals.dense(value)
        return (found and literals.splat(found.type, _FILL)) or value

    return changed(module, sites, splat)


def resources(module: Module, _: Context) -> list[Site]:
    return [
        (op.id, key) for op, key, found in _dense(module) if found.keyword == "dense_resource" and found.shape.is_small
    ]


def spell_out(module: Module, sites: Sequence[Site], _: Context) -> Module:
    """A few numbers are easier to read in place than as a hex blob."""

    def spelled(value: str) -> str:
        found, array = literals.dense(value), literals.to_array(value, module)
        return literals.from_array(array, found.shape.element) if found and array is not None else value

    return changed(module, sites, spelled)


def numbers(module: Module, context: Context) -> list[Site]:
    """Constants that are data. Those that may be sizes, axes or positions stay, as no verifier checks them."""
    sites = []
    for op in filter(literals.is_constant, module.index.ops.values()):
        type = op.results[0].type
        if types.is_float(types.element_of(type)) or (context.closed and re.fullmatch(r"i\d\d?", type)):
            sites += [(op.id, key) for key, value in op.attrs if _simpler(value) != value]
    return sites


def simplify(module: Module, sites: Sequence[Site], _: Context) -> Module:
    return changed(module, sites, _simpler)


def _simpler(value: str) -> str:
    number, found = _NUMBER.fullmatch(value), literals.dense(value)
    if number and float(number[1]) in (0, _FILL, 1, -1, 2):
        return value
    if found:
        return literals.splat(found.type, 2) or value
    return f"{literals.scalar(number[2], 2)} : {number[2]}" if number and types.is_scalar(number[2]) else value


def _dense(module: Module) -> list[tuple[Op, str, literals.Dense]]:
    pairs = ((op, key, literals.dense(value)) for op in module.index.ops.values() for key, value in op.attrs)
    return [(op, key, found) for op, key, found in pairs if found]
