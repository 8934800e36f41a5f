"""Each rewrite of a PyTorch op gives eager's results, on values that would expose an inexact one."""

import itertools
import math
from types import SimpleNamespace

import pytest

from strategies.pytorch.rewrites import table

SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 0.5, -2.5, 1e-30, 1e30, -1e30, math.inf, -math.inf, math.nan]
# The rewrite, the op, and its arguments as Python. `x` is 3 by 4, and `a` and `b` hold all pairs of special values.
EXAMPLES = [
    ("shift", "roll.default", "x, [9, -7], [1, 0]"),
    ("shift", "roll.default", "x, [25]"),
    ("crop", "pad.default", "x[None], [2, -1], 'replicate'"),
    ("crop", "pad.default", "x[None], [-1, 2], 'reflect'"),
    ("crop", "pad.default", "x, [-1, 2, 1, -2], 'constant', 7.0"),
    ("axes", "cumsum.default", "x, -1"),
    ("axes", "amax.default", "x, [-2]"),
    ("casts", "add.Tensor", "x.int(), x"),
    ("pieces", "split.Tensor", "x, 3, -1"),
    ("pieces", "split_with_sizes.default", "x, [0, 1, 2]"),
    ("pieces", "chunk.default", "x, 3, 1"),
    ("pieces", "unbind.int", "x, 1"),
    ("mean", "scatter_reduce.two", "x, 1, (x > 0).long(), x * 2, 'mean'"),
    ("mean", "scatter_reduce.two", "x, 1, (x > 0).long()[:2], x * 2, 'mean', False"),
    ("decompose", "log_sigmoid.default", "a,"),
    ("core", "silu.default", "a,"),
    ("quadrants", "atan2.default", "a, b"),
    ("power", "pow.Tensor_Tensor", "a, b"),
    ("wider", "expm1.default", "a,"),
    ("wider", "add.Tensor", "x > 0, x > 1"),
    ("wider", "mul.Tensor", "(x * 50).char(), (x * 30).char()"),
    ("index", "flip.default", "x, [0, 1]"),
    ("index", "repeat.default", "x, [2, 1, 3]"),
    ("barrier", "mul.Tensor", "a, b"),
    ("barriers", "mul.Tensor", "x.t(), x.t()"),
    ("stored", "sin.default", "x.t(),"),
    ("output", "sin.default", "a,"),
]


def test_every_rewrite_has_an_example():
    assert {row.name for row in table.REWRITES} == {name for name, _, _ in EXAMPLES}


@pytest.mark.parametrize(("name", "target", "arguments"), EXAMPLES)
def test_it_gives_the_results_of_the_op(name, target, arguments):
    torch = pytest.importorskip("torch")
    a, b = torch.tensor(list(itertools.product(SPECIAL, SPECIAL))).unbind(1)
    x = torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
    kind, overload = target.split(".")
    op = getattr(getattr(torch.ops.aten, kind), overload)
    args = eval(arguments, {"x": x, "a": a, "b": b})
    named = dict(zip((each.name for each in op._schema.arguments), args, strict=False))
    call = SimpleNamespace(op=op, name=kind, args=args, kwargs={}, named=named)
    call.again = lambda **changes: op(**{**named, **changes})
    row = next(row for row in table.REWRITES if row.name == name)
    assert not row.ops or kind in row.ops
    torch.testing.assert_close(row.replace(call), op(**named), equal_nan=True)
