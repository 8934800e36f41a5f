"""What each ONNX strategy does: a model before, and one candidate after."""

import json
from dataclasses import dataclass, replace

import numpy as np
import onnx

from strategies.data import Datum
from strategies.onnx import graphs, weights
from strategies.onnx.table import STRATEGIES
from tests.support.examples import for_each, offered
from tests.support.onnx_models import (
    complaint,
    loaded,
    parse,
    real_context,
    size,
    typed,
    with_owners_data,
    with_sparse_constant,
    written,
)


@dataclass
class Example:
    before: str
    after: str
    blamed: tuple[str, ...] = ()
    is_run: bool = False


def numbers(count):
    return "{" + ", ".join(f"{n}.25" for n in range(count)) + "}"


def ensemble(ids, modes, yes, no, leaves):
    nodes = f"""nodes_treeids = {[0] * len(ids)}, nodes_nodeids = {ids}, nodes_featureids = {[0] * len(ids)},
        nodes_modes = {json.dumps(modes)}, nodes_values = {[0.5] * len(ids)},
        nodes_truenodeids = {yes}, nodes_falsenodeids = {no}, target_nodeids = {leaves},
        target_treeids = {[0] * len(leaves)}, target_ids = {[0] * len(leaves)}, target_weights = {[1.0] * len(leaves)}"""
    return f"g (float[1,1] x) => (float[1,1] y) {{ y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1, {nodes}> (x) }}"


def encoder(lists):
    return f"g (string[2] x) => (int64[2] y) {{ y = ai.onnx.ml.LabelEncoder <{lists}> (x) }}"


UNARY = "g (float[2] x) => (float[2] y)"
ERF = f"{UNARY} {{ y = Erf (x) }}"
WEIGHTED = f"g () => (float[300] y) <float[300] w = {numbers(300)}> {{ y = Erf (w) }}"
CHOICE = "g (bool c, float[2] x) => (float[2] y)"
ELSE = "else_branch = e () => (float[2] n) { n = Neg (x) }"

# fmt: off
EXAMPLES = {
    "weights": Example(
        WEIGHTED,
        "g (float[300] w) => (float[300] y) { y = Erf (w) }"),
    "blame": Example(
        f"{UNARY} {{ a = Relu (x) b = Erf (a) y = Tanh (b) }}",
        "g (float[2] a) => (float[2] b) { b = Erf (a) }", blamed=("b",)),
    "ops": Example(
        f"{UNARY} {{ a = Relu (x) y = Erf (a) }}",
        "g (float[2] a) => (float[2] y) { y = Erf (a) }"),
    "functions": Example(
        f'{UNARY} {{ y = custom.Block (x) }} <domain: "custom", opset_import: ["" : 18]> Block (p) => (q) {{ q = Erf (p) }}',
        ERF),
    "results": Example(
        "g (float[2] x) => (float[2] y, float[2] z) { y = Erf (x) z = Relu (x) }",
        ERF),
    "hoist": Example(
        f"{CHOICE} {{ y = If (c) <then_branch = t () => (float[2] r) {{ r = Erf (x) }}, {ELSE}> }}",
        ERF),
    "bodies": Example(
        f"{CHOICE} {{ y = If (c) <then_branch = t () => (float[2] r) {{ a = Relu (x) r = Erf (a) }}, {ELSE}> }}",
        f"{CHOICE} {{ y = If (c) <then_branch = t () => (float[2] r) {{ r = Erf (x) }}, {ELSE}> }}"),
    "carried": Example(
        f"""{CHOICE} {{ y, z = If (c) <then_branch = t () => (float[2] r, float[2] s) {{ r = Erf (x) s = Sin (x) }},
                                      else_branch = e () => (float[2] n, float[2] m) {{ n = Neg (x) m = Cos (x) }}> }}""",
        f"{CHOICE} {{ y = If (c) <then_branch = t () => (float[2] r) {{ r = Erf (x) }}, {ELSE}> }}"),
    "fold": Example(
        f"{UNARY} {{ s = Shape (x) y = Expand (x, s) }}",
        f"{UNARY} <int64[1] s = {{2}}> {{ y = Expand (x, s) }}"),
    "bypass": Example(
        f"{UNARY} {{ a = Relu (x) y = Erf (a) }}",
        ERF),
    "simpler": Example(
        f"{UNARY} {{ a = Relu (x) b = Tanh (a) y = Erf (b) }}",
        f"{UNARY.replace('] x', '] b_in')} {{ b = Neg (b_in) y = Erf (b) }}"),
    "untyped": Example(
        f"{UNARY} {{ a = custom.Odd (x) y = Erf (a) }}",
        ERF),
    "constants": Example(
        f"g () => (float[9] y) <float[9] w = {numbers(9)}> {{ y = Erf (w) }}",
        "g (float[9] w) => (float[9] y) { y = Erf (w) }"),
    "arguments": Example(
        "g (float[2] x, int8 unused) => (float[2] y) { y = Erf (x) }",
        ERF),
    "options": Example(
        f"{UNARY} {{ y = Elu <alpha = 0.3> (x) }}",
        f"{UNARY} {{ y = Elu (x) }}"),
    "shapes": Example(
        "g (float[64] x) => (float[64] y) { y = Erf (x) }",
        ERF),
    "fills": Example(
        WEIGHTED,
        "g () => (float[300] y) <int64[1] w_shape = {300}> { w = ConstantOfShape <value = float[1] {0.015625}> (w_shape) y = Erf (w) }"),
    "splats": Example(
        f"{UNARY} <float[2] w = {{0.731, -1.207}}> {{ y = Mul (x, w) }}",
        f"{UNARY} <float[2] w = {{0.5, 0.5}}> {{ y = Mul (x, w) }}"),
    "numbers": Example(
        f"{UNARY} <float[2] w = {{0.731, -1.207}}> {{ y = Mul (x, w) }}",
        f"{UNARY} <float[2] w = {{-0.4453125, 1.0078125}}> {{ y = Mul (x, w) }}"),
    "literals": Example(
        f"{UNARY} {{ y = Elu <alpha = 0.731> (x) }}",
        f"{UNARY} {{ y = Elu <alpha = 0.5> (x) }}"),
    "inputs": Example(  # only the data changes
        ERF,
        ERF, is_run=True),
    "values": Example(  # the data of `n` is that of a run
        "g (float[2] x) => (float[A] y) { n = Shape (x) y = Expand (x, n) }",
        "g (float[2] x) => (float[A] y) <int64[1] n = {2}> { y = Expand (x, n) }", is_run=True),
    "trees": Example(
        ensemble([0, 1, 2], ["BRANCH_LEQ", "LEAF", "LEAF"], [1, 0, 0], [2, 0, 0], [1, 2]),
        ensemble([0], ["LEAF"], [0], [0], [0])),
    "columns": Example(
        encoder('keys_strings = ["a", "b"], values_int64s = [5, 6]'),
        encoder('keys_strings = ["a"], values_int64s = [5]')),
    "sparse": Example(
        with_sparse_constant([1, 4]),
        with_sparse_constant([1])),
    "ranks": Example(
        "g (float[2,3] x) => (float[2,3] y) { y = Softmax <axis = 1> (x) }",
        "g (float[3] x) => (float[3] y) { y = Softmax <axis = 0> (x) }"),
    "types": Example(
        f"{UNARY} <float[2] a> {{ a = Relu (x) y = Erf (a) }}",
        f"{UNARY} {{ a = Relu (x) y = Erf (a) }}"),
    "names": Example(
        "ranker (float[batch] clicks) => (float[batch] score) { [first_layer] score = Erf (clicks) }",
        "g (float[N] x) => (float[N] y) { y = Erf (x) }"),
}
# fmt: on


def shown(proto):
    return onnx.printer.to_text(proto.graph), [str(tensor) for _, tensor in graphs.sparse_tensors(proto)]


@for_each(STRATEGIES)
def test_example(strategy, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "WORTH_A_RUN", 0)
    example = EXAMPLES[strategy.name]
    model = with_owners_data(typed(loaded(parse(example.before), tmp_path)))
    model = replace(model, data={**model.data, "n": Datum(np.array([2]))})
    found = offered(strategy, model, real_context(tmp_path, blamed=example.blamed, is_run=example.is_run))
    smaller = [written(candidate, tmp_path) for candidate in found if size(candidate) < size(model)]
    assert not any(map(complaint, smaller))
    assert shown(parse(example.after)) in map(shown, smaller)
