"""The strategies that take the user's own arguments, weights and data away, and what is left of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from strategies.pytorch import printer, tensors
from strategies.pytorch.ir import Input, Op, Program
from strategies.pytorch.repair import Context, repair
from strategies.pytorch.shapes import numbers_in, with_numbers
from strategies.pytorch.view import SIZES
from strategies.remains import Remains, is_telling

Site = tuple[int, str]  # an op, and the name of an argument


def options(program: Program, context: Context) -> list[Site]:
    ops = program.ops.values()
    return [(op.id, name) for op in ops for name, _ in op.args if name in context.defaults.get(op.target, ())]


def defaults(program: Program, context: Context) -> list[Site]:
    ops = program.ops
    return [
        (id, name)
        for id, name in options(program, context)
        if printer.literal(dict(ops[id].args)[name]) == context.defaults[ops[id].target][name]
    ]


def drop_options(program: Program, chosen: Sequence[Site], context: Context) -> Program | None:
    sites = set(chosen)

    def without(op: Op) -> list[Op]:
        gone = [n for n, (name, _) in enumerate(op.args) if (op.id, name) in sites]
        kept = tuple(each for n, each in enumerate(op.args) if n not in gone)
        return [replace(op, args=kept, positional=min([op.positional, *gone]))]

    repaired = repair(program, program.with_ops(without), sweep=True)
    return repaired and context.evaluate(repaired)


def literals(program: Program, _: Context) -> list[tuple[int, str, float]]:
    """Each with a plainer number to try. Sizes are left to another strategy."""
    found: list[tuple[int, str, float]] = []
    largest = max((size for each in program.inputs for size in program.types[each.name].shape), default=1)
    for op, name, numbers in _numbers(program):
        if all(type(each) is int for each in numbers):
            most = max(map(abs, numbers))
            found += [(op.id, name, new) for new in sorted({1, 2, largest + 1, 2 * largest + 1}) if new < most > 3]
        elif is_telling(np.array(numbers), ()):
            found += [(op.id, name, new) for new in (2.0, 0.5)]
    return found


def to_plain(program: Program, chosen: Sequence[tuple[int, str, float]], context: Context) -> Program | None:
    id, key, new = chosen[0]

    def plain(old: float) -> float:
        return type(old)(math.copysign(new if isinstance(new, float) else min(new, abs(old)), old))

    def changed(op: Op) -> list[Op]:
        return [op.with_args(lambda name, value: with_numbers(value, plain) if (op.id, name) == (id, key) else value)]

    return context.evaluate(program.with_ops(changed))


def held(program: Program, _: Context) -> list[str]:
    return [each.name for each in _small(program) if each.role != "input"]


def to_inputs(program: Program, names: Sequence[str], _: Context) -> Program:
    return _with_inputs(program, names, lambda each: replace(each, role="input"))


def strided(program: Program, _: Context) -> list[str]:
    return [each.name for each in program.inputs if each.order]


def to_contiguous(program: Program, names: Sequence[str], _: Context) -> Program:
    return _with_inputs(program, names, lambda each: replace(each, order=()))


def real(program: Program, _: Context) -> list[str]:
    return [each.name for each in program.inputs if not each.data.seeded]


def to_seeded(program: Program, names: Sequence[str], _: Context) -> Program:
    types = program.types
    return _with_inputs(
        program, names, lambda e: replace(e, data=tensors.seeded(e.name, types[e.name].dtype, types[e.name].shape))
    )


def remains(program: Program) -> Remains:
    """No name outlasts the printer. Data that is not ours is the original's, or was computed from it."""
    names, sizes = printer.input_names(program), {size for type in program.types.values() for size in type.shape}
    small, counts = {each.name for each in _small(program)}, {e.name: e.data.array.size for e in program.inputs}
    left = [e for e in program.inputs if not e.data.seeded and (e.name not in small or is_telling(e.data.array, sizes))]
    values = [f"{counts[e.name]} numbers in {names[e.name].removeprefix('self.')}" for e in left]
    values += [
        f"the {name} of {op.kind}" for op, name, numbers in _numbers(program) if is_telling(np.array(numbers), sizes)
    ]
    texts = (value for op in program.ops.values() for name, value in op.args if name.endswith("msg"))
    return Remains(tuple(dict.fromkeys(values)), tuple(f"the message {str(text)[:60]!r}" for text in texts))


def _numbers(program: Program) -> Iterator[tuple[Op, str, list[float]]]:
    for op in program.ops.values():
        for name, value in op.args:
            if name not in SIZES and not op.bodies and (numbers := list(filter(math.isfinite, numbers_in(value)))):
                yield op, name, numbers


def _small(program: Program) -> list[Input]:
    return [each for each in program.inputs if math.prod(program.types[each.name].shape) <= tensors.SMALL]


def _with_inputs(program: Program, names: Sequence[str], change: Callable[[Input], Input]) -> Program:
    return replace(program, inputs=tuple(change(each) if each.name in names else each for each in program.inputs))
