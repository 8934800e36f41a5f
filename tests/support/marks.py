"""Programs with a marked string or number in every place that their format allows."""

import random
import struct

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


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
        helper.make_node(
            "Constant", [], ["k"], value=helper.make_tensor("", TensorProto.STRING, [1], [m.text().encode()])
        ),
        helper.make_node(
            "CategoryMapper", ["k"], [m.text()], domain="ai.onnx.ml", cats_strings=[m.text()], cats_int64s=[m.int()]
        ),
    ]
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
