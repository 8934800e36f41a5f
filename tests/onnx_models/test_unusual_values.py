"""Sparse tensors, tree ensembles, containers, untaken branches and runs that fail half-way, under real onnxruntime."""

import itertools
import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from strategies.onnx import branches, feeds, ranks, trees, values
from strategies.onnx.model import Context
from tests.support.onnx_models import complaint, loaded, parse, real_context, typed, written
from tests.support.tools import reduce, report

ORT = "--with", "onnxruntime", "--file-only"


def run(proto, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return dict(zip((out.name for out in session.get_outputs()), session.run(None, inputs), strict=True))


def evaluator(folder):
    def evaluate(model):
        try:
            return run(written(model, folder), feeds.arrays(feeds.fed(model)))
        except Exception:
            return None

    return evaluate


def forest(links_rows):
    """Three full trees of depth 3, in either encoding."""
    rng, rows = np.random.default_rng(0), list(itertools.product(range(3), range(7 if links_rows else 15)))
    lists = {"nodes_featureids": [n % 2 for _, n in rows], "n_targets": 1}
    for way, step in (("true", 1), ("false", 2)):
        children = [(tree, 2 * n + step) for tree, n in rows]
        lists[f"nodes_{way}nodeids"] = [n if n < 15 else 0 for _, n in children]
        if links_rows:
            lists[f"nodes_{way}nodeids"] = [7 * tree + n if n < 7 else 8 * tree + n - 7 for tree, n in children]
            lists[f"nodes_{way}leafs"] = [int(n >= 7) for _, n in children]
    splits, weights = rng.random(len(rows), np.float32), rng.random(24, np.float32)
    if links_rows:
        modes = np.array([6 if n == 2 else 0 for _, n in rows], np.uint8)
        members = np.array([1, 2, np.nan, 3, np.nan, 4, np.nan], np.float32)
        tensors = {"nodes_splits": splits, "leaf_weights": weights, "nodes_modes": modes, "membership_values": members}
        lists |= {name: numpy_helper.from_array(array) for name, array in tensors.items()}
        lists |= {"tree_roots": [0, 7, 14], "leaf_targetids": [0] * 24}
    else:
        lists["nodes_treeids"], lists["nodes_nodeids"] = zip(*rows, strict=True)
        lists["target_treeids"], lists["target_nodeids"] = zip(*(row for row in rows if row[1] >= 7), strict=True)
        lists |= {"nodes_modes": ["BRANCH_LEQ" if n < 7 else "LEAF" for _, n in rows], "target_ids": [0] * 24}
        lists |= {"nodes_values": splits.tolist(), "target_weights": weights.tolist()}
    proto = parse("g (float[4,2] x) => (float[4,1] y) { y = Identity (x) }")
    kind = "TreeEnsemble" if links_rows else "TreeEnsembleRegressor"
    proto.graph.node[0].CopyFrom(helper.make_node(kind, ["x"], ["y"], domain="ai.onnx.ml", **lists))
    proto.opset_import[-1].version = 5 if links_rows else 3
    return proto


@pytest.mark.parametrize("links_rows", [False, True])
def test_any_pruning_leaves_a_forest_that_runs(links_rows, tmp_path):
    rng, whole = random.Random(0), loaded(forest(links_rows), tmp_path)
    for _ in range(10):
        model = whole
        for _ in range(3):
            sites = trees.sites(model, Context())
            model = trees.apply(model, rng.sample(sites, min(len(sites), rng.choice([1, 2, 9]))), Context())
            assert not complaint(model.proto)
            assert run(model.proto, {"x": np.ones((4, 2), np.float32)})["y"].shape == (4, 1)
        assert model.proto.ByteSize() < whole.proto.ByteSize()
    bare = trees.apply(whole, trees.sites(whole, Context()), Context()).proto.graph.node[0]
    assert [len(a.ints) for a in bare.attribute if a.name == "nodes_featureids"] == [1]


def test_a_rank_shrinks_with_the_axes_that_nodes_name(tmp_path):
    text = """g (float[1,2,3] x) => (float[1,3,1] y) <int64[1] axes = {2}> {
        t = Transpose <perm = [0, 2, 1]> (x)  y = ReduceSum (t, axes) }"""
    model, context = typed(loaded(parse(text), tmp_path)), real_context(tmp_path)
    smaller = written(ranks.apply(model, ranks.sites(model, context), context), tmp_path)
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert (run(smaller, {"x": x})["y"] == run(model.proto, {"x": x[None]})["y"][0]).all()


def test_values_are_traced_around_a_node_that_fails(tmp_path):
    text = """g (float[3] x) => (float[A] y, float[3] z) <int64[1] one = {1}> {
        n = Shape (x)  m = Add (n, one)  r = Reshape (x, m)  y = Neg (r)  z = Abs (x) }"""
    model = typed(loaded(parse(text), tmp_path))
    found = values.traced(model, feeds.traceable(model), evaluator(tmp_path))
    assert sorted(found) == ["m", "n", "z"]
    assert found["m"].tolist() == [4]


@pytest.mark.parametrize(
    "condition",
    [
        "c = Not (flag)",
        "k = Constant <value_float = 5.0> ()  m = ReduceMax <keepdims = 0> (x)  c = Greater (m, k)",
        "k = Constant <value_int = 1> ()  n = Size (x)  c = Equal (n, k)",
    ],
)
def test_inputs_are_found_that_take_the_other_branch(condition, tmp_path):
    text = f"""g (bool flag, float[N] x) => (int64 y) {{ {condition}
        y = If (c) <then_branch = t () => (int64 a) {{ a = Constant <value_int = 1> () }},
                    else_branch = e () => (int64 b) {{ b = Constant <value_int = 0> () }}> }}"""
    model, evaluate = loaded(parse(text), tmp_path), evaluator(tmp_path)
    (way,) = branches.other_ways(model, {}, evaluate)
    assert evaluate(model)["y"] + evaluate(type(model)(model.proto, data=way))["y"] == 1


@pytest.mark.slow
def test_an_error_in_a_branch_that_the_first_inputs_miss_is_found_and_hoisted():
    fails = """w = Constant <value = int64[1] {40}> ()  q = Tanh (x)  g = Gather (q, w)  a = Add (g, x)"""
    for n, (then, otherwise) in enumerate([(fails, "b = Neg (x)"), ("a = Neg (x)", fails.replace("a = ", "b = "))]):
        text = f"""g (bool c, float[3] x) => (float[3] y) {{
            y = If (c) <then_branch = t () => (float[3] a) {{ {then} }},
                        else_branch = e () => (float[3] b) {{ {otherwise} }}> }}"""
        onnx.save(parse(text), f"m{n}.onnx")
        reduce(f"m{n}.onnx", *ORT)
        assert [node.op_type for node in onnx.load(f"m{n}.reduced.onnx").graph.node] == ["Gather"]


@pytest.mark.slow
def test_a_run_time_error_keeps_the_computed_value_that_causes_it():
    text = """g (float[3] x) => (float[1] y) <int64[1] k = {9}> {
        n = Shape (x)  m = Mul (n, k)  a = Abs (m)  t = Tanh (x)  g = Gather (t, a)  y = Neg (g) }"""
    onnx.save(parse(text), "model.onnx")
    reduce("model.onnx", *ORT)
    assert report()["after"]["ops"] == 1


@pytest.mark.slow
def test_a_sparse_initializer_is_shrunk_and_renamed():
    proto = parse(
        "g (float[32,8] x) => (float[64,8] y) { t = Tanh (x)  y = com.microsoft.SparseToDenseMatMul (secret, t) }"
    )
    proto.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    entries = numpy_helper.from_array(np.random.default_rng(0).random(200, np.float32), "secret")
    positions = numpy_helper.from_array(np.arange(200, dtype=np.int64) * 7, "secret_positions")
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(entries, positions, [64, 32]))
    onnx.save(proto, "model.onnx")
    reduce("model.onnx", *ORT)
    left = Path("model.reduced.onnx").read_bytes()
    assert b"SparseToDenseMatMul" in left
    assert b"secret" not in left
    assert len(left) <= 300


@pytest.mark.slow
def test_a_cut_passes_through_sequences_optionals_and_strings():
    text = """g (string[2] s) => (float[2] y) <int64 at = {7}> {
        t = Identity (s)  x = ai.onnx.ml.LabelEncoder <keys_strings = ["a", "b"], values_floats = [1.0, 2.0]> (t)
        q = SequenceConstruct (x, x)  o = Optional (q)  p = OptionalGetElement (o)  r = SequenceInsert (p, x)
        e = SequenceAt (r, at)  y = Neg (e) }"""
    onnx.save(parse(text), "model.onnx")
    reduce("model.onnx", *ORT)
    assert [node.op_type for node in onnx.load("model.reduced.onnx").graph.node] == ["SequenceAt"]
