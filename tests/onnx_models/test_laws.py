"""Laws that hold for every ONNX strategy, and for loading and writing."""

import random
import warnings
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from strategies.base import Search
from strategies.onnx import graphs, names, weights
from strategies.onnx.table import STRATEGIES
from tests.support.onnx_models import (
    EVERY_FEATURE,
    complaint,
    loaded,
    models,
    parse,
    real_context,
    size,
    typed,
    with_owners_data,
    written,
)

pytestmark = pytest.mark.slow
# These models have nothing for them to take. See test_unusual_values.py.
WITH_LAWS_OF_THEIR_OWN = {"trees", "columns", "sparse", "values", "ranks"}


def test_every_strategy_yields_candidates_and_they_pass_the_full_checker(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "WORTH_A_RUN", 0)
    fired = set()

    @settings(max_examples=12)
    @given(models(), st.integers(0, 1 << 16), st.booleans())
    @example(parse(EVERY_FEATURE), 0, False)
    @example(parse(EVERY_FEATURE), 1, True)
    def check(proto, seed, is_run):
        rng, model = random.Random(seed), names.made_unique(loaded(proto, tmp_path))
        for _ in range(2):  # the second round starts from a candidate
            bare, inferred = with_owners_data(replace(model, types={})), with_owners_data(typed(model))
            blamed = tuple(rng.sample(list(model.nodes), min(1, len(model.nodes))))
            context, smaller = real_context(tmp_path, blamed=blamed, is_run=is_run), []
            for strategy in STRATEGIES:
                model = inferred if strategy.needs_types and strategy.name != "untyped" else bare
                sites = list(strategy.sites(model, context))
                chunks = [[site] for site in rng.sample(sites, min(2, len(sites)))]
                if sites and strategy.search is not Search.EACH:
                    chunks += [sites, [site for site in sites if rng.random() < 0.5] or sites]
                for candidate in filter(None, (strategy.apply(model, chunk, context) for chunk in chunks)):
                    assert not complaint(written(candidate, tmp_path)), strategy.name
                    if size(candidate) < size(model):
                        fired.add(strategy.name)
                        smaller.append(candidate)
            assert smaller or len(model.nodes) <= 1
            model = rng.choice(smaller or [model])

    check()
    assert fired >= {strategy.name for strategy in STRATEGIES} - WITH_LAWS_OF_THEIR_OWN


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
