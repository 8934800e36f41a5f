"""What a report says is left of the user's numbers and strings."""

import pytest

from strategies.pytorch import tensors, values
from strategies.pytorch.ir import OUR_MESSAGE, Body, Input, Op, Program, Ref, Type
from strategies.pytorch.repair import Context


def with_argument(name, value, target="aten.any.default"):
    """The value that is gone has a size that the repro no longer gives away."""
    op = Op(1, 1, target, (("self", Ref("x")), (name, value)), 2, ("y",))
    types = {"x": Type("float32", (3, 77)), "y": Type("float32", (3, 77)), "gone": Type("float32", (7319,))}
    given = Input("x", "input", tensors.seeded("x", "float32", (3, 77)))
    return Program((given,), Body((), (op,), (Ref("y"),)), types)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("end", 73.19),
        ("n", 4177),
        ("size", (3, 4177)),
        ("other", 0.7319j),
        ("other", 7319),
        ("lists", ((1, 2), (4177, 1))),
        ("", Body((), (), (0.7319,))),
    ],
)
def test_a_number_in_any_argument_is_named(name, value):
    assert len(values.remains(with_argument(name, value)).values) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("size", (3, 77, -1)),
        ("end", 2**63 - 1),
        ("min", float("-inf")),
        ("mode", "reflect"),
        ("assert_msg", OUR_MESSAGE),
    ],
)
def test_sizes_limits_and_modes_are_not(name, value):
    assert values.remains(with_argument(name, value)) == ((), ())


def test_a_string_of_a_custom_op_is_named():
    assert "secret" in values.remains(with_argument("keys", ("secret",), "mine.lookup.default")).names[0]


def test_a_float_is_made_plain_whatever_its_argument_is_called():
    assert (1, "end", 2.0) in values.literals(with_argument("end", 73.19), Context())
