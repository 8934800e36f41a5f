"""Laws that hold for every ONNX strategy, and for loading and writing."""

import random
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import onnx
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from strategies.base import Search
from strategies.onnx import feeds, graphs, measure, names, storage
from strategies.onnx.model import Context
from strategies.onnx.table import STRATEGIES
from tests.support.onnx_models import models


def written(model, folder):
    storage.write(model, folder / "out.onnx")
    return onnx.load(folder / "out.onnx")


def loaded(proto, folder):
    (folder / "in.onnx").write_bytes(proto.SerializeToString())
    return storage.load(folder / "in.onnx", folder / "weights")


def infer(proto):
    return onnx.shape_inference.infer_shapes(proto, data_prop=True)


def complaint(proto):
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return ""


def size(model):
    return measure.size(model, model.proto.SerializeToString(), is_fed=False)


@settings(max_examples=30)
@given(models(), st.integers(0, 1 << 16), st.booleans())
def test_edits_pass_the_full_checker(proto, seed, is_run):
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), random.Random(seed)

        def evaluate(model):
            if model.proto.graph.input:
                return {}
            runner = ReferenceEvaluator(written(model, folder))
            return dict(zip(runner.output_names, runner.run(None, {}), strict=True))

        model = names.made_unique(loaded(proto, folder))
        for _ in range(2):  # the second round starts from a candidate
            model = feeds.fed(replace(model, types=graphs.declared_types(infer(model.proto))))
            context = Context(
                tuple(rng.sample(list(model.nodes), min(1, len(model.nodes)))), is_run, infer=infer, evaluate=evaluate,
                is_valid=lambda model: not complaint(written(model, folder)),
            )  # fmt: skip
            found = []
            for strategy in STRATEGIES:
                sites = list(strategy.sites(model, context))
                chunks = [[site] for site in rng.sample(sites, min(2, len(sites)))]
                if sites and strategy.search is not Search.EACH:
                    chunks += [sites, [site for site in sites if rng.random() < 0.5] or sites]
                for candidate in filter(None, (strategy.apply(model, chunk, context) for chunk in chunks)):
                    assert not complaint(written(candidate, folder)), strategy.name
                    found.append(candidate)
            smaller = [candidate for candidate in found if size(candidate) < size(model)]
            assert smaller or len(model.nodes) <= 1
            model = rng.choice(smaller or [model])


def meaning(proto):
    """The model with each tensor's values in one encoding."""
    for _, tensor in graphs.tensors(proto):
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    return proto.SerializeToString()


def test_every_backend_node_test_writes_back_unchanged(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.loader import load_model_tests

        cases = load_model_tests(kind="node")
    assert len(cases) > 1000
    for case in cases:
        proto = case.model or onnx.load(Path(case.model_dir, "model.onnx"))
        model = loaded(proto, tmp_path)
        assert meaning(written(model, tmp_path)) == meaning(onnx.load(tmp_path / "in.onnx")), case.name
        if not complaint(proto):
            assert not complaint(written(names.made_unique(model), tmp_path)), case.name
