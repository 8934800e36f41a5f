"""What the program itself must keep for a failure to be the same bug."""

import re
from collections.abc import Hashable

from strategies.guard import Form
from strategies.mlir import fold, literals, types
from strategies.mlir.attributes import opset
from strategies.mlir.ir import Module, Op
from strategies.mlir.symbols import symbols


def form(module: Module, op: Op) -> Hashable:
    """An op's name, attributes, types without their static sizes, and opset."""
    attrs = tuple(sorted((key, _sizeless(_literal(_nameless(value, module), module))) for key, value in op.attrs))
    return op.name, attrs, tuple(_sizeless(value.type) for value in (*op.operands, *op.results)), opset(module, op)


def constant_operands(module: Module, op: Op) -> dict[int, Hashable]:
    """By position: the value of each small constant operand, or None where constants only imply it."""
    constant, found = fold.constant_ops(module), dict[int, Hashable]()
    for n, value in enumerate(op.operands):
        producer, shape = module.index.producer.get(value.id), types.shaped(value.type)
        if producer and producer.id in constant and (not shape or shape.is_small):
            is_literal = all(literals.is_constant(module.index.producer[each.id]) for each in producer.operands)
            is_literal = literals.is_constant(producer) or (is_literal and not types.may_cross(value.type))
            found[n] = _value(module, producer) if is_literal else None
    return found


def form_with_constants(module: Module, op: Op) -> Form:
    return Form(form(module, op), tuple(constant_operands(module, op).items()))


def uninitialised_reads(module: Module) -> set[tuple[int, int]]:
    """Uses of memory that nothing has written. A wrong number that comes from one proves nothing."""
    index, found = module.index, set[tuple[int, int]]()
    for op in index.ops.values():
        users = [user for value in op.results for user in index.users.get(value.id, ())]
        is_unwritten = op.name.startswith("memref.alloc") and all(
            re.search("load|return|dealloc", u.name) for u in users
        )
        if literals.is_uninitialised(op) or is_unwritten:
            found.update((user.id, op.id) for user in users)
    return found


def _value(module: Module, op: Op) -> Hashable:
    operands = tuple(_value(module, module.index.producer[value.id]) for value in op.operands)
    return tuple(_literal(text, module) for _, text in op.attrs), operands


def _literal(text: str, module: Module) -> str:
    """The same text for a small constant, whether it is spelled out or a resource. A large one may change."""
    found = literals.dense(text)
    if not found or not found.shape.is_small:
        return found.type if found else text
    array = literals.to_array(text, module)
    return f"{found.type} {found.body if array is None else array.tolist()}"


def _nameless(text: str, module: Module) -> str:
    """A reference to a symbol stands for the op that defines it, so that the symbol can be renamed."""
    definition = symbols(module).definitions.get(text[1:].strip('"')) if text.startswith("@") else None
    return f"@{definition.origin}" if definition else text


def _sizeless(text: str) -> str:
    return types.map_dims(text, lambda dims: tuple(dim and 1 for dim in dims))
