"""A healthy program has no bug, whatever its types. What we can't feed or compare is not the tool's fault."""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from oracles.formats.mlir import Mlir
from oracles.kinds import noise
from oracles.oracle import Oracle
from oracles.outcome import Verdict
from oracles.standalone import arrays, compare
from oracles.tools import iree_target
from oracles.tools.base import Placement
from reducer import Bug, Tool
from reducer.formats import subject, user_inputs
from reducer.runs.service import Runs
from tests.support.tools import BIN, asked, question

NARROW = """g (bfloat16[3] a, float8e4m3fn[3] b, int4[3] c, string[2] d, seq(float[2]) e, optional(float[2]) f)
    => (float[3] p, float[3] q, float[3] r, string[2] s, float[N] t, bool u) <float k = {0.5}> {
    p = Cast<to = 1>(a)  q = Cast<to = 1>(b)  r = DequantizeLinear(c, k)
    s = StringConcat(d, d)  t = ConcatFromSequence<axis = 0>(e)  u = OptionalHasElement(f) }"""


def model(text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}'), "m.onnx")
    return Path("m.onnx")


def compared(file, tool, inputs=None, **bug):
    """The verdict on the first set of inputs, and the reference that was chosen."""
    with subject.opened(file, Bug(mismatch=True, **bug), Tool(builtin=tool), Runs(), inputs) as source:
        return asked(source.oracle, source.file, next(source.data.input_sets())), source.oracle.bug.reference_with


def test_onnxruntime_and_the_evaluator_get_the_very_values(work):
    given = {"a": [0.5, -2, 3], "b": [1.5, 0, -4], "c": [-8, 7, 1], "d": ["é", "b"], "e": [[1.0, 2], [3, 4]]}
    np.savez("given.npz", **given)
    bug, tool = Bug(mismatch=True, reference_with="onnx-reference"), Tool(builtin="onnxruntime")
    with subject.opened(model(NARROW), bug, tool, Runs(), Path("given.npz")) as source:
        given_to = question(source.oracle, source.file, next(source.data.input_sets()))
        for side in Runs().results(given_to), Runs().reference_results(given_to):
            assert side.run.ok, side.run.stderr
            found = [array.tolist() for array in side.results.values()]
            assert found == [given["a"], given["b"], [-4, 3.5, 0.5], ["éé", "bb"], [1, 2, 3, 4], True]


def test_narrow_results_are_read_back(work):
    text = "g (bfloat16[3] a, float8e5m2[3] b) => (bfloat16[3] p, float8e5m2[3] q) { p = Identity(a) q = Identity(b) }"
    outcome, _ = compared(model(text), "onnxruntime", reference_with="onnx-reference")
    assert outcome.verdict is Verdict.NO_BUG


def test_numbers_that_do_not_fit_an_int4_are_refused(work):
    np.savez("given.npz", x=[8])
    with pytest.raises(user_inputs.InputError, match="do not fit"):
        user_inputs.load(Path("given.npz"), {"x": ([1], np.dtype(ml_dtypes.int4))})


@pytest.mark.slow
def test_iree_gets_the_very_values_from_us_and_from_the_pasted_line(work):
    types = "tensor<20xbf16>", "tensor<20xf8E4M3FN>", "tensor<8xi4>", "tensor<20xf64>"
    arguments = ", ".join(f"%{n}: {type}" for n, type in enumerate(types))
    listed = ", ".join(types).replace("i4", "i8")  # iree-run-module prints no i4
    body = f"%wide = arith.extsi %2 : tensor<8xi4> to tensor<8xi8>\nreturn %0, %1, %wide, %3 : {listed}"
    Path("m.mlir").write_text(f"func.func @main({arguments}) -> ({listed}) {{\n{body}\n}}")
    ramp, dtypes = np.arange(20) % 7 - 3, (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, np.float64)
    given = {f"arg{n}": ramp[: 8 if n == 2 else 20].astype(dtype) for n, dtype in enumerate(dtypes)}
    arrays.save(Path("in.npz"), given)
    with Oracle.open(Bug(mismatch=True), Tool(builtin="iree", entry="main"), "MLIR") as oracle:
        got = Runs().results(question(oracle, "m.mlir", Path("in.npz")))
        line = oracle.runner.replay(Placement("m.mlir", "in.npz", "", str)).shown
    assert got.run.ok, got.run.stderr
    assert [a.astype(float).tolist() for a in got.results.values()] == [
        a.astype(float).tolist() for a in given.values()
    ]
    pasted = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
    assert pasted.returncode == 0, pasted.stderr
    assert pasted.stdout.count("=-3 -2 -1 0 1 2 3 -3") == 4


@pytest.mark.slow
@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_half_floats_are_compared_with_a_wider_reference(work, type):
    t = f"tensor<8x{type}>"
    body = f"%0 = arith.mulf %x, %x : {t}\n%1 = math.tanh %0 : {t}\nreturn %1 : {t}"
    Path("m.mlir").write_text(f"func.func @main(%x: {t}) -> {t} {{\n{body}\n}}\n")
    outcome, reference = compared(Path("m.mlir"), "iree")
    assert (outcome.verdict, reference) == (Verdict.NO_BUG, "iree-f32")
    assert Mlir().half_floats(Path("m.mlir")) == (type,)


@pytest.mark.slow
def test_the_evaluator_stands_in_where_onnxruntime_has_no_kernel(work):
    outcome, reference = compared(model("g (bfloat16[4] x) => (bfloat16[4] y) { y = Tanh(x) }"), "iree")
    assert (outcome.verdict, reference) == (Verdict.NO_BUG, "onnx-reference")


@pytest.mark.parametrize(
    ("got", "types", "is_explained"),
    [(1.05, ["bf16"], True), (1.05, ["f16"], False), (np.nan, ["f16"], True), (np.nan, ["bf16"], False)],
)
def test_only_what_16_bits_can_cause_is_put_down_to_them(got, types, is_explained):
    ours, theirs = {"y": np.float32([got])}, {"y": np.float32([1])}
    found = compare.differences(ours, theirs, None, None)
    (suspect,) = noise.suspects(found, ours, theirs, None, None, signless=False)
    assert noise.within_half_rounding(suspect, ours.values(), types) == is_explained


@pytest.mark.parametrize(
    ("given", "compiled_for"),
    [
        (["--iree-llvmcpu-target-cpu-features=host"], 'cpu_features = "'),
        (["--iree-hal-local-target-device-backends=vmvx"], '<"vmvx"'),
        (["-iree-llvmcpu-target-triple", "riscv64-unknown-elf"], "riscv64"),
        (["--iree-vulkan-target=rdna3"], '<"vulkan-spirv"'),
        (["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"], '<"vmvx"'),
    ],
)
def test_our_target_yields_to_the_users(given, compiled_for):
    flags = iree_target.with_defaults(given, None)
    argv = [BIN / "iree-compile", "-", *flags, "--compile-to=preprocessing"]
    done = subprocess.run(argv, input="func.func @f() { return }", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert compiled_for in done.stdout and done.stdout.count("#hal.executable.target<") == 1
    assert flags[-len(given) :] == given and not any("generic" in flag for flag in flags)
