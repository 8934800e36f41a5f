"""Whole reductions of ONNX models, and bad input."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import onnx
import pytest

from reducer import Bug, InputError, NotReproduced, Tool, reduce_file
from tests.support.onnx_models import op_types, save
from tests.support.tools import SAMPLES, reduce, report

pytestmark = pytest.mark.slow

CHAIN = "g (float[N,4] x) => (float[N,4] y) { a = Relu(x) b = Erf(a) y = Tanh(b) }"
RUNTIME, CHECKER = Tool(builtin="onnxruntime"), Tool(builtin="onnx-checker")


def sample(name):
    case = json.loads((SAMPLES / name / "case.json").read_text())
    done = reduce(SAMPLES / name / case["input"], "-o", "model.reduced.onnx", "--file-only", *case["arguments"])
    assert report()["after"]["ops"] <= case["max_ops"]
    assert report()["after"]["bytes"] < 4096
    onnx.checker.check_model("model.reduced.onnx", full_check=True)
    assert onnx.parser.parse_model(Path("model.reduced.onnxtxt").read_text()).graph.node
    return done


def has(op_type):
    return lambda path: op_type in op_types(path)


def test_an_import_failure_keeps_the_unsupported_form(work):
    sample("onnx-import")
    (node,) = onnx.load("model.reduced.onnx").graph.node
    assert len(node.input) == 3
    assert "antialias" in [attribute.name for attribute in node.attribute]


def test_an_optimiser_failure_still_loads_unoptimised(work):
    assert "none of the original values remain" in sample("onnx-optimiser").stdout
    assert (
        report()["paste"]
        and subprocess.run(
            report()["paste"].replace("python", sys.executable, 1), shell=True, capture_output=True
        ).returncode
    )


def test_a_mismatch_comes_with_its_inputs(work):
    assert "expected" in sample("onnx-mismatch").stdout
    assert op_types("model.reduced.onnx") == ["AveragePool"]
    assert list(np.load("model.reduced.inputs.npz")) == [onnx.load("model.reduced.onnx").graph.input[0].name]


def test_with_no_tool_each_is_tried_and_a_model_that_fails_the_checker_is_reduced(work):
    text = '<ir_version: 9, opset_import: ["" : 18]> g (float[2,3] x) => (float[2,3] y) { a = Relu(x) b = MatMul(a, x) y = Tanh(b) }'
    Path("Módel 1.ONNXTXT").write_text("\ufeff" + text.replace("> g", ">\r\ng"))
    done = reduce("Módel 1.ONNXTXT", "--oracle-regex", "^InferenceError.*Incompatible dimensions", "--file-only")
    assert "--with onnx-checker shows the bug" in done.stderr
    assert op_types("Módel 1.reduced.onnx") == ["MatMul"]


def test_an_ill_conditioned_model_is_no_compiler_bug(work):
    save("g (float[64] x) => (float[64] y) <float k = {3e7}> { a = Tanh(x) b = Mul(a, k) y = Sin(b) }")
    with pytest.raises(NotReproduced, match="ill-conditioned"):
        reduce_file("model.onnx", Bug(mismatch=True), Tool(builtin="iree"))


def test_a_type_that_inference_lacks_comes_from_a_run(work):
    onnx.save(
        onnx.parser.parse_model(
            '<ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]> g (float[2,4] x) => (float[2,4] y) { a = com.microsoft.Gelu(x) b = Erf(a) y = Tanh(b) }'
        ),
        "model.onnx",
    )
    result = reduce_file("model.onnx", has("Erf"))
    assert "Gelu" not in op_types(result.output)
    onnx.checker.check_model(result.output, full_check=True)


def test_sequences_custom_ops_and_old_opsets_are_cut(work):
    save(
        "g (float[4] x) => (float[4] y) <int64 i = {0}> { s = SequenceConstruct(x, x) a = SequenceAt(s, i) y = custom.Odd(a) }",
        opset=11,
    )
    assert op_types(reduce_file("model.onnx", has("SequenceAt")).output) == ["SequenceAt"]
    assert op_types(reduce_file("model.onnx", has("Odd")).output) == ["Odd"]


@pytest.mark.parametrize("node", ["MaxPool <kernel_shape = [3], strides = [2]> (x)", "Conv <strides = [2]> (x, w)"])
def test_a_window_still_fits_its_input(work, node):
    save(f"g (float[1,1,41] x, float[1,1,3] w) => (float[1,1,20] y) {{ y = {node} }}")
    result = reduce_file("model.onnx", has(node.split()[0]))
    sizes = [value.type.tensor_type.shape.dim[2].dim_value for value in onnx.load(result.output).graph.input]
    assert (sizes[1:] or [3])[0] <= sizes[0] < 41


@pytest.mark.parametrize(
    ("results", "nodes"),
    [
        ("float[a,b] y", "r = Reshape (x, list) y = Erf (r)"),
        ("float[a,b] y", "r = Expand (x, list) y = Erf (r)"),
        ("float[a,b] y", "same = Abs (list) r = Tile (x, same) y = Erf (r)"),
        ("float[a,b] y, float[c,d] z", "r, z = Split (x, list) y = Erf (r)"),
    ],
)
def test_an_input_with_an_entry_for_each_axis_keeps_its_length(work, results, nodes):
    before = op_types(save(f"g (float[2,6] x, int64[2] list) => ({results}) {{ {nodes} }}"))
    result = reduce_file("model.onnx", lambda path: op_types(path) == before)
    data, listed = (value.type.tensor_type.shape.dim for value in onnx.load(result.output).graph.input)
    assert [dim.dim_value for dim in listed] == [2]
    assert data[1].dim_value < 6


def test_a_body_whose_ranks_are_unknown_is_reduced(work):
    save("""g (float[N] x, bool c) => (float[N] y) <int64[1] last = {-1}> {
        y = If (c) <then_branch = t () => (same) { same = Identity (x) },
                    else_branch = e () => (g) { a = Unsqueeze (x, last) b = Relu (a) d = Erf (b) e = Tanh (d)
                                                f = Mul (e, e) g = Squeeze (f, last) }>
    }""")
    result = reduce_file("model.onnx", lambda path: all(op in path.read_bytes() for op in (b"If", b"Erf")))
    assert not [op for op in ("Relu", "Tanh", "Mul") if op in result.text]


def test_names_and_sizes_go_where_an_unhandled_op_has_a_computed_constant(work):
    save("""g (float[3,4] secret) => (float[a,b] y) <int64 one = {1}> {
        sizes = Shape (secret) rank = Size (sizes) axes = Range (one, rank, one)
        mean = ReduceMean (secret, axes) y = Identity (mean)
    }""")
    result = reduce_file("model.onnx", Bug(texts=["failed to legalize"]), Tool(builtin="iree"), file_only=True)
    assert "ReduceMean" in result.text
    assert "secret" not in result.text and "[3,4]" not in result.text


def external(location="weights.bin"):
    model = onnx.load(save("g (float[32,32] x) => (float[32,32] y) { a = MatMul(x, w) b = Erf(a) y = MatMul(b, w) }"))
    weights = np.arange(1024, dtype="f4").reshape(32, 32)
    model.graph.initializer.append(tensor := onnx.numpy_helper.from_array(weights, "w"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    Path("model.onnx").write_bytes(model.SerializeToString())
    Path("weights.bin").write_bytes(tensor.raw_data)
    return weights


def test_weights_that_the_bug_needs_stay_and_are_declared(work):
    weights = external()

    def needs_them(path):
        return any(np.array_equal(onnx.numpy_helper.to_array(t), weights) for t in onnx.load(path).graph.initializer)

    result = reduce_file("model.onnx", needs_them)
    assert needs_them(result.output)
    assert result.report["weights_left"]
    assert not reduce_file("model.onnx", has("MatMul")).report["weights_left"]


@pytest.mark.parametrize(
    ("location", "complaint"),
    [
        ("gone.bin", "gone.bin is missing"),
        ("../weights.bin", "outside the model's folder"),
        ("/etc/hostname", "outside the model's folder"),
    ],
)
def test_bad_external_data_is_named(work, location, complaint):
    external(location)
    with pytest.raises(InputError, match=complaint):
        reduce_file("model.onnx", has("Erf"))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ((SAMPLES / "onnx-import/model.onnx").read_bytes()[:5000], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"\x08\x07", "holds no graph"),
    ],
    ids=["truncated", "pointer", "no graph"],
)
def test_a_damaged_model_is_named(work, content, complaint):
    Path("model.onnx").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        reduce_file("model.onnx", tool=CHECKER)


@pytest.mark.parametrize(
    ("arrays", "complaint"),
    [
        ({"z": np.zeros((2, 4), "f4")}, "'z', which is not an input. The inputs are: x"),
        ({"x": np.zeros((2, 5), "f4")}, r"has shape \[2, 5\], and the input takes \[\?, 4\]"),
        ({"x": np.array([{}])}, "pickled objects"),
        ({"x": np.full((2, 4), "a")}, "the input takes float32"),
    ],
)
def test_bad_inputs_are_named(work, arrays, complaint):
    np.savez("in.npz", **arrays)
    with pytest.raises(InputError, match=complaint):
        reduce_file(save(CHAIN), tool=RUNTIME, inputs="in.npz")


@pytest.mark.parametrize(
    ("tool", "complaint"),
    [
        (Tool(builtin="onnxruntime", dims={"M": 3}), "--dim M is not .* Those are: N"),
        (Tool(provider="Tensorrt"), "--provider Tensorrt is not available"),
        (Tool(device="no-such-driver"), "--device no-such-driver is not available"),
        (Tool(builtin="onnxruntime", python="bare"), "has no onnxruntime"),
        (Tool(builtin="iree", python="bare"), "has no iree-compile"),
        (Tool(python="nowhere"), "not a Python interpreter"),
    ],
)
def test_what_is_not_available_is_an_error(work, tool, complaint):
    venv.create("bare", symlinks=True)
    with pytest.raises(InputError, match=complaint):
        reduce_file(save(CHAIN), tool=tool)


def test_seeded_indices_are_in_range(work):
    save("g (int64[50] i) => (float[50] y) <float[1] table = {2.0}> { j = Identity(i) y = Gather(table, j) }")
    with pytest.raises(NotReproduced, match="the tool succeeds"):
        reduce_file("model.onnx", Bug(texts=["out of data bounds"]), RUNTIME)


def test_a_cut_takes_the_sizes_that_only_the_compiler_infers(work):
    (file := work / "model.onnxtxt").write_text("""<ir_version: 9, opset_import: ["" : 20, "com.microsoft" : 1]>
g (int64[1,8] ids, int64[1] end, float[4,6] table, float[6] gamma) => (float[A,B,6] y)
   <int64[1] start = {0}, int64[1] axis = {1}>
{
   some = Slice (ids, start, end, axis)
   rows = Gather (table, some)
   y = com.microsoft.SkipLayerNormalization (rows, rows, gamma)
}""")
    result = reduce_file(file, Bug(), Tool(builtin="iree"), file_only=True)
    assert op_types(result.output) == ["SkipLayerNormalization"]
    assert "vtensor<[1,?," in result.report["failure"]["message"]


def test_a_failure_in_a_branch_that_only_some_inputs_take_is_not_called_flaky(work):
    (file := work / "model.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 18]>
g (float[4] x, bool c) => (float[4] y) {
  y = If(c) <then_branch = t () => (float[4] a) {
    none = Constant<value = int64[1] {9}>()
    s = SequenceConstruct(x)  i = Squeeze(none)  a = SequenceAt(s, i) }, else_branch = e () => (float[4] b) { b = Neg(x) }>
}""")
    result = reduce_file(file, Bug(), RUNTIME, file_only=True)
    assert "SequenceAt" in op_types(result.output)
    assert result.report.get("rate") is None


def test_sizes_that_we_choose_to_take_a_branch_are_no_bug(work):
    (file := work / "model.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 18]>
g (float[4] x, int64[1] size) => (float[N] y) <int64[1] seven = {7}> {
  c = Equal(size, seven)
  y = If(c) <then_branch = t () => (float[N] a) { a = Reshape(x, size) },
             else_branch = e () => (float[N] b) { b = Neg(x) }>
}""")
    with pytest.raises(NotReproduced):
        reduce_file(file, Bug(), RUNTIME, file_only=True)
