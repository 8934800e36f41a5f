"""The rewrites on onnx's own node tests, which have the ops and attributes that our examples lack."""

import random

import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

from strategies.onnx.model import Model
from strategies.rewrites import apply, slices
from strategies.rewrites.table import REWRITES
from tests.fix import exactness
from tests.fix.exactness import HELPERS

pytestmark = pytest.mark.slow
# onnxruntime's kernels for these depart from the definition: they overflow at 1e12, flush 1e-12 to zero, or mask
# with the lowest float in place of minus infinity.
INEXACT_KERNELS = ("ReduceLogSumExp", "RNN", "Attention")
MOST_FOR_AN_OP = 3


def with_settings_constant(case):
    """The test's model, in which only the first operand is still an input."""
    proto = onnx.ModelProto.FromString(case.model.SerializeToString())
    for value, array in list(zip(proto.graph.input, case.data_sets[0][0], strict=True))[1:]:
        proto.graph.initializer.append(numpy_helper.from_array(array, value.name))
    del proto.graph.input[1:]
    return proto


def sampled_models():
    cases = load_model_tests(kind="node")
    counts = dict.fromkeys(INEXACT_KERNELS, MOST_FOR_AN_OP)
    for case in random.Random(0).sample(cases, len(cases)):
        node, *others = case.model.graph.node
        arrays = case.data_sets[0][0]
        is_plain = all(getattr(array, "size", 10**9) < 3000 and array.dtype.kind in "fiub" for array in arrays)
        # An integer first operand may be a size, of which a hostile one would exhaust the machine.
        if others or not (arrays and is_plain and arrays[0].dtype.kind == "f" and arrays[0].ndim):
            continue
        if slices.is_random(node) or counts.get(node.op_type, 0) >= MOST_FOR_AN_OP:
            continue
        model = Model(with_settings_constant(case))
        if HELPERS.evaluate(model, {model.proto.graph.input[0].name: arrays[0]}):
            counts[node.op_type] = counts.get(node.op_type, 0) + 1
            yield case.name, model


def test_no_rewrite_changes_the_results_of_a_node_test():
    faults = []
    applied = set()
    for name, model in sampled_models():
        for rewrite in REWRITES:
            new, places = apply.at(rewrite, model, list(model.nodes), HELPERS)
            if places and not rewrite.breaks_pattern and exactness.has_kernels(new.proto):
                applied.add((rewrite.name, model.proto.graph.node[0].op_type))
                found = exactness.differences(model.proto, new.proto, specials=(0,))
                faults += [f"{name}, {rewrite.name}: {each}" for each in found]
    assert not faults, "\n".join(faults)
    assert len(applied) > 60
