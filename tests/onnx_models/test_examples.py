"""What each ONNX strategy does: a model before, and one candidate after."""

from dataclasses import dataclass

import onnx

from strategies.onnx import weights
from strategies.onnx.table import STRATEGIES
from tests.support.examples import for_each, offered
from tests.support.onnx_models import complaint, loaded, parse, real_context, size, typed, with_owners_data, written


@dataclass
class Example:
    before: str
    after: str
    blamed: tuple[str, ...] = ()
    is_run: bool = False


def numbers(count):
    return "{" + ", ".join(f"{n}.25" for n in range(count)) + "}"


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
    "types": Example(
        f"{UNARY} <float[2] a> {{ a = Relu (x) y = Erf (a) }}",
        f"{UNARY} {{ a = Relu (x) y = Erf (a) }}"),
    "names": Example(
        "ranker (float[batch] clicks) => (float[batch] score) { [first_layer] score = Erf (clicks) }",
        "g (float[N] x) => (float[N] y) { y = Erf (x) }"),
}
# fmt: on


@for_each(STRATEGIES)
def test_example(strategy, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "WORTH_A_RUN", 0)
    example = EXAMPLES[strategy.name]
    model = with_owners_data(typed(loaded(parse(example.before), tmp_path)))
    found = offered(strategy, model, real_context(tmp_path, blamed=example.blamed, is_run=example.is_run))
    smaller = [written(candidate, tmp_path) for candidate in found if size(candidate) < size(model)]
    assert not any(map(complaint, smaller))
    assert onnx.printer.to_text(parse(example.after).graph) in [onnx.printer.to_text(each.graph) for each in smaller]
