"""What each strategy for custom syntax does: a text before, and one candidate after."""

import pytest

from strategies import text
from strategies.custom import outline, table, types
from tests.support.examples import for_each, offered


def function(signature, *lines, name="@f"):
    return f"func.func {name}{signature} {{\n" + "".join(f"{line}\n" for line in lines) + "}\n"


SIN, ERF, RETURN = "%a = my.sin %x : f32", "%y = my.erf %a : f32", "return %y : f32"
CHAIN = function("(%x: f32) -> f32", SIN, ERF, RETURN)
ALONE = function("(%x: f32) -> f32", "%y = my.erf %x : f32", RETURN)
EXAMPLES = {
    "locations": ('#loc = loc("acme.py":1:2)\n' + function('(%x: f32 loc("x"(#loc)))', "return loc(#loc)"), function("(%x: f32)", "return")),
    "weights": (f'%w = my.constant dense<"0x{"AB" * 32}"> : tensor<8xf32>\n', "%w = my.constant dense<1.0> : tensor<8xf32>\n"),
    "functions": (CHAIN + function("()", "return", name="@g"), CHAIN),
    "ops": (CHAIN, function("(%x: f32) -> (f32)", SIN, "return %a : f32")),
    "hoist": (
        function("(%x: f32, %n: index) -> f32", "%r = scf.for %i = %n to %n step %n iter_args(%a = %x) -> (f32) {", ERF, "scf.yield %y : f32", "}", "return %r : f32"),
        function("(%x: f32, %n: index) -> f32", "%y = my.erf %x : f32", RETURN)),
    "slices": (function("(%x: f32)", "my.print %x : f32", SIN, "my.print %a : f32", "return"), function("(%x: f32)", "my.print %x : f32", "return")),
    "bypass": (CHAIN, ALONE),
    "feeders": (
        function("(%x: f32)", SIN, ERF, "%z = my.cos %y : f32", "my.print %z : f32", "return"),
        function("(%x: f32, %in3: f32)", "my.print %in3 : f32", "return")),
    "reshapes": (
        function("(%x: f32)", "%s = my.splat %x : f32 -> tensor<4xf32>", "my.print %s : tensor<4xf32>", "return"),
        function("(%x: f32)", "my.print %x : f32", "return")),
    "constants": (
        function("() -> f32", "%a = my.constant 1.0 : f32", ERF, RETURN),
        function("(%in1: f32) -> f32", "%y = my.erf %in1 : f32", RETURN)),
    "arguments": (ALONE.replace("%x: f32", "%x: f32, %z: i1"), ALONE),
    "attributes": (ALONE.replace("%x :", "%x {a = {b = 1}} :"), ALONE),
    "aliases": ("#a = 1\n#b = [#a]\n#c = 2\nmy.op #b\n", "#a = 1\n#b = [#a]\nmy.op #b\n"),
    "names": (ALONE.replace("@f", "@acme"), ALONE.replace("%x", "%0").replace("%y", "%1")),
}  # fmt: skip


@for_each([each for each in table.STRATEGIES if each not in text.STRATEGIES])
def test_example(strategy):
    before, after = EXAMPLES[strategy.name]
    assert after in map(str, offered(strategy, text.Text.of(before), None))


@pytest.mark.parametrize(
    ("line", "type"),
    [
        ("%r = tt.splat %n : i32 -> tensor<32xi32> loc(#loc1)", "tensor<32xi32>"),
        ("%r = arith.extf %n : f16 to f32", "f32"),
        ("%r = stablehlo.dot %a, %b {x = 1 : i32} : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>", "tensor<f32>"),
        ("%r = arith.cmpi slt, %a, %b : tensor<32xi32>", "tensor<32xi1>"),
        ("%r = arith.select %c, %a, %b : tensor<2xi1>, tensor<2xf32>", "tensor<2xf32>"),
        ("%r = tt.load %p : tensor<32x!tt.ptr<f32>>", "tensor<32xf32>"),
        ("%r = fir.load %p : !fir.ref<i32>", "i32"),
    ],
)
def test_the_type_of_a_result(line, type):
    found = outline.of(text.Text.of(line))
    assert types.of_result(found, found.statements[0]) == type
