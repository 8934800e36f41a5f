"""The cures: changes of a whole program that may let a failing tool take it."""

import math
import re
from dataclasses import replace

from strategies.pytorch.ir import Input, Op, Program
from strategies.pytorch.rewrites.base import Helpers
from strategies.pytorch.tensors import Stored

_LARGEST_CONSTANT = 1 << 20  # elements
# Ops whose results may differ from call to call: they draw numbers, or leave memory unwritten.
_NOT_REPEATABLE = re.compile(r"rand|bernoulli|normal|uniform|multinomial|dropout|poisson|binomial|gamma|rrelu|empty")


def writes_in_place(program: Program) -> bool:
    return any(op.has_effect and any(op.results) for op in program.ops.values())


def functional(program: Program, helpers: Helpers) -> Program | None:
    cured = helpers.exported_again(replace(program, is_functional=True)) if writes_in_place(program) else None
    return cured.with_ops(lambda op: [_as_reshape(op)]) if cured else None


def _as_reshape(op: Op) -> Op:
    """Tracing makes a reshape a view where the strides allow it, but attention's depend on the gradient mode."""
    if op.target not in ("aten.view.default", "aten._unsafe_view.default"):
        return op
    (_, operand), (_, sizes) = op.args
    return replace(op, target="aten.reshape.default", args=(("self", operand), ("shape", sizes)))


def without_type_checks(program: Program, _: Helpers) -> Program | None:
    """Export adds one before each cast. The types of a program's values can't change, so they always hold."""
    kept = program.with_ops(lambda op: [] if op.kind == "aten._assert_tensor_metadata" else [op])
    return kept if len(kept.ops) < len(program.ops) else None


def as_it_is(program: Program, _: Helpers) -> Program:
    """Each program that we write has only tensors as inputs, and flat results."""
    return replace(program)


def without_gradients(program: Program, _: Helpers) -> Program | None:
    if not any(each.requires_grad for each in program.inputs):
        return None
    return replace(program, inputs=tuple(replace(each, requires_grad=False) for each in program.inputs))


def with_given_sizes(program: Program, helpers: Helpers) -> Program | None:
    types = dict(program.types)
    given = [each.name for each in program.inputs if each.role == "input"]
    for name, axes in zip(given, helpers.given_axes.values(), strict=False):
        types[name] = replace(types[name], dynamic=types[name].dynamic - axes)
    return None if types == program.types else helpers.exported_again(replace(program, types=types))


def folded(program: Program, _: Helpers | None = None) -> Program | None:
    """What follows from constants alone becomes a constant. Weights and buffers stay, since users load others."""
    if writes_in_place(program):
        return None
    known = {each.name for each in program.inputs if each.role == "constant"}
    gone: set[int] = set()
    for op in program.body.ops:
        if known.issuperset(op.reads) and _can_be_folded(op, program):
            gone.add(op.id)
            known.update(op.results)
    if not gone:
        return None
    rest = program.with_ops(lambda op: [] if op.id in gone else [op])
    needed = {*rest.users, *rest.returned}
    results = (name for op in program.body.ops if op.id in gone for name in op.results)
    constants = [Input(name, "constant", program.flows[name]) for name in results if name in needed]
    kept = [each for each in program.inputs if each.role != "constant" or each.name in needed]
    return replace(rest, inputs=(*kept, *constants))


def _can_be_folded(op: Op, program: Program) -> bool:
    def is_at_hand(name: str) -> bool:
        type = program.types[name]
        is_small = not type.dynamic and math.prod(type.shape) <= _LARGEST_CONSTANT
        return is_small and isinstance(program.flows.get(name), Stored)

    is_plain = not (op.bodies or op.has_effect or _NOT_REPEATABLE.search(op.kind))
    used = [name for name in op.results if name in program.users or name in program.returned]
    return is_plain and all(map(is_at_hand, used))
