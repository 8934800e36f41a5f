"""The strategies that take the user's own arguments, weights and data away, and what is left of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from strategies.pytorch import printer, tensors
from strategies.pytorch.ir import OUR_MESSAGE, Body, Input, Op, Program
from strategies.pytorch.repair import Context, repair
from strategies.pytorch.shapes import numbers_in, with_numbers
from strategies.pytorch.view import SIZES
from strategies.remains import Remains, is_telling

Site = tuple[int, str]  # an op, and the name of an argument
_OF_TORCH = ("aten.", "prims.", "higher_order.", "torch.")  # the strings that these ops take are modes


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
    return [each.name for each in _small(program) if each.role != "input" or each.requires_grad]


def to_inputs(program: Program, names: Sequence[str], _: Context) -> Program:
    return _with_inputs(program, names, lambda each: replace(each, role="input", requires_grad=False))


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
    present = (*(each.name for each in program.inputs), *program.producer)
    sizes = {size for name in present for size in program.types[name].shape}
    names, small = printer.input_names(program), {each.name for each in _small(program)}
    values, texts = [], []
    for each in program.inputs:
        if not each.data.seeded and (each.name not in small or is_telling(each.data.array, sizes)):
            values.append(f"{each.data.array.size} numbers in {names[each.name].removeprefix('self.')}")
    for op in program.ops.values():
        for name, value in op.args:
            if _has_telling_number(value, sizes):
                values.append(f"the {name or 'operands'} of {op.kind}")
            if name.endswith("msg") and value != OUR_MESSAGE:
                texts.append(f"the message {str(value)[:60]!r}")
            elif not op.target.startswith(_OF_TORCH):
                texts += [f"the string {text[:60]!r}" for text in _literals_in(value) if isinstance(text, str)]
    if _has_telling_number(program.body, sizes):
        values.append("a number among the results")
    return Remains(tuple(dict.fromkeys(values)), tuple(dict.fromkeys(texts)))


def _has_telling_number(argument: Any, sizes: set[int]) -> bool:
    found = list(_literals_in(argument))
    integers = np.array([each for each in found if type(each) is int and abs(each) < 1 << 63], np.int64)
    others = np.array([each for each in found if type(each) in (float, complex)])
    return is_telling(integers, sizes) or is_telling(others[np.isfinite(others)], sizes)


def _literals_in(argument: Any) -> Iterator[Any]:
    """However deep they are nested. Those of a body are the ones that it returns."""
    if isinstance(argument, Body):
        yield from _literals_in(argument.outputs)
    elif isinstance(argument, tuple):
        for each in argument:
            yield from _literals_in(each)
    else:
        yield argument


def _numbers(program: Program) -> Iterator[tuple[Op, str, list[float]]]:
    """A float is no size, even as the `end` of a range."""
    for op in program.ops.values():
        for name, value in op.args:
            numbers = list(filter(math.isfinite, numbers_in(value)))
            is_size = name in SIZES and all(type(each) is int for each in numbers)
            if numbers and not is_size and not op.bodies:
                yield op, name, numbers


def _small(program: Program) -> list[Input]:
    return [each for each in program.inputs if math.prod(program.types[each.name].shape) <= tensors.SMALL]


def _with_inputs(program: Program, names: Sequence[str], change: Callable[[Input], Input]) -> Program:
    return replace(program, inputs=tuple(change(each) if each.name in names else each for each in program.inputs))
