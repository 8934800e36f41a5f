"""What each strategy for custom syntax does: a text before, and one candidate after."""

import pytest

from strategies import text
from strategies.custom import outline, table, types, values
from tests.support.examples import for_each, offered


def function(signature, *lines, name="@f"):
    return f"func.func {name}{signature} {{\n" + "".join(f"{line}\n" for line in lines) + "}\n"


SIN, ERF, RETURN = "%a = my.sin %x : f32", "%y = my.erf %a : f32", "return %y : f32"
CHAIN = function("(%x: f32) -> f32", SIN, ERF, RETURN)
ALONE = function("(%x: f32) -> f32", "%y = my.erf %x : f32", RETURN)
EXAMPLES = {
    "locations": (
        '#loc = loc("acme.py":1:2)\n' + function('(%x: f32 loc("x"(#loc)))', "return loc(#loc)"),
        function("(%x: f32)", "return"),
    ),
    "weights": (
        f'%w = my.constant dense<"0x{"AB" * 32}"> : tensor<8xf32>\n',
        "%w = my.constant dense<1.0> : tensor<8xf32>\n",
    ),
    "functions": (CHAIN + function("()", "return", name="@g"), CHAIN),
    "ops": (CHAIN, function("(%x: f32) -> (f32)", SIN, "return %a : f32")),
    "hoist": (
        function(
            "(%x: f32, %n: index) -> f32",
            "%r = scf.for %i = %n to %n step %n iter_args(%a = %x) -> (f32) {",
            ERF,
            "scf.yield %y : f32",
            "}",
            "return %r : f32",
        ),
        function("(%x: f32, %n: index) -> f32", "%y = my.erf %x : f32", RETURN),
    ),
    "slices": (
        function("(%x: f32)", "my.print %x : f32", SIN, "my.print %a : f32", "return"),
        function("(%x: f32)", "my.print %x : f32", "return"),
    ),
    "bypass": (CHAIN, ALONE),
    "chains": (
        function("(%0: f32)", *(f"%{n + 1} = my.sin %{n} : f32" for n in range(40)), "my.print %40 : f32", "return"),
        function("(%0: f32)", *(f"%{n + 1} = my.sin %{n} : f32" for n in range(20)), "my.print %20 : f32", "return"),
    ),
    "feeders": (
        function("(%x: f32)", SIN, ERF, "%z = my.cos %y : f32", "my.print %z : f32", "return"),
        function("(%x: f32, %in3: f32)", "my.print %in3 : f32", "return"),
    ),
    "reshapes": (
        function("(%x: f32)", "%s = my.splat %x : f32 -> tensor<4xf32>", "my.print %s : tensor<4xf32>", "return"),
        function("(%x: f32)", "my.print %x : f32", "return"),
    ),
    "constants": (
        function("() -> f32", "%a = my.constant 1.0 : f32", ERF, RETURN),
        function("(%in1: f32) -> f32", "%y = my.erf %in1 : f32", RETURN),
    ),
    "blocks": (
        function(
            "(%x: f32, %c: i1)",
            "cf.cond_br %c, ^a, ^b(%x : f32)",
            "^a:  // pred: ^bb0",
            "my.unreachable",
            "^b(%a: f32):",
            ERF,
            "return",
        ),
        function("(%x: f32, %c: i1, %a: f32)", ERF, "return"),
    ),
    "types": (
        function("(%x: i4)", "%a = my.concat %x, %x : i4, i4", "my.add %a, %a : i8", "return"),
        function("(%x: i4, %in1: i8)", "my.add %in1, %in1 : i8", "return"),
    ),
    "users": (
        function("()", "%a = my.constant 1.0 : f32", "my.print %a : f32", "return"),
        function("() -> (f32)", "%a = my.constant 1.0 : f32", "return %a : f32"),
    ),
    "wrappers": (
        function(
            "(%n: i32)",
            "my.share {",
            "  my.nest (%a) : f32 = (%n) {",
            f"    {ERF}",
            "    my.yield",
            "  }",
            "}",
            "return",
        ),
        function("(%n: i32, %in1_0: f32)", "%y = my.erf %in1_0 : f32", "return"),
    ),
    "housing": (
        "my.global internal @g : f32 {\n%a = my.zero : f32\nmy.has_value %a : f32\n}\n",
        'func.func @"g"() {\n%a = my.zero : f32\n  return\n}\n',
    ),
    "symbols": ("my.private {type = private} @unused : i32\n" + ALONE, ALONE),
    "arguments": (ALONE.replace("%x: f32", "%x: f32, %z: i1"), ALONE),
    "attributes": (ALONE.replace("%x :", "%x {a = {b = 1}} :"), ALONE),
    "aliases": ("#a = 1\n#b = [#a]\n#c = 2\nmy.op #b\n", "#a = 1\n#b = [#a]\nmy.op #b\n"),
    "names": (
        "module @jit_acme {\n" + ALONE.replace("@f", "@acme") + "}\n",
        "module {\n" + ALONE.replace("%x", "%0").replace("%y", "%1") + "}\n",
    ),
}


@for_each([each for each in table.STRATEGIES if each not in text.STRATEGIES])
def test_example(strategy):
    before, after = EXAMPLES[strategy.name]
    assert after in map(str, offered(strategy, text.Text.of(before), None))


# fmt: off
KINDS = {
    "an op with several results": ("ops",
        function("(%x: f32)", "%d:2 = my.declare %x : (f32) -> (f32, i1)", "my.print %d#1 : i1", "return"),
        function("(%x: f32, %in1: f32, %in1.1: i1)", "my.print %in1.1 : i1", "return")),
    "the ports of a circuit": ("ops",
        "hw.module @m(out y : i8) {\n%w = sv.wire : !hw.inout<i8>\n%r = sv.read %w : (!hw.inout<i8>) -> i8\n%y = my.not %r : i8\nhw.output %y : i8\n}\n",
        "hw.module @m(out o0 : i8) {\n%w = sv.wire : !hw.inout<i8>\n%r = sv.read %w : (!hw.inout<i8>) -> i8\nhw.output %r : i8\n}\n"),
    "a region on a line of its own, which yields no result": ("hoist",
        function("(%x: f32) -> f32", "%r = my.while(%a = %x) : f32", "cond {", "%c = my.test %a : (f32) -> i1", "my.return %c, %a : i1, f32", "} do {", "my.return %a : f32", "}", "return %r : f32"),
        function("(%x: f32) -> (i1)", "%c = my.test %x : (f32) -> i1", "return %c : i1")),
    "a terminator of any name": ("hoist",
        function("(%a: f32)", "%t = my.map : () -> tensor<4xf32> {", ERF, "my.give %y : f32", "}", "return"),
        function("(%a: f32) -> (f32)", ERF, "return %y : f32")),
    "a name that the next region uses again": ("hoist",
        function("(%x: f32)", "my.once {", SIN, "}", "my.twice {", SIN, "}", "return"),
        function("(%x: f32)", "%v2_0 = my.sin %x : f32", "my.twice {", SIN, "}", "return")),
    "a branch to a block that was joined": ("blocks",
        function("(%c: i1)", "cf.br ^a", "^a:", "cf.cond_br %c, ^b, ^c", "^b:", "cf.br ^a", "^c:", "return"),
        function("(%c: i1)", "cf.br ^a", "^a:", "cf.cond_br %c, ^b, ^b", "^b:", "return")),
    "a function that its body does without": ("housing",
        "tt.func @k() {\n  %r = tt.range : i32\n  tt.return\n}\n", "%r = tt.range : i32\n"),
}
# fmt: on


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_of_syntax(kind):
    name, before, after = KINDS[kind]
    strategy = next(each for each in table.STRATEGIES if each.name == name)
    assert after in map(str, offered(strategy, text.Text.of(before), None))


@pytest.mark.parametrize("length", [300, 900])
def test_a_long_chain_has_few_feeders(length):
    chain = [*(f"%{n + 1} = my.sin %{n} : f32" for n in range(length)), f"my.print %{length} : f32"]
    assert 5 < len(values.feeders(text.Text.of(function("(%0: f32)", *chain, "return")), None)) < 30


@pytest.mark.parametrize(
    ("line", "type"),
    [
        ("%r = tt.splat %n : i32 -> tensor<32xi32> loc(#loc1)", "tensor<32xi32>"),
        ("%r = arith.extf %n : f16 to f32", "f32"),
        ("%r = stablehlo.dot %a, %b {x = 1 : i32} : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>", "tensor<f32>"),
        ("%r = arith.cmpi slt, %a, %b : tensor<32xi32>", "tensor<32xi1>"),
        ("%r = arith.select %c, %a, %b : tensor<2xi1>, tensor<2xf32>", "tensor<2xf32>"),
        ("%r = tt.load %p : tensor<32x!tt.ptr<f32>>", "tensor<32xf32>"),
        ('%r = hw.instance "u" @m(a: %a: i8) -> (y: i4)', "i4"),
        ("%r = fir.box_addr %b : (!fir.boxproc<() -> ()>) -> (() -> ())", "() -> ()"),
        (
            "%r = my.iota : tensor<8xi32>\nmy.reduce(%x init: %a), (%r init: %b) : (f32, tensor<8xi32>, f16, i16) -> f32",
            "tensor<8xi32>",
        ),
        ("%r = seq.firmem 0, 1 : <16 x 8>", None),
        ("%r = fir.load %p : !fir.ref<i32>", "i32"),
    ],
)
def test_the_type_of_a_result(line, type):
    found = outline.of(text.Text.of(line))
    assert types.of_result(found, found.statements[0]) == type
