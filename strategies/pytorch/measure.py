"""What makes one program smaller than another."""

import math

import numpy as np

from strategies.pytorch.ir import Program
from strategies.pytorch.shapes import numbers_in
from strategies.remains import is_telling


def size(program: Program) -> tuple[int, ...]:
    """The first entries count most."""
    types = [program.types[each.name] for each in program.inputs]
    arguments = [value for op in program.ops.values() for _, value in op.args]
    numbers = [number for value in arguments for number in numbers_in(value)]
    made = (program.types[name].shape for op in program.ops.values() if not op.reads for name in op.results if name)
    return (
        len(program.ops),
        len(program.body.outputs),
        sum(len(each.dynamic) for each in types),
        len(arguments),
        sum(math.prod(shape) for shape in (*(each.shape for each in types), *made)),
        sum(len(each.shape) for each in types),
        sum(each.role != "input" or each.requires_grad for each in program.inputs),
        sum(bool(each.order) for each in program.inputs),
        sum(abs(each) for each in numbers if type(each) is int),
        sum(type(each) is float and is_telling(np.array([each]), ()) for each in numbers[:1000]),
        sum(not each.data.seeded for each in program.inputs),
    )
