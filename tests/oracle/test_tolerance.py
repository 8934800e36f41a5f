"""The default tolerance follows the size of each result, and rounding is still no bug."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from benchmarks import delicate
from oracles.formats import mlir_widening
from oracles.outcome import Verdict
from oracles.standalone import arrays, compare, jobs, printed
from reducer import Bug, CannotTell, Tool, attach_file, reduce_file
from reducer.bisect.question import BisectQuestion
from reducer.formats import subject
from reducer.runs.service import Runs
from tests.support.tools import BIN, asked

f32, f16 = np.float32, np.float16
needs_jax = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs jax")
POOL = """g (float[1,1,6,6] x) => (float[1,1,4,4] y) <float scale = {%s}> {
    p = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1, count_include_pad = 1>(x)
    y = Mul(p, scale) }"""


def model(text, name="m.onnx"):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), name)
    return Path(name)


def outcome_of(file, tool, inputs=None, **bug):
    if inputs:
        arrays.save(Path("given.npz"), inputs)
    with subject.opened(file, Bug(mismatch=True, **bug), tool, Runs(), inputs and Path("given.npz")) as source:
        return asked(source.oracle, source.file, next(source.data.input_sets()))


def rewritten(before, after, x, **bug):
    """The verdict on a transform that turns one body into another, with onnxruntime on both sides."""
    type = {"float32": "float", "float16": "float16"}[x.dtype.name]
    head = f"g ({type}[{x.size}] x) => ({type}[N] y)"
    model(f"{head} {{ {after} }}", "after.onnx")
    tool = Tool(transform=f"test -f {{}} && cp {Path('after.onnx').absolute()} {{out}}")
    return outcome_of(model(f"{head} {{ {before} }}"), tool, {"x": x}, **bug)


def constant(name, value):
    return f"{name} = Constant<value = float {{{value}}}>()"


@pytest.mark.parametrize(
    ("got", "want", "differs"),
    [
        (f32([1e-5, 3e-5]), f32([1e-5, 2e-5]), True),
        (f32(3e-20), f32(2e-20), True),
        (f32([1.0001e-5, 1e-9, 2e-5]), f32([1e-5, 0, 2e-5]), False),
        (f32([-1e9, -1e9, -1e9, 3e-5]), f32([-1e9, -1e9, -1e9, 2e-5]), True),
        (f32([640, 480, 100, 3e-5]), f32([640, 480, 100, 2e-5]), True),
        (f32([0.99, 1e-5, 3e-5]), f32([0.99, 1e-5, 2e-5]), True),
        (f32([0, 0, 0, 3e-5]), f32([0, 0, 0, 2e-5]), True),
        (f32([1e6, 0.6]), f32([1e6, 0.5]), True),
        (f32([0, 0]), f32([1e-39, 1e-44]), False),
        (f16([0, 0]), f16([3e-5, 1e-6]), False),
        (f16([3e-4]), f16([2e-4]), True),
        (np.array([3e-6], ml_dtypes.bfloat16), np.array([2e-6], ml_dtypes.bfloat16), True),
        (np.array([0.125], ml_dtypes.float8_e4m3fn), np.array([0.03125], ml_dtypes.float8_e4m3fn), True),
        (np.float64([3e-200]), np.float64([2e-200]), True),
        (np.complex64([3e-5j]), np.complex64([2e-5j]), True),
    ],
)
def test_the_default_tolerance_follows_the_size(got, want, differs):
    assert bool(compare.differences({"y": np.asarray(got)}, {"y": np.asarray(want)}, None, None)) == differs


def test_each_result_has_its_own_size_and_a_given_atol_stays_absolute():
    got, want = {"a": f32([0.5]), "b": f32([3e-5])}, {"a": f32([0.5]), "b": f32([2e-5])}
    assert [each.index for each in compare.differences(got, want, None, None)] == [1]
    assert not compare.differences(got, want, None, 1e-3)
    assert not compare.differences(got, want, None, 1e-6)[0].is_small


def test_printed_numbers_follow_their_size_too():
    assert printed.differences("size 2: [1e-05, 3e-05]", "size 2: [1e-05, 2e-05]", None, None)
    assert not printed.differences("[1e-05, 3e-05]", "[1e-05, 2e-05]", None, 1e-3)
    assert not printed.differences("[1e-05, 2.0001e-05]", "[1e-05, 2e-05]", None, None)


@pytest.mark.parametrize(
    ("got", "want", "verdict"),
    [
        ("0.0003", "0.0002", Verdict.SAME_BUG),
        ("0.00013 0.00020 0.00031 0.00007", "0.00012 0.00020 0.00031 0.00007", Verdict.COULD_NOT_TEST),
        ("1.19209e-07", "0", Verdict.COULD_NOT_TEST),
    ],
)
def test_printed_noise_is_not_blamed(work, got, want, verdict):
    file, tool = model("g (float[2] x) => (float[2] y) { y = Neg(x) }"), Tool(shell=f"test -f {{}} && echo {got}")
    assert outcome_of(file, tool, reference=f"test -f {{}} && echo {want}").verdict is verdict


def test_a_replay_takes_no_noise_for_the_bug(work):
    for name, value in (("want", 1e-7), ("noise", 2e-7), ("bug", 1e-4)):
        np.savez(f"{name}.npz", y=f32([value]))
    assert jobs.differ("bug.npz", "want.npz", "", "", "", "1e-4") == jobs.SAME_BUG
    assert jobs.differ("noise.npz", "want.npz", "", "", "", "1e-4") == jobs.NO_BUG


X = np.random.default_rng(0).normal(size=64).astype(f32)
ONE, HALF, TINY = constant("one", 1), constant("half", 0.5), constant("tiny", 1e-9)
MASKED = f"{TINY} {constant('mask', -1e9)} m = Mul(x, mask) s = Mul(v, tiny) y = Concat<axis = 0>(m, s)"


@pytest.mark.parametrize(
    ("before", "after", "x"),
    [
        pytest.param(
            "m = ReduceMean(x) d = Sub(x, m) y = ReduceSum(d)",
            f"{constant('n', 64)} s = ReduceSum(x) q = Div(x, n) m = ReduceSum(q) t = Mul(m, n) u = Sub(s, t) "
            f"{constant('e', 3e-7)} y = Add(u, e)",
            X,
            id="a single residual",
        ),
        pytest.param(
            "a = Mul(x, x) y = Sub(a, a)",
            "a = Mul(x, x) d = Cast<to = 11>(x) p = Mul(d, d) w = Cast<to = 11>(a) r = Sub(p, w) y = Cast<to = 1>(r)",
            X,
            id="a fused multiply-add where the reference gives 0",
        ),
        pytest.param(
            "y = Tanh(x)",
            f"{ONE} t = Add(x, x) e = Exp(t) a = Sub(e, one) b = Add(e, one) y = Div(a, b)",
            X * f32(1e-6),
            id="tanh from exp",
        ),
        pytest.param(
            f"{constant('k', 100)} s = Sigmoid(x) t = ReduceSum(s) y = Mul(t, k)",
            f"{constant('k', 100)} {ONE} n = Neg(x) e = Exp(n) d = Add(e, one) s = Div(one, d) t = ReduceSum(s) "
            "y = Mul(t, k)",
            X - f32(17),
            id="a sum of the tails of sigmoid",
        ),
    ],
)
def test_noise_around_zero_is_no_bug(work, before, after, x):
    outcome = rewritten(before, after, x)
    assert outcome.passes and outcome.remark


def test_the_error_of_softplus_grows_with_its_operand(work):
    """OpenVINO gives 4e-6 at about -33, which is a unit in the last place of the operand."""
    outcome = rewritten("y = Softplus(x)", f"{constant('e', 4e-6)} s = Softplus(x) y = Add(s, e)", X - f32(33))
    assert outcome.passes and outcome.remark


@pytest.mark.parametrize(
    ("before", "after", "x"),
    [
        (f"{TINY} s = Sigmoid(x) y = Mul(s, tiny)", f"{TINY} s = HardSigmoid(x) y = Mul(s, tiny)", X),
        (f"v = Abs(x) {MASKED}", f"v = Relu(x) {MASKED}", X),
        ("y = Add(x, x)", "y = Identity(x)", (X * 1e-3).astype(f16)),
        (f"{TINY} y = Sub(x, x)", f"{TINY} y = Identity(x)", X * f32(1e-9)),
    ],
    ids=["behind an approximation", "beside a mask", "in float16", "in place of zeros"],
)
def test_small_wrong_results_are_a_bug(work, before, after, x):
    assert rewritten(before, after, x).shows_bug


@pytest.mark.parametrize(("to", "large"), [(1, 1e7), (10, 1000)])
def test_a_tool_that_is_nearer_to_float64_has_no_bug(work, to, large):
    coarse = f"{constant('k', large)} s = Add(x, k) n = Cast<to = {to}>(s) w = Cast<to = 1>(n) y = Sub(w, k)"
    assert rewritten(coarse, "y = Identity(x)", X).passes
    assert rewritten("y = Identity(x)", coarse, X).shows_bug


@pytest.mark.slow
def test_small_results_are_reduced_to_the_op_at_fault(work):
    result = reduce_file(
        model(POOL % "1e-12"), Bug(mismatch=True), Tool(builtin="iree"), file_only=True, skip=["shapes"]
    )
    assert [node.op_type for node in onnx.load(result.output).graph.node] == ["AveragePool"]
    assert result.report["cause_checked"]


@pytest.mark.slow
def test_a_bundle_of_small_results_replays(work):
    """The transform is wrong only in a constant that makes the results small, so the repro's have to stay so."""
    Path("halve.py").write_text(
        "import sys, onnx\nmodel = onnx.load(sys.argv[1])\n"
        "for node in model.graph.node:\n    for each in node.attribute:\n        each.f /= 2 if each.f < 1e-5 else 1\n"
        "onnx.save(model, sys.argv[2])\n"
    )
    file = model("g (float[8] x) => (float[8] y) { y = HardSigmoid<alpha = 1e-6, beta = 1e-6>(x) }")
    tool = Tool(transform=f"{sys.executable} halve.py {{}} {{out}}")
    result = reduce_file(file, Bug(mismatch=True), tool, file_only=True, skip=["shapes"])
    assert result.report["failure"]["gap"] < 1e-4
    folder = attach_file(result.output).folder
    env = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "PYTHON": sys.executable}
    replay = subprocess.run(["bash", "repro.sh"], cwd=folder, env=env, capture_output=True, text=True)
    assert replay.returncode == 0 and "expected" in replay.stdout + replay.stderr


def test_widened_mlir_is_valid_and_keeps_the_value_of_each_constant():
    text = """func.func @f32(%f16: tensor<2xf16>) -> (f32, tensor<2xf32>, tensor<1xf32>, tensor<1xbf16>, tensor<2xf16>) {
      %0 = arith.constant 0xFF800000 : f32
      %1 = arith.constant dense<[0.1, 2.0]> : tensor<2xf16>
      %2 = arith.extf %1 : tensor<2xf16> to tensor<2xf32>
      %3 = arith.constant dense_resource<w> : tensor<1xf32>
      %4 = arith.constant dense<"0xC03F"> : tensor<1xbf16>
      %5 = "arith.truncf"(%2) : (tensor<2xf32>) -> tensor<2xf16>
      return %0, %2, %3, %4, %5 : f32, tensor<2xf32>, tensor<1xf32>, tensor<1xbf16>, tensor<2xf16>
    }
    {-# dialect_resources: { builtin: { w: "0x040000000000803F" } } #-}"""
    wide = subprocess.run([BIN / "iree-opt"], input=mlir_widening.widened(text), capture_output=True, text=True)
    assert wide.returncode == 0, wide.stderr
    for kept in ("@f32", "0xFFF0000000000000 : f64", "[0.0999755859375, 2.0", "1.500000e+00", "000000000000F03F"):
        assert kept in wide.stdout


def mlir(text):
    Path("m.mlir").write_text(text)
    return Path("m.mlir")


@needs_jax
@pytest.mark.slow
@pytest.mark.parametrize("first", ["f", "main"])
def test_xla_runs_the_entry(work, first):
    t = "tensor<4xf32>"
    file = mlir(
        f"func.func @{first}(%x: {t}) -> {t} {{\n%y = stablehlo.negate %x : {t}\nreturn %y : {t}\n}}\n"
        f"func.func @g(%x: {t}) -> {t} {{\n%n = call @{first}(%x) : ({t}) -> {t}\n"
        f"%y = stablehlo.add %n, %n : {t}\nreturn %y : {t}\n}}\n"
    )
    assert outcome_of(file, Tool(builtin="iree", entry="g"), reference_with="xla").passes
    assert outcome_of(file, Tool(builtin="xla", entry="g")).passes


@needs_jax
@pytest.mark.slow
def test_xla_gets_float8(work):
    t = "tensor<4xf8E4M3FN>"
    file = mlir(
        f"func.func @main(%x: {t}) -> (tensor<4xf32>, {t}) {{\n%y = stablehlo.convert %x : ({t}) -> tensor<4xf32>\n"
        f"return %y, %x : tensor<4xf32>, {t}\n}}\n"
    )
    assert outcome_of(file, Tool(builtin="iree"), reference_with="xla").passes


@needs_jax
@pytest.mark.slow
def test_iree_is_not_blamed_for_being_nearer_to_float64_than_xla(work):
    t = "tensor<16xbf16>"
    file = mlir(
        f"func.func @main(%x: {t}) -> {t} {{\n%k = stablehlo.constant dense<100.0> : {t}\n"
        f"%s = stablehlo.multiply %x, %k : {t}\n%y = stablehlo.sine %s : {t}\nreturn %y : {t}\n}}\n"
    )
    outcome = outcome_of(file, Tool(builtin="iree"), reference_with="xla")
    assert outcome.passes and outcome.remark


def test_bisect_reuses_no_verdict_from_under_the_fixed_tolerance(work):
    file, tool = model("g (float[2] x) => (float[2] y) { y = Neg(x) }"), Tool(builtin="onnxruntime")
    of_error, of_mismatch = (
        BisectQuestion(file=file, bug=bug, tool=tool, inputs=None).key for bug in (Bug(), Bug(mismatch=True))
    )
    assert len(of_error) == 5  # as the keys of older releases, whose verdicts on errors still hold
    assert of_mismatch[5:]


@pytest.mark.slow
def test_iree_may_sum_float16_in_float16(work):
    file = model("g (float16[8,32] x) => (float16[1,1] y) { m = ReduceMean(x) d = Sub(x, m) y = ReduceSum(d) }")
    with subject.opened(file, Bug(mismatch=True), Tool(builtin="iree"), Runs(), None) as source:
        outcomes = [asked(source.oracle, source.file, inputs) for inputs in source.data.input_sets()]
    assert not any(each.shows_bug for each in outcomes)
    assert any(each.reason or each.remark for each in outcomes)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["absorbed-f32", "residual-f16"])
def test_iree_is_not_blamed_for_rounding_a_sum_that_vmvx_does_not(work, name):
    file = next(each for each in delicate.mlir_programs(work) if each.stem == name)
    with pytest.raises(CannotTell):
        reduce_file(file, Bug(mismatch=True), Tool(builtin="iree"), file_only=True)
