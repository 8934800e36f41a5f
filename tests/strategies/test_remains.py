"""Marks planted everywhere that a format allows are gone after the strategies, or announced."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from strategies.mlir import contents as mlir_contents
from strategies.mlir import printer, reader
from strategies.mlir import remains as mlir_remains
from strategies.mlir import table as mlir_table
from strategies.mlir.context import Context as MlirContext
from strategies.onnx import contents, remains, table
from strategies.onnx.model import Context
from strategies.remains import Remains, is_telling
from tests.support.marks import Marks, marked_mlir, marked_onnx
from tests.support.onnx_models import complaint, loaded, parse, with_owners_data, written

MLIR_POLISH = ("splats", "locations", "resources", "numbers", "literals", "names")
ONNX_POLISH = ("splats", "literals", "names")


def polished(program, strategies, names, context):
    for strategy in strategies:
        if strategy.name in names and (sites := strategy.sites(program, context)):
            program = strategy.apply(program, sites, context)
    return program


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
        ([0, 2, 3, 1], "i8", False),
        ([1, 224, -1], "i8", False),
        ([2**63 - 1], "i8", False),
        (range(99), "i8", False),
        ([0.5] * 99, "f4", False),
        ([-np.inf], "f4", False),
        ([], "f4", False),
        ([128], "u1", False),
        ([1e-5], "f4", True),
        ([3, -2, 5], "i1", True),
        ([1, 223], "i8", True),
        ([0, 1, 1] * 9, "?", True),
    ],
)
def test_only_fills_axes_limits_and_sizes_say_nothing(values, dtype, expected):
    assert is_telling(np.array(values, dtype), {224}) == expected


def test_defined_names_leave_out_op_types_and_attribute_keys(tmp_path):
    text = "net (float[batch] alpha) => (float[batch] Elu) { [first] Elu = Elu <alpha = 0.3> (alpha) }"
    assert contents.defined_names(loaded(parse(text), tmp_path)) == {"net", "batch", "first"}
    module = reader.parse(b'"x.f"() {sym_name = "forward", mode = "edge"} : () -> () loc("fc1"("mode"))')
    assert mlir_contents.defined_names(module) == {"forward", "fc1"}
