"""Marks planted everywhere that a format allows are gone after the strategies, or announced."""

import random
import struct

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from strategies.mlir import contents as mlir_contents
from strategies.mlir import printer, reader
from strategies.mlir import remains as mlir_remains
from strategies.mlir import table as mlir_table
from strategies.mlir.context import Context as MlirContext
from strategies.onnx import contents, remains, table
from strategies.onnx.model import Context
from strategies.remains import Remains, is_telling
from tests.support.onnx_models import complaint, loaded, parse, with_owners_data, written

MLIR_POLISH = ("splats", "locations", "resources", "numbers", "literals", "names")
ONNX_POLISH = ("splats", "literals", "names")


def polished(program, strategies, names, context):
    for strategy in strategies:
        if strategy.name in names and (sites := strategy.sites(program, context)):
            program = strategy.apply(program, sites, context)
    return program


class Marks:
    """One string or one number is the mark. All other places get something mute."""

    def __init__(self, seed, place=None):
        rng = random.Random(seed)
        self.word, self.whole = f"zq{rng.getrandbits(32):08x}", rng.randrange(100_001, 999_999, 2)
        self.real, self.place, self.count = rng.randrange(1001, 9999, 2) / 8, place, 0

    def _is_marked(self):
        self.count += 1
        return self.place in (None, self.count)

    def text(self):
        return f"{self.word}_{self.count}" if self._is_marked() else f"q{self.count}"

    def float(self):
        return self.real if self._is_marked() else 1.0

    def int(self):
        return self.whole if self._is_marked() else 1

    def are_in(self, content):
        packed = struct.pack("<f", self.real), struct.pack("<d", self.real), struct.pack("<i", self.whole)
        varint = onnx.AttributeProto(i=self.whole).SerializeToString()[1:]
        spelled = [self.word, str(self.real), str(self.whole), *(each.hex().upper() for each in packed)]
        return any(each in content for each in (*packed, varint, *map(str.encode, spelled)))


def marked_mlir(m):
    def hexed(count):
        return np.array([m.float(), *[1] * (count - 1)], "<f4").tobytes().hex().upper()

    function, key, alias, quantized = m.text(), m.text(), m.text(), f"!quant.uniform<i8:f32, {m.float()}>"
    return f"""
#{alias} = #x.thing<"{m.text()}", {m.float()}>
#loc = loc("{m.text()}":1:2)
"builtin.module"() <{{sym_name = "{m.text()}"}}> ({{
  "x.global"() <{{sym_name = "{m.text()}", initial = dense<[{m.float()}, 1.0]> : tensor<2xf32>}}> : () -> ()
  "func.func"() <{{function_type = ({quantized}) -> (), sym_name = "{function}", arg_attrs = [{{{m.text()} = 1}}]}}> ({{
  ^bb0(%q: {quantized} loc("{m.text()}")):
    %0 = "arith.constant"() <{{value = {m.float()} : f32}}> : () -> f32 loc(#loc)
    %1 = "arith.constant"() <{{value = dense<[{m.int()}, 1]> : tensor<2xi64>}}> : () -> tensor<2xi64>
    %2 = "arith.constant"() <{{value = dense<{m.float()}> : tensor<90xf32>}}> : () -> tensor<90xf32>
    %3 = "arith.constant"() <{{value = dense<"0x{hexed(2)}"> : tensor<2xf32>}}> : () -> tensor<2xf32>
    %4 = "arith.constant"() <{{value = dense<"0x{hexed(300)}"> : tensor<300xf32>}}> : () -> tensor<300xf32>
    %5 = "arith.constant"() <{{value = dense_resource<{key}> : tensor<2xf32>}}> : () -> tensor<2xf32>
    %6 = "arith.constant"() <{{value = sparse<[[0]], [{m.float()}]> : tensor<4xf32>}}> : () -> tensor<4xf32>
    %7 = "arith.constant"() <{{value = dense<({m.float()}, 0.0)> : tensor<complex<f32>>}}> : () -> tensor<complex<f32>>
    %8 = "x.op"() <{{words = dense<["{m.text()}", "b"]> : tensor<2x!x.string>, list = array<f32: {m.float()}, 1.0>}}> : () -> !x.struct<"{m.text()}">
    "x.op"() <{{message = "{m.text()}", seed = {m.int()} : i64, other = #{alias}}}> {{{m.text()} = [{m.int()}, 1]}} : () -> ()
    "func.call"(%q) <{{callee = @{function}}}> : ({quantized}) -> () loc(fused["{m.text()}"])
    "func.return"() : () -> ()
  }}) : () -> ()
}}) : () -> ()
{{-#
  dialect_resources: {{ builtin: {{ {key}: "0x04000000{hexed(2)}" }} }},
  external_resources: {{ notes: {{ author: "{m.text()}" }} }}
#-}}
""".replace("notes", "n").replace("author", "a")


def marked_onnx(m):
    def tensor(values, dtype, name=None):
        return numpy_helper.from_array(np.array(values, dtype), name or m.text())

    def sparse():
        return helper.make_sparse_tensor(tensor([m.float(), 1], "f4"), tensor([0, m.int()], "i8"), [1 << 20])

    x, y, domain, name, key = (m.text() for _ in range(5))
    inner = helper.make_node("Elu", ["i"], ["j"], m.text(), m.text())
    inner.attribute.append(onnx.AttributeProto(name="alpha", ref_attr_name=key, type=onnx.AttributeProto.FLOAT))
    opsets = [helper.make_opsetid(*each) for each in (("", 21), ("ai.onnx.ml", 3), (domain, 1), (m.text(), 1))]
    function = helper.make_function(
        domain, name, ["i"], ["j"], [inner], opsets[:1], [], [helper.make_attribute(key, m.float())], m.text()
    )
    nodes = [
        helper.make_node(name, [x], [y], domain=domain, **{key: m.float()}),
        helper.make_node("Constant", [], [m.text()], value=tensor([m.float()], "f8")),
        helper.make_node("Constant", [], [m.text()], value_ints=[m.int(), 1]),
        helper.make_node("Constant", [], [m.text()], value_string=m.text()),
        helper.make_node("Constant", [], [m.text()], sparse_value=sparse()),
        helper.make_node("LinearRegressor", [y], [m.text()], domain="ai.onnx.ml", coefficients=[m.float(), 1.0]),
        helper.make_node("Constant", [], ["k"], value=helper.make_tensor("", TensorProto.STRING, [1], [m.text().encode()])),
        helper.make_node("CategoryMapper", ["k"], [m.text()], domain="ai.onnx.ml", cats_strings=[m.text()], cats_int64s=[m.int()]),
    ]  # fmt: skip
    helper.set_metadata_props(nodes[0], {m.text(): m.text()})
    weights = [tensor(m.float(), "f4"), tensor([m.int(), 1], "i4"), tensor([m.float(), *[1] * 300], "f4")]
    weights[0].doc_string = m.text()
    given = helper.make_tensor_value_info(x, TensorProto.FLOAT, [m.text(), 2], m.text(), [m.text(), ""])
    listed = helper.make_tensor_sequence_value_info(m.text(), TensorProto.FLOAT, [m.text()])
    made = helper.make_tensor_value_info(y, TensorProto.FLOAT, [None, 2])
    graph = helper.make_graph(nodes, m.text(), [given, listed], [made], weights, m.text(), [], [sparse()])
    model = helper.make_model(graph, opset_imports=opsets, functions=[function], ir_version=10, producer_name=m.text())
    helper.set_model_props(model, {m.text(): m.text()})
    return model


def places(marked):
    marked(counting := Marks(0))
    return range(1, counting.count + 1)


def mlir_bytes(module, folder):
    printer.show(module).write(folder / "out.mlir")
    return (folder / "out.mlir").read_bytes()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("remains")


@settings(max_examples=2)
@given(st.integers(0, 1 << 16))
def test_each_mlir_mark_is_announced_for_as_long_as_it_is_there(folder, seed):
    assert mlir_remains.remains(*[reader.parse(marked_mlir(Marks(seed, 0)).encode())] * 2) == Remains()
    stay = 0
    for place in places(marked_mlir):
        original = reader.parse(marked_mlir(marks := Marks(seed, place)).encode())
        assert marks.are_in(mlir_bytes(original, folder))
        assert any(mlir_remains.remains(original, original)), place
        repro = polished(original, mlir_table.STRATEGIES, MLIR_POLISH, MlirContext())
        is_left = marks.are_in(mlir_bytes(repro, folder))
        assert any(mlir_remains.remains(original, repro)) == is_left, place
        stay += is_left
    assert stay == 7  # three integers, two attribute names, an alias and a foreign resource


@settings(max_examples=2)
@given(st.integers(0, 1 << 16))
def test_each_onnx_mark_is_announced_and_then_replaced(folder, seed):
    assert remains.remains(*[loaded(marked_onnx(Marks(seed, 0)), folder)] * 2) == Remains()
    for place in places(marked_onnx):
        original = loaded(marked_onnx(marks := Marks(seed, place)), folder)
        assert marks.are_in(written(original, folder).SerializeToString())
        assert any(remains.remains(original, original)), place
        repro = polished(original, table.STRATEGIES, ONNX_POLISH, Context())
        assert not marks.are_in(written(repro, folder).SerializeToString()), place
        assert remains.remains(original, repro) == Remains(), place
    assert not complaint(written(repro, folder))


def test_what_stays_is_described(tmp_path):
    text = """ranker (float[1,2] x) => (float[1,1] y) <float[2] w = {0.3, %s}> {
        a = Mul (x, w)  y = ai.onnx.ml.LinearRegressor <coefficients = [0.731, -1.207], post_transform = "LOGISTIC"> (a) }"""
    original = loaded(parse(text.replace("0.3,", "0.15,") % 0.35), tmp_path)
    left = remains.remains(original, with_owners_data(loaded(parse(text % 0.7), tmp_path)))
    assert left.values == (
        "2 numbers in the attribute coefficients of LinearRegressor",
        "2 numbers in the tensor w, computed from the original's",
        "the data for the input x, which you gave or the original computed",
    )
    assert left.names == ("the name 'ranker'", "the domain 'custom'")


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0, 2, 3, 1], "i8", False), ([1, 224, -1], "i8", False), ([2**63 - 1], "i8", False), (range(99), "i8", False),
        ([0.5] * 99, "f4", False), ([-np.inf], "f4", False), ([], "f4", False), ([128], "u1", False),
        ([1e-5], "f4", True), ([3, -2, 5], "i1", True), ([1, 223], "i8", True), ([0, 1, 1] * 9, "?", True),
    ],
)  # fmt: skip
def test_only_fills_axes_limits_and_sizes_say_nothing(values, dtype, expected):
    assert is_telling(np.array(values, dtype), {224}) == expected


def test_defined_names_leave_out_op_types_and_attribute_keys(tmp_path):
    text = "net (float[batch] alpha) => (float[batch] Elu) { [first] Elu = Elu <alpha = 0.3> (alpha) }"
    assert contents.defined_names(loaded(parse(text), tmp_path)) == {"net", "batch", "first"}
    module = reader.parse(b'"x.f"() {sym_name = "forward", mode = "edge"} : () -> () loc("fc1"("mode"))')
    assert mlir_contents.defined_names(module) == {"forward", "fc1"}
