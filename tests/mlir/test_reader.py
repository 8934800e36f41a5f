import pytest

from strategies.base import ReadError, TooLarge
from strategies.mlir import literals, printer, reader
from strategies.mlir.ir import count_ops
from tests.support.tools import generic

ODD = r"""
#set = affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 <= 9)>
#map = affine_map<(d0) -> (d0 floordiv 2)>
!pair = tuple<i1, () -> (i2, i3)>
module attributes {"x.odd key" = "a \"}\" // no comment", x.unit, x.f = (i1) -> (() -> i1)} {
  %later = "x.graph"(%first) : (i1) -> i1
  "x.a"() ({ "x.use"(%last) : (i8) -> () }, { "x.use"(%last) : (i8) -> () }, {}, { ^empty: }) : () -> ()
  %first, %group:2 = "x.many"() <{s = #set, m = [#map, {k = 1}]}> : () -> (i1, !pair, () -> i1) loc(fused["a.py":1:2, "b"])
  %last = "x.raw"(%group#1) <[1, 2]> {w = dense_resource<blob> : tensor<2xi32>, t = !x.t<"a>b", (<1>)>} : (() -> i1) -> i8
  func.func @f(%a: i32 loc("arg")) -> (() -> i1) {
    cf.br ^late
  ^early:
    %f = "x.f"(%v) : (i32) -> (() -> i1)
    return %f : () -> i1
  ^late:
    %v = arith.addi %a, %a : i32
    cf.br ^early
  }
}
{-# dialect_resources: { builtin: { blob: "0x040000000100000002000000" } } #-}
"""


@pytest.mark.parametrize("flags", [[], ["--mlir-print-debuginfo"]])
def test_odd_syntax_round_trips(flags):
    flags = ["--allow-unregistered-dialect", *flags]
    printed = generic(ODD, *flags)
    assert generic(printer.show(reader.parse(printed.encode())).text, *flags) == generic(printed, *flags)


def test_weights_stay_in_the_file(tmp_path):
    weights = "0123ABCD" * 4000
    text = f'%0 = "arith.constant"() <{{value = dense<"0x{weights}"> : tensor<4000xi32>}}> : () -> tensor<4000xi32>\n'
    (tmp_path / "in.mlir").write_text(text)
    printed = printer.show(reader.read(tmp_path / "in.mlir"))
    printed.write(tmp_path / "out.mlir")
    assert len(printed.text) < 200
    assert printed.blob_bytes == len(weights)
    assert (tmp_path / "out.mlir").read_text() == text


def test_unused_aliases_and_resources_go():
    text = '#a = 1\n#b = [#a]\n#c = 2\n"x.op"() {k = #b} : () -> ()\n{-# dialect_resources: { builtin: { w: "0x04000000" } } #-}'
    assert printer.show(reader.parse(text.encode())).text == '#a = 1\n#b = [#a]\n"x.op"() {k = #b} : () -> ()\n'


def test_crlf_and_a_byte_order_mark_change_nothing():
    text = generic(ODD, "--allow-unregistered-dialect")
    saved = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
    assert printer.show(reader.parse(saved)).text == printer.show(reader.parse(text.encode())).text


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('"x.a"(%0) : (i1) -> ()', "%0 is never defined"),
        ('"x.a"() ({ "x.br"()[^b] : () -> () }) : () -> ()', "a block is missing"),
        ('%0 = "x.a"() : () -> ()', "does not fit"),
        ('\n"x.a"() {k = "open} : () -> ()', "line 2: a string does not end"),
        ('%0 = "x.a"() : () -> (*i1)', "expected a type"),
        ("func.func @f() { return }", "generic form"),
    ],
)
def test_faults_are_named(text, complaint):
    with pytest.raises(ReadError, match=complaint):
        reader.parse(text.encode())


def test_nesting_has_a_limit():
    def nested(depth):
        return ('"x.a"() ({' * depth + "}) : () -> ()" * depth).encode()

    module = reader.parse(nested(reader.MAX_DEPTH))
    assert count_ops(module.rewritten(lambda op: op).ops) == reader.MAX_DEPTH
    with pytest.raises(TooLarge):
        reader.parse(nested(100_000))


@pytest.mark.parametrize(
    "body",
    [
        "[1.5e+00, 0x7FC00000, 0xFF800000]> : tensor<3xf32",
        "[-9223372036854775807, 2]> : tensor<2xsi64",
        "[[true], [false]]> : tensor<2x1xi1",
        "7> : tensor<2x2xui8",
    ],
)
def test_constants_are_read_and_written(body):
    literal = f"dense<{body}>"
    array = literals.to_array(literal, reader.parse(b""))
    assert literals.from_array(array, literals.dense(literal).shape.element) == literal
