"""Random valid, fully typed ONNX models, with subgraphs and functions, and small ones written as text."""

import itertools
from dataclasses import replace

import numpy as np
import onnx
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from strategies.data import Datum
from strategies.onnx import feeds, graphs, measure, storage
from strategies.onnx.model import Context

SHAPE = [4, 80]
OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
# Has a site for every strategy, so that no law rests on the luck of the draw.
EVERY_FEATURE = f"""
network (bool c, float[300] x, int8 unused) => (float[300] y, float[300] z)
<float[300] w = {{{", ".join(f"{n}.25" for n in range(300))}}}, float[300] a> {{
  a = Mul (x, w)
  s = Shape (a)
  b = Expand (a, s)
  d = Elu <alpha = 0.3> (b)
  e = custom.Block (d)
  y, z = If (c) <
    then_branch = t () => (float[300] p, float[300] q) {{ o = Relu (e) p = Erf (o) q = Sin (e) }},
    else_branch = f () => (float[300] n, float[300] m) {{ n = Neg (e) m = Cos (e) }}>
}}
<domain: "custom", opset_import: ["" : 18]> Block (i) => (j) {{ j = Erf (i) }}
"""


def info(name, shape=SHAPE, element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


class _Writer:
    def __init__(self, draw):
        self.draw, self.numbers, self.functions, self.initializers = draw, itertools.count(), [], []

    def name(self):
        return f"value_{next(self.numbers)}"

    def constant(self, array):
        self.initializers.append(numpy_helper.from_array(np.asarray(array), name := self.name()))
        return name

    def pick(self, scope):
        return self.draw(st.sampled_from(scope[::-1]))

    def body(self, scope, depth, inputs, count, extra=()):
        scope, nodes = list(scope), []
        self.nodes(nodes, scope, depth + 1)
        outputs = [self.name() for _ in range(count)]
        nodes += [helper.make_node("Neg", [self.pick(scope)], [name]) for name in outputs]
        return helper.make_graph(
            [*nodes, *(n for n, _ in extra)], "body", inputs, [*(v for _, v in extra), *map(info, outputs)]
        )

    def nodes(self, nodes, scope, depth):
        def add(op, inputs, count=1, **attributes):
            outputs = [self.name() for _ in range(count)]
            nodes.append(helper.make_node(op, inputs, outputs, name=f"/layer/{outputs[0]}", **attributes))
            return outputs

        for _ in range(self.draw(st.integers(1, 4))):
            kinds = ["Add", "weight", "reshape", "clip", "call", "constant"] + ["If", "Loop", "Scan"] * (depth < 2)
            kind, x = self.draw(st.sampled_from(kinds)), self.pick(scope)
            if kind == "Add":
                scope += add("Add", [x, self.pick(scope)])
            elif kind == "weight":
                scope += add("Mul", [x, self.constant(np.arange(320, dtype="f4").reshape(SHAPE))])
            elif kind == "constant":
                scope += add(
                    "Sub",
                    [x, *add("Abs", add("Constant", [], value=numpy_helper.from_array(np.arange(80, dtype="f4"))))],
                )
            elif kind == "reshape":
                scope += add("Reshape", [*add("Flatten", [x], axis=0), self.constant(np.array(SHAPE))])
            elif kind == "clip":
                scope += add("Clip", [x, "", self.constant(np.float32(3))])
            elif kind == "call":
                body = [helper.make_node("Add", ["a", "b"], ["t"]), helper.make_node("Elu", ["t"], ["r"])]
                body[1].attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
                body[1].attribute[0].ref_attr_name = "alpha"
                name = f"Block{len(self.functions)}"
                self.functions.append(
                    helper.make_function("local", name, ["a", "b"], ["r"], body, OPSETS[:1], ["alpha"])
                )
                scope += add(name, [x, self.pick(scope)], domain="local", alpha=0.5)
            elif kind == "If":
                scope += add(
                    "If",
                    ["flag"],
                    2,
                    then_branch=self.body(scope, depth, [], 2),
                    else_branch=self.body(scope, depth, [], 2),
                )
            elif kind == "Loop":
                step, go, again, a, b = (self.name() for _ in range(5))
                inputs = [info(step, [], TensorProto.INT64), info(go, [], TensorProto.BOOL), info(a), info(b)]
                cond = helper.make_node("Identity", [go], [again]), info(again, [], TensorProto.BOOL)
                body = self.body([*scope, a, b], depth, inputs, 3, [cond])
                *carried, scanned = add("Loop", [self.constant(np.int64(2)), "flag", x, self.pick(scope)], 3, body=body)
                self.loop_types += [*map(info, carried), info(scanned, [2, *SHAPE])]
                scope += [*carried, *add("ReduceSum", [scanned, self.constant(np.array([0]))], keepdims=0)]
            else:
                state, a, b = (self.name() for _ in range(3))
                stacked = add("Unsqueeze", [x, self.constant(np.array([0]))])
                body = self.body([*scope, state, a, b], depth, [info(state), info(a), info(b)], 2)
                scope += add(
                    "Scan", [x, *stacked, *stacked], 2, body=body, num_scan_inputs=2, scan_input_directions=[0, 1]
                )[:1]


@st.composite
def models(draw):
    writer, nodes, scope = _Writer(draw), [], ["x"]
    writer.loop_types = []
    writer.nodes(nodes, scope, 0)
    outputs = dict.fromkeys([scope[-1], writer.pick(scope[1:])])
    graph = helper.make_graph(
        nodes, "network", [info("x"), info("flag", [], TensorProto.BOOL)], list(map(info, outputs)), writer.initializers
    )

    def declare(body):
        """Inference leaves a Loop's results without a shape."""
        made = {name for node in body.node for name in node.output} - {value.name for value in body.output}
        body.value_info.extend(value for value in writer.loop_types if value.name in made)
        for inner in (a.g for node in body.node for a in node.attribute if a.HasField("g")):
            declare(inner)

    declare(graph)
    model = helper.make_model(
        graph, opset_imports=OPSETS, functions=writer.functions, ir_version=10, doc_string="secret"
    )
    onnx.checker.check_model(model, full_check=True)
    return model


def with_sparse_constant(positions):
    """The text form has no sparse tensors."""
    proto = parse("g () => (float[6] y) { y = Constant () }")
    values, indices = np.ones(len(positions), np.float32), np.array(positions, np.int64)
    tensor = onnx.helper.make_sparse_tensor(*map(onnx.numpy_helper.from_array, (values, indices)), [6])
    proto.graph.node[0].attribute.append(onnx.helper.make_attribute("sparse_value", tensor))
    return proto


def parse(text, opset=18):
    if isinstance(text, onnx.ModelProto):
        return text
    return onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : {opset}, "custom" : 1, "ai.onnx.ml" : 3]>\n{text}'
    )


def save(text, path="model.onnx", opset=18):
    onnx.save(parse(text, opset), path)
    return path


def op_types(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def written(model, folder):
    storage.write(model, folder / "out.onnx")
    return onnx.load(folder / "out.onnx")


def loaded(proto, folder):
    (folder / "in.onnx").write_bytes(proto.SerializeToString())
    return storage.load(folder / "in.onnx", folder / "weights")


def infer(proto):
    return onnx.shape_inference.infer_shapes(proto, data_prop=True)


def typed(model):
    return replace(model, types=graphs.declared_types(infer(model.proto)))


def with_owners_data(model):
    """Inputs that count as the owner's, and not as seeded."""
    return replace(model, data={name: Datum(datum.array) for name, datum in feeds.fed(model).data.items()})


def complaint(proto):
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return ""


def size(model):
    return measure.size(feeds.fed(model), model.proto.SerializeToString(), is_fed=True)


def real_context(folder, **fields):
    """A context whose help comes from onnx's own inference, checker and evaluator."""

    def evaluate(model):
        if model.proto.graph.input:
            return {}
        runner = ReferenceEvaluator(written(model, folder))
        return dict(zip(runner.output_names, runner.run(None, {}), strict=True))

    return Context(infer=infer, evaluate=evaluate, is_valid=lambda m: not complaint(written(m, folder)), **fields)
