"""The strategies that make sizes static, smaller and fewer. A run in eager PyTorch gives the new types."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from strategies import data
from strategies.pytorch import tensors
from strategies.pytorch.ir import Input, Op, Program, Type
from strategies.pytorch.repair import Context, replaced
from strategies.pytorch.view import SIZES

_AXES = ("dim", "dims", "dim0", "dim1", "dim2", "start_dim", "end_dim", "dimension", "axis")
Plan = tuple[tuple[int, int], ...]


def symbolic(program: Program, _: Context) -> list[str]:
    """Inputs with dynamic dims, and numbers that are computed."""
    numbers = [op.results[0] for op in program.ops.values() if program.is_helper(op)]
    return [each.name for each in program.inputs if program.types[each.name].dynamic] + numbers


def to_static(program: Program, names: Sequence[str], _: Context) -> Program | None:
    types = {**program.types, **{name: replace(program.types[name], dynamic=frozenset()) for name in names}}
    if not any(types[each.name].dynamic for each in program.inputs):
        types = {name: replace(type, dynamic=frozenset()) for name, type in types.items()}
    numbers = {name: program.flows.get(name) for name in names if not program.is_tensor(name)}
    return None if None in numbers.values() else replaced(replace(program, types=types), numbers)


def plans(program: Program, _: Context) -> list[Plan]:
    sizes = {size for each in program.inputs for size in program.types[each.name].shape}
    sizes |= {n for op in program.ops.values() for name, value in op.args if name in SIZES for n in numbers_in(value)}
    sizes = {size for size in sizes if 1 < size < 1 << 40}
    found = data.size_plans(sizes)
    # A size and its multiples may have to keep their ratios, as the parts of a split do.
    units = [unit for unit in sorted(sizes, reverse=True) if unit > 8 and sum(size % unit == 0 for size in sizes) > 1]
    scaled = [tuple((size, size // unit) for size in sorted(sizes) if size % unit == 0) for unit in units[:2]]
    return list(dict.fromkeys([*found[:2], *scaled, *found[2:]]))


def shrink(program: Program, chosen: Sequence[Plan], context: Context) -> Program | None:
    """A size of 1 can't be dynamic. Where the sizes of a reshape no longer fit, torch works out the largest."""
    new = dict(chosen[0])

    def resized(each: Input, old: Type, is_free: bool) -> tuple[Input, Type]:
        shape = tuple(max(new.get(size, size), 2 * (n in old.dynamic and size > 1)) for n, size in enumerate(old.shape))
        values = tensors.resized(each.data, shape)
        if is_free and old.dtype in ("int64", "int32"):  # indices
            values = data.Datum(values.array * 0, seeded=True)
        return replace(each, data=values), replace(old, shape=shape)

    def argument(op: Op, name: str, value: Any, is_free: bool) -> Any:
        if (
            is_free
            and op.kind in ("aten.view", "aten.reshape")
            and name in SIZES
            and min(numbers_in(value), default=0) > 0
        ):
            at = value.index(max(numbers_in(value)))
            value = (*value[:at], -1, *value[at + 1 :])
        return with_numbers(value, lambda n: new.get(n, n)) if name in SIZES else value

    def attempt(is_free: bool) -> Program | None:
        edited = program.with_ops(lambda op: [op.with_args(lambda name, value: argument(op, name, value, is_free))])
        return context.evaluate(_with_inputs(edited, partial(resized, is_free=is_free)))

    return attempt(False) or attempt(True)


def axes(program: Program, _: Context) -> list[tuple[int, int]]:
    """Each a rank, the highest, and one of its axes. Those of size 1 come first."""
    shapes = [program.types[each.name].shape for each in program.inputs]
    rank = max(map(len, shapes), default=0)
    units = [axis for axis in range(rank) if all(shape[axis] == 1 for shape in shapes if len(shape) == rank)]
    return [(rank, axis) for axis in dict.fromkeys([*units, 0]) if rank > 1 and all(map(all, shapes))]


def drop_axis(program: Program, chosen: Sequence[tuple[int, int]], context: Context) -> Program | None:
    rank, gone = chosen[0]

    def argument(op: Op, name: str, value: Any) -> Any:
        if name in SIZES and isinstance(value, tuple) and len(value) == rank:
            return value[:gone] + value[gone + 1 :]
        if name not in _AXES or not op.operands or len(program.types[op.operands[0]].shape) != rank:
            return value
        value = tuple(axis for axis in value if axis % rank != gone) if op.kind == "aten.permute" else value
        return with_numbers(value, lambda axis: axis - (axis > gone) + (axis < gone - rank))

    def without(each: Input, old: Type) -> tuple[Input, Type]:
        if len(old.shape) < rank:
            return each, old
        dynamic = frozenset(axis - (axis > gone) for axis in old.dynamic - {gone})
        type = Type(old.dtype, old.shape[:gone] + old.shape[gone + 1 :], dynamic)
        order = tuple(axis - (axis > gone) for axis in each.order if axis != gone)
        order = () if list(order) == sorted(order) else order
        return replace(each, data=tensors.without_axis(each.data, gone), order=order), type

    edited = program.with_ops(lambda op: [op.with_args(lambda name, value: argument(op, name, value))])
    return context.evaluate(_with_inputs(edited, without))


def numbers_in(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, tuple) else [value]) if type(each) in (int, float)]


def with_numbers(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(with_numbers(each, change) for each in value)
    return change(value) if type(value) in (int, float) else value


def _with_inputs(program: Program, change: Callable[[Input, Type], tuple[Input, Type]]) -> Program:
    pairs = [change(each, program.types[each.name]) for each in program.inputs]
    types = {**program.types, **{each.name: type for each, type in pairs}}
    return replace(program, inputs=tuple(each for each, _ in pairs), types=types)
