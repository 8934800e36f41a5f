"""ONNX cases: a node from onnx's own backend tests, planted among other nodes and inside an If, a Loop or a function.

The test's model, which is that node alone, is the known form.
"""

import itertools
import random
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, parser

_UNARY = ("Neg", "Abs", "Tanh", "Sigmoid", "Relu")
_HOSTS = {*_UNARY, "Identity", "Add", "If", "Loop", "Scan", "Constant", "SequenceMap"}
_HOLDERS = ((), ("If",), ("Loop",), ("function",), ("function", "If"), ("If", "Loop"))
# What the backend tests lack.
_HEAD = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3, "com.microsoft" : 1]> g '
_OTHERS = (
    "(float[4,8] x) => (float[4,8] y) { y = com.microsoft.Gelu (x) }",
    "(float[4,8] x, float[8] b) => (float[4,8] y) { y = com.microsoft.BiasGelu (x, b) }",
    "(float[4,8] a, float[2,8] b) => (float[4,2] y) { y = com.microsoft.FusedMatMul <transB = 1> (a, b) }",
    "(float[4,2] x) => (float[4,2] y) { y = ai.onnx.ml.Scaler <offset = [0.1, 0.2], scale = [2.5, 3.5]> (x) }",
    '(float[4,2] x) => (seq(map(string, float)) y) { y = ai.onnx.ml.ZipMap <classlabels_strings = ["a", "b"]> (x) }',
    '(map(string, float) x) => (float[1,2] y) { y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x) }',
)


def cases(count: int, rng: random.Random, work: Path) -> Iterator[dict[str, Any]]:
    """Domains and kinds of value take turns, with plain tensors having every other one."""
    groups = defaultdict(list)
    for model in _single_nodes():
        values = (*model.graph.input, *model.graph.output)
        kinds = {"string" if v.type.tensor_type.elem_type == TensorProto.STRING else _kind(v) for v in values}
        groups[model.graph.node[0].domain or "ai.onnx", min(kinds)].append(model)
    turns = [each for group in sorted(groups) for each in (group, ("ai.onnx", "tensor"))]
    for n, group in enumerate(itertools.cycle(turns)):
        known = rng.choice(groups[group])
        if _is_valid(model := _Host(known, rng).model()):
            name = known.graph.node[0].op_type
            onnx.save(model, file := work / f"{n}-{name}.onnx")
            yield {"file": str(file), "opt": "", "dialect": group[0], "trigger": ("op", name), "known": 1}
            count -= 1
        if count <= 0:
            return


def _kind(value: ValueInfoProto) -> str:
    return str(value.type.WhichOneof("value")).removesuffix("_type")


def _single_nodes() -> list[ModelProto]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.loader import load_model_tests

        tests = sorted(load_model_tests(kind="node"), key=lambda test: test.name)
    models = [test.model or onnx.load(Path(test.model_dir or "", "model.onnx")) for test in tests]
    models += [parser.parse_model(_HEAD + text) for text in _OTHERS]
    singles = (model for model in models if len(model.graph.node) == 1 and model.graph.node[0].op_type not in _HOSTS)
    return [m for m in singles if not any(a.HasField("g") for a in m.graph.node[0].attribute) and _is_valid(m)]


def _is_valid(model: ModelProto) -> bool:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


class _Host:
    def __init__(self, known: ModelProto, rng: random.Random) -> None:
        self.known, self.rng, self.numbers = known, rng, itertools.count()
        self.functions, self.opsets = list[onnx.FunctionProto](), list(known.opset_import)
        if not any(opset.domain == "" for opset in self.opsets):
            self.opsets.append(helper.make_opsetid("", 21))

    def model(self) -> ModelProto:
        side = helper.make_tensor_value_info("side", TensorProto.FLOAT, [3, 5])
        inputs, nodes = [*self.known.graph.input, side], list[NodeProto]()
        holders = self.rng.choice(_HOLDERS)
        outputs = self.held(holders, [self.chain(value, nodes) for value in inputs], nodes)
        outputs = [self.chain(value, nodes) for value in outputs]
        graph = helper.make_graph(nodes, "host", [*inputs, _flag("flag")], outputs, self.known.graph.initializer)
        imports = [*self.opsets, helper.make_opsetid("local", 1)]
        return helper.make_model(graph, opset_imports=imports, functions=self.functions, ir_version=13)

    def like(self, value: ValueInfoProto) -> ValueInfoProto:
        return helper.make_value_info(f"v{next(self.numbers)}", value.type)

    def chain(self, value: ValueInfoProto, nodes: list[NodeProto]) -> ValueInfoProto:
        """Some nodes that keep the type. No node takes a map."""
        is_float, first = value.type.tensor_type.elem_type == TensorProto.FLOAT, value
        for _ in range(0 if "map_type" in str(value.type) else self.rng.randint(1, 6 if is_float else 2)):
            op = self.rng.choice((*_UNARY, "Add")) if is_float else "Identity"
            inputs = [value.name, first.name] if op == "Add" else [value.name]
            nodes.append(helper.make_node(op, inputs, [(value := self.like(value)).name]))
        return value

    def held(
        self, holders: tuple[str, ...], values: list[ValueInfoProto], nodes: list[NodeProto]
    ) -> list[ValueInfoProto]:
        """The planted node's results, and the side value last."""
        if not holders:
            node, results = NodeProto(), [self.like(value) for value in self.known.graph.output]
            node.CopyFrom(self.known.graph.node[0])
            pairs = zip((*self.known.graph.input, *self.known.graph.output), (*values[:-1], *results), strict=True)
            names = {old.name: new.name for old, new in pairs}
            node.input[:], node.output[:] = ([names.get(n, n) for n in side] for side in (node.input, node.output))
            nodes.append(node)
            return [*results, self.chain(values[-1], nodes)]
        inner, given = list[NodeProto](), [self.like(v) for v in values] if holders[0] == "function" else values
        made = self.held(holders[1:], [self.chain(value, inner) for value in given], inner)
        results = [self.like(value) for value in made]
        outputs, name = [value.name for value in results], f"body{next(self.numbers)}"
        if holders[0] == "function":
            formal = [*(value.name for value in given), "flag"], [value.name for value in made]
            self.functions.append(helper.make_function("local", name, *formal, inner, self.opsets))
            nodes.append(helper.make_node(name, [*(value.name for value in values), "flag"], outputs, domain="local"))
        elif holders[0] == "If":
            other = list[NodeProto]()
            made_otherwise = self.held((), values, other)
            ways = [helper.make_graph(n, name, [], r) for n, r in ((inner, made), (other, made_otherwise))]
            nodes.append(helper.make_node("If", ["flag"], outputs, then_branch=ways[0], else_branch=ways[1]))
        else:
            count = helper.make_tensor_value_info(f"{name}_i", TensorProto.INT64, [])
            inner.append(helper.make_node("Identity", [f"{name}_go"], [f"{name}_on"]))
            body = helper.make_graph(inner, name, [count, _flag(f"{name}_go")], [_flag(f"{name}_on"), *made])
            nodes.append(helper.make_node("Loop", ["", "flag"], outputs, body=body))
            for value in results:  # each is stacked
                tensor = value.type.tensor_type
                value.type.CopyFrom(
                    helper.make_tensor_type_proto(tensor.elem_type, [None] * (len(tensor.shape.dim) + 1))
                )
        return results


def _flag(name: str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.BOOL, [])
