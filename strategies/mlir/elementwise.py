"""Replaces an op that maps a body over tensors with that body's ops on whole tensors, where they take those."""

from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir import literals, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value, fresh_id
from strategies.mlir.repair import repair


def sites(module: Module, context: Context) -> list[int]:
    """Not for a poor lowering, which is about the op as it was written."""
    return [] if context.keeps_constants else [op.id for op in module.index.ops.values() if is_a_map(op)]


def apply(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    op, known = module.index.ops[ids[0]], dict(module.data)
    (block,), shape = op.regions[0], types.shaped(op.results[0].type)
    assert shape
    lifted: dict[int, Value] = {}

    def tensor_of(value: Value) -> Value:
        """A scalar from outside has no producer as a tensor, so `repair` makes it an argument."""
        if value.id not in lifted:
            lifted[value.id] = Value(fresh_id(), types.tensor(shape.dims, value.type))
            if value.id in known:
                known[lifted[value.id].id] = known[value.id]
        return lifted[value.id]

    for argument, operand in zip(block.args, op.operands, strict=False):
        if operand.type == types.tensor(shape.dims, argument.type):
            lifted[argument.id] = operand
    producers = (module.index.producer.get(value.id) for inner in block.ops for value in inner.operands)
    body = []
    for inner in dict.fromkeys([*(each for each in producers if each and literals.is_constant(each)), *block.ops[:-1]]):
        new = replace(
            inner, operands=tuple(map(tensor_of, inner.operands)), results=tuple(map(tensor_of, inner.results))
        )
        if literals.is_constant(inner):
            type = new.results[0].type
            new = replace(new, id=fresh_id()).map_attrs(lambda _, text: f"dense<{text.partition(' : ')[0]}> : {type}")  # noqa: B023
        body.append(new)
    values = {result.id: tensor_of(value) for result, value in zip(op.results, block.ops[-1].operands, strict=True)}
    edited = replace(module.replacing({op.id: body}).redirected(values), data=known)
    return repair(module, edited, context, sweep=True)


def on_one_element(module: Module) -> Module:
    """With scalars for its tensors, which gives the ops that `apply` lifted their old form. Only for comparing."""

    def scalar(_key: str, text: str) -> str:
        literal = literals.dense(text)
        return f"{literal.body} : {literal.shape.element}" if literal and literal.is_splat else text

    return module.map_texts(types.element_of, scalar)


def may_become_a_map(op: Op) -> bool:
    """Whether the op computes tensors with a body. Other edits may yet remove what keeps it from being a map."""
    return bool(op.regions and op.results) and all(value.type.startswith("tensor<") for value in op.results)


def is_a_map(op: Op) -> bool:
    if len(op.regions) != 1 or len(op.regions[0]) != 1 or len(ops := op.regions[0][0].ops) < 2 or not op.results:
        return False
    shapes = [types.shaped(value.type) for value in op.results]
    if not all(shape and shape.kind == "tensor" and shape.size is not None for shape in shapes):
        return False
    return (
        len({shape.dims for shape in shapes if shape}) == 1
        and "reduction" not in (op.get("iterator_types") or "")
        and [value.type for value in ops[-1].operands] == [shape.element for shape in shapes if shape]
        and all(inner.results and (inner.operands or literals.is_constant(inner)) for inner in ops[:-1])
        and all(
            not inner.regions and types.is_scalar(v.type) for inner in ops for v in (*inner.operands, *inner.results)
        )
    )
