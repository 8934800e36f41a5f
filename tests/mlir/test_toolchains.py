"""MLIR from toolchains whose `*-opt` is elsewhere, or nowhere."""

import importlib.util
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from reducer import Bug, InputError, Tool, ToolPasses, attach_file, reduce_file
from tests.locate.support import mlir
from tests.support.tools import IREE_OPT, MLIR_OPT, chain, needs_mlir_22, run, script

pytestmark = pytest.mark.slow
needs_jax = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs jax")
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs triton")


def own_dialect(name="k.ttir"):
    """No tool reads it. The one under test has its own parser: it turns the dialect into `math`, and goes by the suffix."""
    Path(chain(30, 17, name)).write_text(Path(name).read_text().replace("math.", "own."))
    body = f"""case $1 in *.ttir) ;; *) exit 0;; esac
out=$(sed s/own/math/ "$1" | {IREE_OPT.replace("-opt", '-"opt"')}) || exit 1
! echo "$out" | grep -q math.erf || {{ echo "error: no erf" >&2; exit 1; }}"""
    return name, Tool(command=[script("build.sh", body), "{}"])


def test_custom_syntax_with_no_reader_keeps_its_suffix():
    file, tool = own_dialect()
    result = reduce_file(file, tool=tool, file_only=True)
    assert result.report["after"]["ops"] == 1 and result.report["runs"] < 40 and "--opt-tool" in result.report["caveat"]
    assert result.report["origins"] == ["own.erf, at line 19"] and result.report["cause_checked"]
    assert (attach_file(result.output).folder / "repro.ttir").exists()


def test_a_reader_beside_the_command_is_found_and_named():
    Path("bin").mkdir()
    script("bin/own-opt", f'f=$1; shift; sed s/own/math/ "$f" | {IREE_OPT} "$@"')
    script("bin/cc", "! grep -q erf $1 || { echo error: no erf >&2; exit 1; }")
    found = reduce_file(own_dialect()[0], tool=Tool(command=["bin/cc", "{}"]), file_only=True).report
    assert (found["reader"], found["caveat"], found["after"]["ops"]) == ("own-opt", None, 1)


def test_a_reader_that_refuses_its_own_generic_form_is_not_used():
    Path("bin").mkdir()
    script("bin/own-opt", f"""f=$1; shift; ! grep -q '"builtin' "$f" && sed s/own/math/ "$f" | {IREE_OPT} "$@" """)
    script("bin/cc", "! grep -q erf $1 || { echo error: no erf >&2; exit 1; }")
    found = reduce_file(own_dialect()[0], tool=Tool(command=["bin/cc", "{}"]), file_only=True).report
    assert "reader" not in found and found["after"]["ops"] == 1


def test_a_bug_that_needs_both_ends_of_a_long_chain_takes_few_runs():
    """Its links change their type, and no cut between the ends keeps the bug."""
    types = ["f32", "i32"] * 251
    links = (f"%{n + 1} = my.{'erf' if n == 99 else 'cast'} %{n} : {types[n]} to {types[n + 1]}" for n in range(500))
    Path("k.ttir").write_text("\n".join(["my.func @k(%0: f32) {", *links, "my.store %500 : f32", "my.return", "}"]))

    def is_stored(path):
        after_erf = set()
        for result, op, operand in re.findall(r"(?:(%\S+) = )?my\.(\w+) (%\S+)", path.read_text()):
            if op == "erf" or operand in after_erf:
                after_erf.add(result)
        return "" in after_erf

    found = reduce_file("k.ttir", is_stored, Tool(opt_tool="false"), file_only=True).report
    assert found["after"]["ops"] <= 4 and found["runs"] < 150


def test_an_attribute_of_a_dialect_that_the_tool_lacks():
    file = mlir("""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = stablehlo.negate %x : tensor<4xf32>
  %c = stablehlo.custom_call @kernel(%a) {sdy.rule = #sdy.rule<([i])->([i])>} : (tensor<4xf32>) -> tensor<4xf32>
  %d = stablehlo.sine %c : tensor<4xf32>
  return %d : tensor<4xf32>
}""")
    assert reduce_file(file, Bug(texts="sdy"), file_only=True).text.count("stablehlo.") == 1


def test_weights_in_an_archive_become_an_input():
    import iree.runtime

    (index := iree.runtime.ParameterIndex()).add_buffer("w", np.full(4, 3, "f"))
    index.create_archive_file("w.irpa")
    file = mlir("""util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = util.global.load @w : tensor<4xf32>
  %p = math.powf %x, %w : tensor<4xf32>
  return %p : tensor<4xf32>
}""")
    result = reduce_file(file, Bug(mismatch=True), Tool(parameters="model=w.irpa"), file_only=True)
    assert "powf" in result.text and "parameter" not in result.text + result.report["paste"]


@needs_mlir_22
def test_functions_that_must_stay_alike_shrink_together():
    Path("merge.py").write_text(f"""import re, subprocess, sys
text = subprocess.run([{MLIR_OPT!r}, sys.argv[1], "--canonicalize"], capture_output=True, text=True).stdout
bodies = re.findall(r"(?s)func private @\\w+(\\(%.*?\\n  \\}})", text)
sys.exit("error: can't merge" if len(set(bodies)) < len(bodies) else 0)""")
    tool = Tool(command=[sys.executable, "merge.py", "{}"], opt_tool=MLIR_OPT)
    assert (
        reduce_file(shutil.copy(Path(__file__).with_name("twins.mlir"), "."), tool=tool, file_only=True).report[
            "after"
        ]["ops"]
        <= 2
    )


def test_a_scalar_op_whose_form_is_pinned_goes_on_to_whole_tensors():
    file = mlir("""#all = affine_map<(i) -> (i)>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel"]} outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32):
    %b = math.cbrt %a : f32
    linalg.yield %b : f32
  } -> tensor<4xf32>
  return %r : tensor<4xf32>
}""")
    tool = Tool(command=["iree-compile", "{}", "--iree-hal-target-backends=vmvx", "-o", "/dev/null"])
    result = reduce_file(file, tool=tool, file_only=True)
    assert result.report["after"]["ops"] == 1 and "math.cbrt" in result.text


def test_a_result_that_only_has_to_be_there_needs_no_op():
    file = mlir("""func.func @f(%m: memref<f32>, %x: f32) -> f32 {
  %y = math.sin %x : f32
  memref.store %x, %m[] : memref<f32>
  return %y : f32
}""")
    result = reduce_file(file, lambda path: bool(re.search(r'store.*\n *"?[func.]*return\W*%', path.read_text())))
    assert result.report["after"]["ops"] == 1


@needs_triton
def test_tritons_bindings_are_a_reader():
    Path("k.ttir").write_text("""tt.func @k(%p: !tt.ptr<f32>) {
  %ps = tt.splat %p : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
  %x = tt.load %ps : tensor<32x!tt.ptr<f32>>
  tt.return
}""")
    found = reduce_file("k.ttir", lambda path: "tt.load" in path.read_text()).report
    assert "bindings" in found["reader"] and found["origins"] == ["tt.load in @k, at line 3"]


@pytest.mark.skipif(not importlib.util.find_spec("pycde"), reason="needs pycde")
def test_pycdes_bindings_are_a_reader():
    file = mlir("""hw.module @m(in %a : i8, out y : i8) {
  %b = comb.add %a, %a : i8
  %y = comb.mul %b, %a : i8
  hw.output %y : i8
}""")
    found = reduce_file(file, lambda path: "comb.mul" in path.read_text()).report
    assert "bindings" in found["reader"] and found["origins"] == ["comb.mul in @m, at line 3"]


@needs_jax
def test_a_portable_export_of_jax_and_its_line_of_python():
    Path("export.py").write_text("""import jax, numpy as np
def model(x):
    return jax.numpy.fft.fft(jax.numpy.sin(x) + 1).real
exported = jax.export.export(jax.jit(model))(np.zeros(12, "f"))
open("m.mlirbc", "wb").write(exported.mlir_module_serialized)
open("whole.bin", "wb").write(b"\\0" * 8 + exported.mlir_module_serialized)""")
    run("python", "export.py")
    result = reduce_file("m.mlirbc", output="r.mlir", file_only=True)
    assert result.report["after"]["ops"] <= 2 and "export.py:3" in str(result.report["origins"])
    with pytest.raises(InputError, match=r"jax\.export\.deserialize"):
        reduce_file("whole.bin")


@needs_jax
def test_xla_is_a_reference_for_stablehlo():
    file = mlir("""func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.tanh %x : tensor<4xf32>
  return %y : tensor<4xf32>
}""")
    with pytest.raises(ToolPasses, match="agree with those of XLA"):
        reduce_file(file, Bug(mismatch=True, reference_with="xla"))
