"""Swaps a producer for one simple op on a new argument, where the bug needs some producer but not that one.

An op that is fused with its user is the usual case. The swap removes the producer's own operands, or its body.
"""

from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir import types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value, fresh_id
from strategies.mlir.repair import follows_users, repair

_MOST_OPS = 30
# An op that the original has is sure to be known to the tool. These serve where it has none, by the producer's dialect.
_UNARY_OPS = {"torch": "torch.aten.neg", "stablehlo": "stablehlo.negate", "tosa": "tosa.abs"}
_UNARY_FOR_FLOATS = "arith.negf"
_UNARY_FOR_INTEGERS = "math.absi"


def simple_ops(original: Module) -> dict[str, Op]:
    """For each family of types, the op with the fewest operands among those that keep one type throughout."""
    found: dict[str, Op] = {}
    for op in filter(_is_simple, original.index.ops.values()):
        family = _family(op.results[0].type)
        if family not in found or len(op.operands) <= len(found[family].operands):
            found[family] = op
    return found


def sites(module: Module, context: Context) -> list[int]:
    """The producers whose swap would remove an op that no cut can."""
    index = module.index
    if context.closed or context.keeps_constants or len(index.ops) > _MOST_OPS:
        return []

    def needs_other_ops(op: Op) -> bool:
        producers = [index.producer[value.id] for value in op.operands if value.id in index.producer]
        # A constant that could be an argument is left to the strategy that makes it one.
        return bool(op.regions) or any(not _may_become_argument(each) for each in producers)

    def feeds_another(op: Op) -> bool:
        return any(user.results for user in index.users.get(op.results[0].id, ()))

    return [
        op.id
        for op in index.ops.values()
        if len(op.results) == 1 and op.id not in context.blamed and _stand_in(op, context)
        if feeds_another(op) and needs_other_ops(op)
    ]


def apply(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    old = module.index.ops[ids[0]]
    simple = _stand_in(old, context)
    assert simple
    # Nothing produces this value, so `repair` makes it an argument.
    operand = Value(fresh_id(), old.results[0].type)
    operands = (operand,) * len(simple.operands)
    new = replace(simple, id=fresh_id(), origin=0, location="", results=old.results, operands=operands)
    return repair(module, module.replacing({old.id: new}), context, sweep=True)


def _stand_in(producer: Op, context: Context) -> Op | None:
    """A simple op that can give the producer's type. Only its name, attributes and number of operands are used."""
    result = producer.results[0]
    element = types.element_of(result.type)
    if not types.is_scalar(element) or result.type.startswith("memref<"):
        return context.simple_ops().get(_family(result.type))
    usual = _UNARY_FOR_FLOATS if types.is_float(element) else _UNARY_FOR_INTEGERS
    unary = Op(_UNARY_OPS.get(producer.name.partition(".")[0], usual), operands=(result,))
    return context.simple_ops().get(_family(result.type), unary)


def _is_simple(op: Op) -> bool:
    if len(op.results) != 1 or len(op.operands) not in (1, 2) or op.regions:
        return False
    names_a_symbol = "@" in str(op.attrs)
    return not names_a_symbol and {value.type for value in op.operands} == {op.results[0].type}


def _may_become_argument(op: Op) -> bool:
    return follows_users(op) and types.may_cross(op.results[0].type)


def _family(type: str) -> str:
    """The type without its sizes and its width of floats. An op that takes one type of a family takes them all."""
    element = types.element_of(type)
    sizeless = types.map_dims(type, lambda _: ())
    return sizeless.replace(element, "float") if types.is_float(element) else sizeless
