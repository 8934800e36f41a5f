"""Origins outlast every edit, and any op can be cut out of the original."""

import json

import pytest

from strategies import origins as shared
from strategies.mlir import cause, origins, printer, reader, table
from strategies.mlir.context import Context
from strategies.mlir.ir import Module
from strategies.mlir.view import MlirView
from strategies.onnx import cause as onnx_cause
from strategies.onnx import names
from strategies.onnx import origins as onnx_origins
from strategies.onnx import table as onnx_table
from strategies.onnx.view import OnnxView
from tests.support import mlir_programs, onnx_models
from tests.support.examples import offered
from tests.support.mlir_programs import canonicalize, read
from tests.support.onnx_models import complaint, loaded, parse, real_context, typed, written
from tests.support.tools import opt


def view(program):
    return MlirView(program) if isinstance(program, Module) else OnnxView(program)


def essential(program):
    return shared.essential(view(program))


def alike(program, ids):
    return shared.alike(view(program), ids)


def ids_of(module, *kinds):
    return {op.origin for op in module.index.ops.values() if op.kind in kinds}


def row(strategies, name):
    return next(strategy for strategy in strategies if strategy.name == name)


@pytest.fixture(scope="module")
def module():
    return read(mlir_programs.EVERY_FEATURE)


@pytest.fixture
def model(tmp_path):
    return typed(names.made_unique(loaded(parse(onnx_models.EVERY_FEATURE), tmp_path)))


def test_mlir_origins_outlast_every_edit_and_a_save(module):
    kinds = {op.origin: op.name for op in module.index.ops.values()}
    for strategy in table.STRATEGIES:
        for each in offered(strategy, module, Context(canonicalize=canonicalize)):
            ops = each.index.ops.values()
            assert all(op.name == kinds[op.origin] for op in ops if op.origin)
            ours = [op for op in ops if not op.origin and op.name not in ("arith.constant", "cf.br", "func.return")]
            assert len(ours) == (strategy.name == "simpler"), strategy.name
    (folded,) = offered(row(table.STRATEGIES, "fold"), module, Context(canonicalize=canonicalize))[:1]
    cast = ids_of(module, "arith.index_cast")
    assert cast <= origins.origins(folded) and cast <= essential(module) and not cast & essential(folded)
    again, saved = reader.parse(printer.show(folded).text.encode()), json.loads(json.dumps(origins.saved(folded)))
    assert origins.origins(origins.restored(again, saved)) == origins.origins(folded)
    assert origins.restored(again, saved[1:]) is None


def test_onnx_origins_outlast_every_edit_and_a_save(model, tmp_path):
    for strategy in onnx_table.STRATEGIES:
        for each in offered(strategy, model, real_context(tmp_path)):
            for node in each.nodes.values():
                ours = "Neg" if strategy.name == "simpler" else "Identity"
                expected = model.nodes[id].op_type if (id := each.origin_of(node)) else ours
                assert node.op_type in (expected, "ConstantOfShape", "F"), strategy.name
    for name in ("functions", "hoist", "fold", "names"):
        model = typed(offered(row(onnx_table.STRATEGIES, name), model, real_context(tmp_path))[0])
    assert essential(model) == set("adjopq") | {"b"}
    assert "s" in onnx_origins.origins(model) and "s" not in essential(model)
    again, saved = loaded(written(model, tmp_path), tmp_path), json.loads(json.dumps(onnx_origins.saved(model)))
    assert onnx_origins.origins(onnx_origins.restored(again, saved)) == onnx_origins.origins(model)


def test_origins_are_described_by_lines_locations_and_names(model):
    text = '#l = loc("fc1"("net.py":7:1))\nfunc.func @f(%x: f32) {\n%y = math.erf %x : f32 loc(#l)\nreturn }'
    given, lined = (read(each, "--mlir-print-debuginfo") for each in (text, origins.without_locations(text)))
    assert origins.describe(given, essential(given)) == ['math.erf in @f, at "fc1", net.py:7']
    assert origins.describe(
        lined,
        essential(given),
        lambda n: origins.places(list(lined.index.ops.values())[n].location, dict(lined.aliases), "<stdin>"),
    ) == ["math.erf in @f, at line 3"]
    assert onnx_origins.describe(model, ["a", "j"]) == ["Mul that gives 'a'", "Erf that gives 'j', in Block"]


def test_any_mlir_op_is_cut_out_alone_and_the_rest_is_valid(module):
    everything, texts = essential(module), []
    for id in everything:
        cut, reason = cause.cut_out(module, [id])
        inside = ids_of(module, "arith.addf") if id in ids_of(module, "scf.for") else set()
        assert everything - essential(cut) == {id, *inside}, reason
        texts.append(printer.show(cut).text)
    assert opt("// -----\n".join(texts), "--split-input-file").stderr == ""
    assert "structure" in cause.cut_out(module, ids_of(module, "cf.cond_br")).reason


def test_any_onnx_node_is_cut_out_alone_and_the_rest_is_valid(model, tmp_path):
    everything, inside = essential(model), {"y": set("opqnm"), "e": {"j"}, "j": {"e"}}
    for id in everything:
        cut, reason = onnx_cause.cut_out(model, [id], real_context(tmp_path))
        assert everything - essential(cut) == {id, *inside.get(id, ())}, reason
        assert not complaint(written(cut, tmp_path))


def test_a_node_of_a_function_is_cut_at_every_call_and_one_without_a_type_is_not(tmp_path):
    text = """g (float[2] x) => (float[2] y) { a = custom.Block (x)  b = custom.Block (a)  c = custom.Odd (b)  y = Neg (c) }
        <domain: "custom", opset_import: ["" : 18]> Block (i) => (o) { t = Erf (i)  o = Sin (t) }"""
    model = typed(loaded(parse(text), tmp_path))
    cut, _ = onnx_cause.cut_out(model, ["t"], real_context(tmp_path))
    assert [cut.origin_of(node) for node in cut.nodes.values()] == ["o", "o", "c", "y"]
    assert not complaint(written(cut, tmp_path))
    assert onnx_cause.cut_out(model, ["c"]) == (None, "the type or rank of 'c', which Odd gives, is unknown")


def test_alike_ops_share_their_form_and_not_their_sizes(tmp_path):
    module = read("""func.func @f(%a: tensor<2xf32>, %b: tensor<9xf32>, %c: tensor<2xf16>) {
        %0 = math.erf %a : tensor<2xf32>  %1 = math.erf %b : tensor<9xf32>  %2 = math.erf %c : tensor<2xf16>  return }""")
    first, second, _ = sorted(ids_of(module, "math.erf"))
    assert alike(module, [first]) == {first, second}
    text = """g (float[2] x, float[9] z, double[2] w) => (float[2] a) <float lo = {0}, float hi = {1}> {
        a = Clip (x, lo)  b = Clip (z, lo)  c = Clip (x, hi)  d = Clip (x)  e = Clip (w) }"""
    model = loaded(parse(text), tmp_path)
    assert (alike(model, ["a"]), alike(model, ["d"])) == ({"a", "b"}, {"d"})
